"""Operators that read or write at coordinates, or by rows. On a variable, they return its new value."""

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, scattering
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf

# By the last word of the operator's name.
_REDUCTIONS = {
    "Update": "none", "Add": "add", "Sub": "add", "Max": "max", "Min": "min", "Mul": "mul", "Div": "mul",
}  # fmt: skip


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


def _tensor_scatter(how: str) -> None:
    reduction = _REDUCTIONS[how]
    also = " ScatterNdNonAliasingAdd" if how == "Add" else ""

    @tf.rule(f"TensorScatter{how} ScatterNd{how} ResourceScatterNd{how}{also}")
    @partwise_in("x", "updates")
    def rule(op: Emitter, x: Value, indices: Value, updates: Value, *, bad_indices_policy: str) -> Value:
        updates = 0 - updates if how == "Sub" else updates
        return _scatter(op, x, indices, updates, reduction, bad_indices_policy)


def _rows_scatter(how: str) -> None:
    reduction = _REDUCTIONS[how]

    @tf.rule(f"Scatter{how} ResourceScatter{how}")
    def rule(op: Emitter, x: Value, indices: Ints, updates: Value) -> Value:
        shape, rows = layout.with_size(op, x, 0, op.Shape(indices)), indexing.from_the_front(op, indices)
        updates = op.reshape(updates, shape) if updates.rank else op.Expand(updates, shape)

        def write(x: Value, updates: Value) -> Value:
            return indexing.scatter_slices(op, x, 0, rows, updates, reduction)

        if how == "Div":
            return x / write(op.Expand(op.constant(1, x.dtype), op.Shape(x)), updates)
        return scattering.despite_nan(op, x, 0 - updates if how == "Sub" else updates, reduction, write)


def _wrapping_scatter(how: str) -> None:
    reduction = _REDUCTIONS[how]

    @tf.rule(f"Inplace{how}")
    @partwise_in("x", "updates")
    def rule(op: Emitter, x: Value, rows: Ints, updates: Value) -> Value:
        rows = op.Mod(rows, op.size(x, 0))
        return indexing.scatter_slices(op, x, 0, rows, 0 - updates if how == "Sub" else updates, reduction)


for _how in ("Update", "Add", "Sub"):
    _wrapping_scatter(_how)
for _how in ("Update", "Add", "Sub", "Max", "Min"):
    _tensor_scatter(_how)
for _how in _REDUCTIONS:
    _rows_scatter(_how)
