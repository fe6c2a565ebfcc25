"""Histograms."""

from graphferry.exporter.composites.tensor import indexing, slicing
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType


def _bin_of(op: Emitter, values: Value, size: Value) -> Value:
    """One more bin in each row takes the values from `size` up. A negative one fails the run."""
    return op.Where(values < 0, 2**62, op.Min(values, size))


def _amounts(op: Emitter, values: Value, weights: Value, binary: bool) -> Value:
    """Return what each value adds to its bin. No weights mean ones, at run time too."""
    ones = op.Expand(op.constant(1, weights.dtype), op.Shape(values))
    if binary or weights.type.element_count == 0:
        return ones
    given_or_ones = op.Concat(op.Reshape(weights, [-1]), op.Reshape(ones, [-1]), axis=0)
    return op.reshape(op.Slice(given_or_ones, [0], op.ints(op.Size(values))), op.Shape(values))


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
    positions = _bin_of(op, values, size) + (size + 1) * rows
    amounts = _amounts(op, values, weights, binary)
    flat = indexing.combine_at(op, amounts, 0, positions, (size + 1) * count, "none" if binary else "add")
    return op.Slice(op.reshape(flat, count, size + 1), [0], [-1], [1])


@tf.rule("Bincount")
def bincount(
    op: Emitter, values: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    return op.Squeeze(_bins(op, values, size, weights, binary_output, 0, 1), [0])


@tf.rule("DenseBincount")
def dense_bincount(op: Emitter, values: Value, size: Value, weights: Value, *, binary_output: bool) -> Value:
    if values.rank < 2:
        return bincount(op, values, size, weights, binary_output=binary_output)
    values, size = op.cast(values, "int64"), op.scalar(size, "int64")
    bins = op.ScatterElements(
        op.Expand(op.constant(0, weights.dtype), op.ints(op.size(values, 0), size + 1)),
        _bin_of(op, values, size),
        _amounts(op, values, weights, binary_output),
        axis=1,
        reduction="none" if binary_output else "add",
    )
    return op.Slice(bins, [0], [-1], [1])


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
    lengths = op.Slice(splits, [1], [slicing.END]) - op.Slice(splits, [0], [-1])
    return _bins(
        op, values, size, weights, binary_output, indexing.segment_ids(op, lengths), op.size(lengths, 0)
    )


@tf.rule("HistogramFixedWidth")
def histogram(op: Emitter, values: Value, bounds: Value, count: Value, *, dtype: DType) -> Value:
    low, high = (op.cast(op.Gather(bounds, i), "float64") for i in (0, 1))
    bins = op.scalar(count, "float64")
    offsets = op.Max(op.cast(op.Reshape(values, [-1]), "float64"), low) - low
    positions = op.cast(op.Min(offsets / (high / bins - low / bins), bins - 1), "int64")
    return op.cast(indexing.count_at(op, positions, count), dtype)
