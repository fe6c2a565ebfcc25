"""Connectionist temporal classification."""

from __future__ import annotations

import math

from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.control_flow import repeat


def shifted(op: Emitter, rows: Value, count: int, fill: float) -> Value:
    """Move each row's elements `count` places later."""
    return op.Slice(op.Pad(rows, [0, count, 0, 0], fill), [0], op.Shape(rows, start=1), [1])


def _log_sum(op: Emitter, *terms: Value) -> Value:
    greatest = op.Max(*terms, -1e300)  # finite, or impossible terms would give NaN
    first, *others = (op.Exp(term - greatest) for term in terms)
    return op.Log(sum(others, first)) + greatest


def loss(
    op: Emitter,
    logits: Value,
    lengths: Value,
    labels: Value,
    label_counts: Value,
    *,
    blank: Value,
    merge_repeated: bool = True,
) -> Value:
    """Return minus the log probability of each row of labels, which is infinite if no alignment fits.

    `logits` is [steps, sequences, classes]. A row's states are its labels with blanks around each.
    """
    log_odds = op.LogSoftmax(op.cast(logits, "float64"), axis=2)
    lengths, last = op.Unsqueeze(lengths, [1]), op.Unsqueeze(label_counts, [1]) * 2
    states = op.Range(0, op.size(labels, 1) * 2 + 1, 1)
    is_label = op.Equal(op.Mod(states, 2), 1) & (states < last)
    classes = op.Where(is_label, op.Gather(op.Pad(labels, [0, 0, 0, 1]), states / 2, axis=1), blank)
    may_skip = is_label & ~op.Equal(classes, shifted(op, classes, 2, -1)) if merge_repeated else is_label

    def advance(step: Value, odds: Value) -> list[Value]:
        staying = odds if merge_repeated else op.Where(is_label, -math.inf, odds)
        skipping = op.Where(may_skip, shifted(op, odds, 2, -math.inf), -math.inf)
        arriving = _log_sum(op, staying, shifted(op, odds, 1, -math.inf), skipping)
        emitted = op.GatherElements(op.Gather(log_odds, step), classes, axis=1)
        return [op.Where(step < lengths, arriving + emitted, odds)]

    start = op.Expand(op.Log(op.cast(op.Equal(states, 0), "float64")), op.Shape(classes))
    (odds,) = repeat(op, op.size(logits, 0), [start], advance)
    endings = (op.GatherElements(row, last, axis=1) for row in (odds, shifted(op, odds, 1, -math.inf)))
    return op.cast(-op.Squeeze(_log_sum(op, *endings), [1]), logits.dtype)
