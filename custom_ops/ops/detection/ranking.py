"""Ranking in standard ONNX. It works on lists of ids, which index some flattened scores."""

from collections.abc import Callable

from graphferry.custom_ops.body import Body, Value

NO_LIMIT = 2**62


def limit(top_k: int) -> int:
    return NO_LIMIT if top_k < 0 else top_k


def where(op: Body, mask: Value) -> Value:
    """Return the ids at which a vector is true."""
    return op.Squeeze(op.NonZero(mask), [0])


def sort(op: Body, ids: Value, by: Value, descending: bool = False) -> Value:
    """Sort stably, as TopK is specified to."""
    _, order = op.node("TopK", by, op.Shape(ids), outputs=2, largest=int(descending))
    return op.GatherElements(ids, order)


def among_first(op: Body, groups: Value, count: int) -> Value:
    """Mark the first `count` of each run of equal numbers."""
    earlier = op.Range(0, op.Size(groups), 1) - count
    return (earlier < 0) | (op.GatherElements(groups, op.Max(earlier, 0)) < groups)


def best_of_each(
    op: Body, ids: Value, scores: Value, group_of: Callable[[Value], Value], count: int
) -> Value:
    """Order by group, and then by falling score; keep `count` of each group, if that is not negative."""
    ids = sort(op, ids, by=op.GatherElements(scores, ids), descending=True)
    ids = sort(op, ids, by=group_of(ids))
    return ids if count < 0 else op.Compress(ids, among_first(op, group_of(ids), count), axis=0)


def tally(op: Body, groups: Value, group_count: Value) -> Value:
    """Count how often each group appears."""
    zeros, ones = op.filled(op.shape(group_count), 0), op.filled(op.Shape(groups), 1)
    return op.ScatterElements(zeros, groups, ones, reduction="add")


def checked_counts(op: Body, region_counts: Value) -> Value:
    counts = op.cast(region_counts, "int64")
    fit = op.all(counts >= 0) & (op.ReduceSum(counts, keepdims=0) <= op.size("regions"))
    return op.require(
        fit,
        counts,
        otherwise="region_counts must not be negative, nor add up to more than the number of regions",
    )
