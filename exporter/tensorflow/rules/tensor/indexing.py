"""Operators that pick, partition or number elements."""

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, segments
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf


@tf.rule("Gather GatherV2 ResourceGather", ignores="dtype validate_indices")
@partwise
def gather(op: Emitter, x: Value, indices: Value, axis: Value | None = None, *, batch_dims: int = 0) -> Value:
    indices = indexing.from_the_front(op, indices)
    batch_rank = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    axis = op.constant(batch_rank) if axis is None else axis
    if batch_rank == 0:
        return movement.on_axis(op, axis, [x], lambda a, x: [op.Gather(x, indices, axis=a)])[0]
    if axis.constant is None:
        raise Unsupported("needs a constant `axis` beside batch_dims", "Fix it:  --bind NAME=VALUE")
    return indexing.gather_in_batches(op, x, indices, x.axis(axis.constant.item()), batch_rank)


@tf.rule("OneHot")
@partwise_in("on", "off")
def one_hot(op: Emitter, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    return op.Where(indexing.one_hot(op, indices, depth, axis), on, off)


@tf.rule("Where")
def where(op: Emitter, x: Value | Complex) -> Value:
    if isinstance(x, Complex):
        x = op.cast(x.real, "bool") | op.cast(x.imaginary, "bool")
    return indexing.nonzero(op, x)


@tf.rule("DynamicPartition")
@partwise_in("data")
def partition(op: Emitter, data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    rows = layout.merge_axes(op, data, 0, partitions.rank)
    numbers = indexing.below(op, op.ints(partitions), num_partitions)
    return [op.Compress(rows, op.Equal(numbers, number), axis=0) for number in range(num_partitions)]


@tf.rule("DynamicStitch ParallelDynamicStitch")
@partwise_in("data")
def stitch(op: Emitter, indices: list[Value], data: list[Value]) -> Value:
    pairs = zip(indices, data, strict=True)
    rows = op.Concat(*(layout.merge_axes(op, part, 0, index.rank) for index, part in pairs), axis=0)
    positions = op.ints(*indices)
    shape = layout.with_size(op, rows, 0, segments.count_of(op, positions))
    zeros = op.Expand(indexing.zero(op, rows.dtype), shape)
    return indexing.scatter_slices(op, zeros, 0, indexing.from_the_front(op, positions), rows)


@tf.rule("InvertPermutation")
def invert_permutation(op: Emitter, x: Value) -> Value:
    return op.ScatterElements(x, x, op.cast(indexing.positions_along(op, x, 0), x.dtype))


@tf.rule("UnravelIndex")
def unravel_index(op: Emitter, indices: Value, dims: Value) -> Value:
    coordinates = []
    for axis in reversed(range(indexing.length(dims, "dims"))):
        coordinates.append(op.Unsqueeze(op.Mod(indices, op.Gather(dims, axis)), [0]))
        indices = indices / op.Gather(dims, axis)
    return op.Concat(*coordinates[::-1], axis=0)
