"""Sorting and searching."""

import numpy as np

from graphferry.exporter.composites.math import scans
from graphferry.exporter.composites.tensor import heaps, indexing, layout, ordering, slicing
from graphferry.exporter.lowering import Const, Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, is_float

_FEW_BOUNDARIES = 32  # up to here, comparing with all of them is quicker than a binary search
_SHORT_ROW = 64  # up to here, following a heap element by element costs little


@tf.rule("TopKV2", is_sorted="sorted")
def top_k(op: Emitter, x: Value, k: Ints, *, is_sorted: bool, index_type: DType) -> tuple[Value, Value]:
    """Unsorted, any order is right. Short rows get that of TensorFlow's CPU kernel, and others are sorted."""
    size, count = op.size(x, -1).constant, op.scalar(k).constant
    if not is_sorted and size is not None and count is not None and 1 < count < size <= _SHORT_ROW:
        indices = heaps.positions_in_heap(op, x, int(count))
        return op.GatherElements(x, indices, axis=-1), op.cast(indices, index_type)
    values, indices = ordering.top_k(op, x, k)
    return values, op.cast(indices, index_type)


@tf.rule("NthElement")
def nth_element(op: Emitter, x: Value, n: Ints, *, reverse: bool) -> Value:
    return op.Gather(ordering.top_k(op, x, n + 1, largest=reverse)[0], -1, axis=-1)


@tf.rule("InTopKV2")
def in_top_k(op: Emitter, scores: Value, targets: Ints, k: Value) -> Value:
    """False for a target out of range, and for a row that is not all finite."""
    is_target = indexing.one_hot(op, targets, op.size(scores, 1))
    own = op.ReduceSum(op.Where(is_target, scores, 0), [1])
    better, strange = (
        op.ReduceSum(op.cast(mask, "int32"), [1], keepdims=0)
        for mask in (scores > own, ~(op.Abs(scores) < np.inf))
    )
    is_known = (targets >= 0) & (targets < op.size(scores, 1)) & op.Equal(strange, 0)
    return is_known & (op.cast(better, k.dtype) < k)


@tf.rule("InTopK")
def in_top_fixed_k(op: Emitter, scores: Value, targets: Ints, *, k: int) -> Value:
    return in_top_k(op, scores, targets, op.constant(k))


@tf.rule("Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2")
def unique(
    op: Emitter, x: Value, axis: Const[list[int]] | None = None, *, out_idx: DType
) -> tuple[Value, ...]:
    found = ordering.unique(op, x, axis[0] if axis else None)
    return found.values, op.cast(found.inverse, out_idx), op.cast(found.counts, out_idx)


@tf.rule("ListDiff")
def list_diff(op: Emitter, x: Value, y: Value, *, out_idx: DType) -> tuple[Value, Value]:
    found = ordering.unique(op, op.Concat(y, x, axis=0))
    first = op.Slice(op.Gather(found.first, found.inverse), op.Shape(y), [slicing.END])
    kept = op.Compress(indexing.positions_along(op, x, 0), first >= op.size(y, 0))
    return op.Gather(x, kept), op.cast(kept, out_idx)


@tf.rule("LowerBound")
def lower_bound(op: Emitter, rows: Value, values: Value, *, out_type: DType) -> Value:
    return op.cast(scans.count_before(op, rows, values, or_equal=False), out_type)


@tf.rule("UpperBound")
def upper_bound(op: Emitter, rows: Value, values: Value, *, out_type: DType) -> Value:
    found = scans.count_before(op, rows, values, or_equal=True)
    return op.cast(
        op.Where(op.IsNaN(values), op.size(rows, -1), found) if is_float(values.dtype) else found, out_type
    )


@tf.rule("Bucketize")
def bucketize(op: Emitter, x: Value, *, boundaries: list[float]) -> Value:
    x = x if x.dtype == "float64" else op.cast(x, "float32")  # integers too are compared as float32
    bounds = op.constant(np.array(boundaries, "float32"), x.dtype)
    if len(boundaries) > _FEW_BOUNDARIES:
        return upper_bound(op, bounds, x, out_type=np.dtype("int32"))
    above = op.ReduceSum(op.cast(op.Unsqueeze(x, [-1]) < bounds, "int32"), [-1], keepdims=0)
    return len(boundaries) - above


@tf.rule("NearestNeighbors")
def nearest_neighbors(op: Emitter, points: Value, centers: Value, k: Ints) -> tuple[Value, Value]:
    lengths = op.ReduceSumSquare(points, [1]) + op.ReduceSumSquare(centers, [1], keepdims=0)
    squared = lengths - 2 * (points @ layout.swap_last_axes(op, centers))
    distances, indices = ordering.top_k(op, squared, op.Min(k, op.size(centers, 0)), largest=False)
    return indices, distances
