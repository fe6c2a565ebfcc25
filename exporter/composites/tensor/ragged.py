"""Rows of differing lengths, in the forms that ragged and sparse tensors give them."""

from __future__ import annotations

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import count_at, scatter_slices
from graphferry.exporter.composites.tensor.layout import with_size
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Value


def rows_by_splits(op: Emitter, splits: Value) -> Sequences:
    given = Sequences(op, op.cast(splits, "int64"))
    holds = op.Concat(op.Equal(op.Slice(given.offsets, [0], [1]), 0), given.lengths >= 0, axis=0)
    return Sequences(op, checked(op, given.offsets, holds, "row splits must start at 0 and never fall"))


def rows_by_segment_ids(op: Emitter, segment_ids: Value, count: Value) -> Sequences:
    """`segment_ids` gives each value's row."""
    segment_ids = op.cast(segment_ids, "int64")
    holds = op.Slice(op.ints(0, segment_ids), [0], [-1]) <= segment_ids
    lengths = checked(
        op, count_at(op, segment_ids, count), holds, "values must be in the order of their rows"
    )
    return Sequences.of_lengths(op, lengths)


def equal_rows(op: Emitter, count: Value | int, length: Value | int) -> Sequences:
    return Sequences(op, op.Range(0, count + 1, 1) * length)


def coordinates_of(rows: Sequences) -> Value:
    """Return each value's row, and its place in that row, side by side."""
    return stack(rows.op, [rows.segment_ids, rows.positions], 1)


def running_count(rows: Sequences, flags: Value) -> Value:
    """Return how many flags are set in each value's row, up to and including its own."""
    return rows.op.CumSum(rows.op.ints(flags), 0) - rows.for_each_row(rows.filtered(flags).starts)


def kept(op: Emitter, values: Value, mask: Value) -> Value:
    return op.Compress(values, mask, axis=0)


def true_at(op: Emitter, mask: Value) -> Value:
    return op.Squeeze(op.NonZero(mask), [0])


def placed(op: Emitter, values: Value, positions: Value, size: Value, filler: Value) -> Value:
    """Return `size` slices: `values` at `positions`, where the last one wins, and `filler` elsewhere."""
    return scatter_slices(op, op.Expand(filler, with_size(op, values, 0, size)), 0, positions, values)
