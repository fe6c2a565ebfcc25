"""Rows of tokens: trimming several to one budget, and joining neighbours."""

from __future__ import annotations

from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ordering import top_k
from graphferry.exporter.composites.tensor.ragged import kept, rows_by_splits
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.text.strings import Text, concatenated, string_constant
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf

_WIDEST = 1000  # n-gram: each of its tokens is a node


@tf.rule("TFText>RoundRobinGenerateMasks")
def round_robin_masks(op: Emitter, budget: Value, values: list[Value], splits: list[Value]) -> list[Value]:
    """Each segment in turn keeps one more of its tokens, until a row's budget is spent."""
    segments, count = [rows_by_splits(op, x) for x in splits], len(splits)
    lengths = stack(op, [rows.lengths for rows in segments], 1)
    budget = op.Max(op.scalar(budget, "int64"), 0)
    # If the k shortest segments stay whole, the others share what is left. The best k gives the full rounds.
    shortest_first, _ = top_k(op, lengths, op.ints(count), largest=False)
    shares = (budget - op.CumSum(shortest_first, 1, exclusive=1)) / op.ints(range(count, 0, -1))
    whole = op.Min(lengths, op.ReduceMax(shares, [1]))
    wants_more = op.cast(whole < lengths, "int64")
    has_a_turn = op.CumSum(wants_more, 1) <= budget - op.ReduceSum(whole, [1])
    allowed = whole + op.cast(has_a_turn, "int64")
    return [
        rows.positions < rows.for_each_row(op.Gather(allowed, i, axis=1)) for i, rows in enumerate(segments)
    ]


@tf.rule("TFText>RoundRobinTrim")
def round_robin_trim(
    op: Emitter, budget: Value, values: list[Value], splits: list[Value]
) -> tuple[list[Value], list[Value]]:
    masks = round_robin_masks(op, budget, values, splits)
    trimmed = [kept(op, x, mask) for x, mask in zip(values, masks, strict=True)]
    rows = [rows_by_splits(op, x).filtered(mask) for x, mask in zip(splits, masks, strict=True)]
    return trimmed, [op.cast(each.offsets, splits[0].dtype) for each in rows]


@tf.rule("TFText>NgramsStringJoin")
def join_ngrams(
    op: Emitter, tokens: Value, splits: list[Value], *, width: int, axis: int, string_separator: Text
) -> tuple[Value, list[Value]]:
    if axis != -1 or not 1 <= width <= _WIDEST:
        raise Unsupported(f"has axis={axis} and width={width}; it needs -1, and 1 to {_WIDEST}")
    separator = string_constant(op, string_separator)
    if not splits:
        count = op.Max(op.size(tokens, -1) - (width - 1), 0)
        parts = [op.Gather(tokens, op.Range(0, count, 1) + shift, axis=-1) for shift in range(width)]
        return concatenated(op, parts, separator), []
    given = rows_by_splits(op, splits[-1])
    rows = Sequences.of_lengths(op, op.Max(given.lengths - (width - 1), 0))
    firsts = rows.for_each_row(given.starts) + rows.positions
    parts = [op.Gather(tokens, firsts + shift) for shift in range(width)]
    return concatenated(op, parts, separator), [*splits[:-1], rows.offsets]
