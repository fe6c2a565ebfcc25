"""Operators that pick or write elements by their positions."""

from graphferry.exporter.helpers import indexing, layout, scattering, segments
from graphferry.exporter.helpers.parts import partwise_in
from graphferry.exporter.lowering import Complex, Const, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf


@tf.rule("Gather GatherV2 ResourceGather", ignores="dtype validate_indices")
@partwise
def gather(op: Emitter, x: Value, indices: Value, axis: Const[int] = 0, *, batch_dims: int = 0) -> Value:
    indices = indexing.from_the_front(op, indices)
    batch_rank = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if batch_rank == 0:
        return op.Gather(x, indices, axis=axis)
    return indexing.gather_in_batches(op, x, indices, x.axis(axis) or batch_rank, batch_rank)


def _skips_bad_indices(policy: str) -> bool:
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise Unsupported(f"has bad_indices_policy={policy!r}")
    return policy == "IGNORE"


def _are_inside(op: Emitter, x: Value, indices: Value) -> Value:
    indices = op.cast(indices, "int64")
    bounds = op.Shape(x, end=indexing.length(indices, "indices"))
    return op.ReduceMin((indices >= 0) & (indices < bounds), [-1], keepdims=0)


@tf.rule("GatherNd ResourceGatherNd", ignores="dtype")
@partwise
def gather_nd(op: Emitter, x: Value, indices: Value, *, bad_indices_policy: str = "") -> Value:
    if not _skips_bad_indices(bad_indices_policy):
        return indexing.gather_nd(op, x, indexing.from_the_front(op, indices))
    is_inside = _are_inside(op, x, indices)
    y = indexing.gather_nd(op, x, op.Where(op.Unsqueeze(is_inside, [-1]), indices, 0))
    is_inside = layout.with_trailing_axes(op, is_inside, y.rank - is_inside.rank)
    return op.Where(is_inside, y, indexing.zero(op, x.dtype))


@tf.rule("OneHot")
@partwise_in("on", "off")
def one_hot(op: Emitter, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    return op.Where(indexing.one_hot(op, indices, depth, axis), on, off)


@tf.rule("Where")
def where(op: Emitter, x: Value | Complex) -> Value:
    if isinstance(x, Complex):
        x = op.cast(x.real, "bool") | op.cast(x.imaginary, "bool")
    return indexing.nonzero(op, x)


def _scatter(op: Emitter, x: Value, indices: Value, updates: Value, reduction: str, policy: str) -> Value:
    depth = indexing.length(indices, "indices")
    if _skips_bad_indices(policy):
        is_inside = op.Reshape(_are_inside(op, x, indices), [-1])
        indices, updates = (
            op.Compress(layout.merge_axes(op, y, 0, indices.rank - 1), is_inside, axis=0)
            for y in (indices, updates)
        )
    return scattering.scatter_nd(op, x, indexing.from_the_front(op, indices), depth, updates, reduction)


@tf.rule("ScatterNd")
@partwise_in("updates")
def scatter_nd(op: Emitter, indices: Value, updates: Value, shape: Ints, *, bad_indices_policy: str) -> Value:
    zeros = op.Expand(indexing.zero(op, updates.dtype), shape)
    return _scatter(op, zeros, indices, updates, "add", bad_indices_policy)


def _tensor_scatter(op_types: str, reduction: str, *, negated: bool = False) -> None:
    @tf.rule(op_types)
    @partwise_in("x", "updates")
    def rule(op: Emitter, x: Value, indices: Value, updates: Value, *, bad_indices_policy: str) -> Value:
        return _scatter(op, x, indices, 0 - updates if negated else updates, reduction, bad_indices_policy)


_tensor_scatter("TensorScatterUpdate", "none")
_tensor_scatter("TensorScatterAdd ScatterNdNonAliasingAdd", "add")
_tensor_scatter("TensorScatterSub", "add", negated=True)
_tensor_scatter("TensorScatterMax", "max")
_tensor_scatter("TensorScatterMin", "min")


def _row_update(op_type: str, reduction: str, *, negated: bool = False) -> None:
    @tf.rule(op_type)
    @partwise_in("x", "updates")
    def rule(op: Emitter, x: Value, rows: Ints, updates: Value) -> Value:
        rows = op.Mod(rows, op.size(x, 0))
        return indexing.scatter_slices(op, x, 0, rows, 0 - updates if negated else updates, reduction)


_row_update("InplaceUpdate", "none")
_row_update("InplaceAdd", "add")
_row_update("InplaceSub", "add", negated=True)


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
