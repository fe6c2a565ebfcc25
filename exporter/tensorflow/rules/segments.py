"""Operators that combine the rows of each segment, or count values."""

import numpy as np

from graphferry.exporter.helpers import indexing, layout, parts, segments
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, is_float, lowest


def _each_part(data: Value | Complex, how: str) -> Value | Complex:
    if isinstance(data, Complex) and how == "prod":
        raise Unsupported("multiplies complex numbers", "Multiply their magnitudes and add their angles")
    return data


def _sorted_segments(op_type: str, how: str) -> None:
    @tf.rule(op_type)
    def rule(op: Emitter, data: Value | Complex, ids: Ints) -> Value | Complex:
        count, ids = segments.count_of(op, ids), indexing.from_the_front(op, ids)
        return parts.linear(lambda rows: segments.combine(op, rows, ids, count, how), _each_part(data, how))


def _unsorted_segments(op_types: str, how: str) -> None:
    @tf.rule(op_types)
    def rule(op: Emitter, data: Value | Complex, ids: Value, count: Value) -> Value | Complex:
        count = op.scalar(count, "int64")
        # Rows with a negative id go to one more segment, in front, which is cut off.
        shifted = op.Max(op.ints(ids) + 1, 0)

        def combine(data: Value) -> Value:
            rows = layout.merge_axes(op, data, 0, ids.rank)
            if how in ("max", "min"):
                y = segments.extremes(op, rows, shifted, count + 1, how, _finite_worst(rows.dtype, how))
            else:
                y = segments.combine(op, rows, shifted, count + 1, how)
            return op.Slice(y, [1], [2**62], [0])

        return parts.linear(combine, _each_part(data, how))


def _finite_worst(dtype: DType, how: str) -> float:
    if how == "max":
        return lowest(dtype)
    return -lowest(dtype) if is_float(dtype) else int(np.iinfo(dtype).max)


def _sparse_segments(op_type: str, how: str) -> None:
    @tf.rule(f"{op_type} {op_type}WithNumSegments", ignores="sparse_gradient")
    def rule(op: Emitter, data: Value, indices: Value, ids: Ints, count: Value | None = None) -> Value:
        count = segments.count_of(op, ids) if count is None else op.scalar(count, "int64")
        rows = op.Gather(data, indexing.from_the_front(op, indices))
        return segments.combine(op, rows, indexing.from_the_front(op, ids), count, how)


for _how in ("Sum", "Prod", "Mean", "Max", "Min"):
    _sorted_segments(f"Segment{_how}", _how.lower())
for _how in ("Sum", "Prod", "Max", "Min"):
    _unsorted_segments(f"UnsortedSegment{_how} Segment{_how}V2", _how.lower())
_sparse_segments("SparseSegmentSum", "sum")
_sparse_segments("SparseSegmentMean", "mean")
_sparse_segments("SparseSegmentSqrtN", "sqrt_n")


def _bins(
    op: Emitter,
    values: Value,
    size: Value,
    weights: Value,
    binary: bool,
    rows: Value | int,
    count: Value | int,
) -> Value:
    """Return a matrix of `count` histograms. `rows` says which one each value belongs to."""
    values, size = op.ints(values), op.scalar(size, "int64")
    # One more bin in each row takes the values from `size` up.
    positions = op.Where(values < 0, 2**62, op.Min(values, size) + (size + 1) * rows)
    amounts = op.Expand(op.constant(1, weights.dtype), op.Shape(values))
    if not binary and weights.type.element_count != 0:  # No weights mean ones, at run time too.
        amounts = op.Slice(op.Concat(op.Reshape(weights, [-1]), amounts, axis=0), [0], op.Shape(values))
    flat = indexing.combine_at(op, amounts, 0, positions, (size + 1) * count, "none" if binary else "add")
    return op.Slice(layout.reshape(op, flat, count, size + 1), [0], [-1], [1])


@tf.rule("Bincount")
def bincount(
    op: Emitter, values: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    return op.Squeeze(_bins(op, values, size, weights, binary_output, 0, 1), [0])


@tf.rule("DenseBincount")
def dense_bincount(op: Emitter, values: Value, size: Value, weights: Value, *, binary_output: bool) -> Value:
    if values.rank < 2:
        return bincount(op, values, size, weights, binary_output=binary_output)
    rows = op.Range(0, op.Size(values), 1) / op.Max(op.size(values, 1), 1)
    return _bins(op, values, size, weights, binary_output, rows, op.size(values, 0))


@tf.rule("SparseBincount")
def sparse_bincount(
    op: Emitter,
    indices: Value,
    values: Value,
    shape: Ints,
    size: Value,
    weights: Value,
    *,
    binary_output: bool,
) -> Value:
    if indexing.length(shape, "dense_shape") == 1:
        return bincount(op, values, size, weights, binary_output=binary_output)
    return _bins(op, values, size, weights, binary_output, op.Gather(indices, 0, axis=1), op.Gather(shape, 0))


@tf.rule("RaggedBincount")
def ragged_bincount(
    op: Emitter, splits: Ints, values: Value, size: Value, weights: Value, *, binary_output: bool
) -> Value:
    lengths = op.Slice(splits, [1], [2**62]) - op.Slice(splits, [0], [-1])
    return _bins(op, values, size, weights, binary_output, indexing.owners(op, lengths), op.size(lengths, 0))


@tf.rule("HistogramFixedWidth")
def histogram(op: Emitter, values: Value, bounds: Value, count: Value, *, dtype: DType) -> Value:
    low, high = (op.cast(op.Gather(bounds, i), "float64") for i in (0, 1))
    bins = op.scalar(count, "float64")
    offsets = op.Max(op.cast(op.Reshape(values, [-1]), "float64"), low) - low
    positions = op.cast(op.Min(offsets / (high / bins - low / bins), bins - 1), "int64")
    return op.cast(indexing.count_at(op, positions, count), dtype)
