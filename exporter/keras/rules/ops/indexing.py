"""Subscripts, and functions that pick or place elements."""

from collections.abc import Mapping
from typing import Any

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import indexing, scattering, slicing
from graphferry.exporter.composites.tensor.layout import merge_axes, with_size
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.functions import alike, applied, function, tensor, wrappers
from graphferry.exporter.lowering import Complex, Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op

wrappers(
    {
        "ops.Scatter": "ScatterNd indices values shape",
        "ops.Slice": "Slice inputs start_indices shape",
        "tf.scatter_nd": "ScatterNd indices updates shape; bad_indices_policy",
        "tf.slice": "Slice input_ begin size",
        "tf.tensor_scatter_nd_add": "TensorScatterAdd tensor indices updates; bad_indices_policy",
        "tf.tensor_scatter_nd_update": "TensorScatterUpdate tensor indices updates",
    }
)


@function("ops.GetItem")
@function("tf.__operators__.getitem", key="slice_spec", ignores="var")
def get_item(op: Emitter, x: Value | Complex, key: Any) -> Any:
    if isinstance(key, Value) and key.dtype == "bool":
        return boolean_mask(op, x, mask=key)
    begin, end, strides = [], [], []
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    for i, entry in enumerate(key if isinstance(key, list | tuple) else [key]):
        start, stop, step = 0, 0, None
        if entry is None or entry is ...:
            masks["new_axis" if entry is None else "ellipsis"] |= 1 << i
        elif isinstance(entry, slice | Mapping):
            start, stop, step = _bounds(entry)
            masks["begin"] |= (start is None) << i
            masks["end"] |= (stop is None) << i
        else:
            start = _index(op, entry)
            masks["shrink_axis"] |= 1 << i
        begin.append(0 if start is None else start)
        end.append(0 if stop is None else stop)
        strides.append(1 if step is None else step)
    vectors = (op.ints(*entries) for entries in (begin, end, strides))
    return raw_op(op, "StridedSlice", x, *vectors, **{f"{name}_mask": bits for name, bits in masks.items()})


def _bounds(span: slice | Mapping[str, Any]) -> tuple[Any, Any, Any]:
    """Keras 2 has a dict for a slice."""
    if isinstance(span, slice):
        return span.start, span.stop, span.step
    return span["start"], span["stop"], span["step"]


def _index(op: Emitter, entry: Any) -> Any:
    index = tensor(op, entry)
    if index.rank or index.dtype.kind not in "iu":
        raise Unsupported(f"has a subscript that is {index.type}, and not one integer")
    return index


@function("tf.strided_slice", ignores="var")
def strided_slice(
    op: Emitter,
    x: Value,
    begin: Ints,
    end: Ints,
    strides: Ints | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Any:
    strides = op.Expand(op.ints(1), op.Shape(begin)) if strides is None else strides
    opens = {"begin_mask": begin_mask, "end_mask": end_mask, "ellipsis_mask": ellipsis_mask}
    axes = {"new_axis_mask": new_axis_mask, "shrink_axis_mask": shrink_axis_mask}
    return raw_op(op, "StridedSlice", x, begin, end, strides, **opens, **axes)


@function("tf.boolean_mask")
def boolean_mask(op: Emitter, x: Any, mask: Any, axis: Const[int] | None = None) -> Value:
    x, mask = tensor(op, x), tensor(op, mask, "bool")
    start = x.axis(axis or 0)
    return op.Compress(merge_axes(op, x, start, start + mask.rank), op.Reshape(mask, [-1]), axis=start)


@function("tf.nn.embedding_lookup", indices="ids", ignores="partition_strategy validate_indices")
def embedding_lookup(op: Emitter, params: Any, indices: Any, max_norm: Any = None) -> Any:
    if max_norm is not None:
        raise Unsupported(f"has max_norm={max_norm!r:.60}")
    if isinstance(params, list) and any(isinstance(shard, Value) for shard in params):
        raise Unsupported("has its table in shards", "Join them, and call tf.gather")
    return gather(op, params, indices)


@function("tf.gather", ignores="validate_indices")
def gather(op: Emitter, params: Any, indices: Any, axis: Any = None, batch_dims: int = 0) -> Any:
    axis = batch_dims if axis is None else axis
    return applied(op, "GatherV2", params, indices, axis, batch_dims=batch_dims)


@function("tf.gather_nd")
def gather_nd(
    op: Emitter, params: Any, indices: Any, batch_dims: int = 0, bad_indices_policy: str = ""
) -> Any:
    if not batch_dims:
        return applied(op, "GatherNd", params, indices, bad_indices_policy=bad_indices_policy)
    if bad_indices_policy == "IGNORE":
        raise Unsupported("ignores bad indices beside batch_dims")
    coordinates = indexing.from_the_front(op, tensor(op, indices, "int64"))
    return op.GatherND(tensor(op, params), coordinates, batch_dims=batch_dims)


@function("ops.Take")
def take(op: Emitter, x: Any, indices: Any, *, axis: int | None = None) -> Value:
    x, indices = tensor(op, x), tensor(op, indices, "int64")
    x, axis = (op.Reshape(x, [-1]), 0) if axis is None else (x, axis)
    if keras_version(op) < (3, 3):  # which clipped even a negative index
        indices = op.Clip(indices, 0, op.size(x, axis) - 1)
    return op.Gather(x, indices, axis=axis)


@function("ops.TakeAlongAxis")
def take_along_axis(op: Emitter, x: Any, indices: Any, *, axis: int | None = None) -> Value:
    x, indices = tensor(op, x), tensor(op, indices, "int64")
    x, axis = (op.Reshape(x, [-1]), 0) if axis is None else (x, x.axis(axis))
    wide = op.Expand(x, with_size(op, indices, axis, 1))
    return op.GatherElements(wide, op.Expand(indices, with_size(op, x, axis, 1)), axis=axis)


@function("ops.ScatterUpdate")
def scatter_update(
    op: Emitter, inputs: Any, indices: Any, updates: Any, *, reduction: str | None = None
) -> Any:
    if reduction not in (None, "add", "max", "min"):
        raise Unsupported(f"has reduction={reduction!r:.60}")
    return applied(op, f"TensorScatter{(reduction or 'update').title()}", inputs, indices, updates)


@function("ops.SliceUpdate")
def slice_update(op: Emitter, inputs: Any, start_indices: Ints, updates: Any) -> Value:
    """As in XLA, a box that would stick out is moved inside."""
    x, updates = alike(op, inputs, updates)
    sizes = op.Shape(updates)
    starts = op.Max(op.Min(start_indices, op.Shape(x) - sizes), 0)
    return scattering.assign(op, x, x.rank, lambda places: slicing.crop(op, places, starts, sizes), updates)


@function("ops.OneHot", depth="num_classes", ignores="sparse")
@function("tf.one_hot")
def one_hot(
    op: Emitter,
    indices: Value,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: str | None = None,
) -> Value:
    given = on_value if on_value is not None else off_value
    kind = dtype or ("float32" if given is None else tensor(op, given).dtype)
    is_hot = indexing.one_hot(op, op.cast(indices, "int64"), tensor(op, depth), -1 if axis is None else axis)
    if given is None:
        return op.cast(is_hot, kind)
    on, off = (
        tensor(op, default if v is None else v, kind) for v, default in ((on_value, 1), (off_value, 0))
    )
    return op.Where(is_hot, on, off)


@function("ops.MultiHot", ignores="sparse")
def multi_hot(op: Emitter, x: Value, *, num_classes: int, axis: int = -1, dtype: str | None = None) -> Value:
    is_hot = one_hot(op, x, num_classes, axis=axis, dtype="bool")
    return op.cast(Over(op, [min(x.rank - 1, 1)]).any(is_hot), dtype or "float32")


@function("tf.sequence_mask")
def sequence_mask(op: Emitter, lengths: Value, maxlen: Any = None, dtype: str = "bool") -> Value:
    count = op.Max(Over(op, None).max(lengths), 0) if maxlen is None else tensor(op, maxlen)
    steps = op.Range(0, op.cast(count, "int64"), 1)
    return op.cast(steps < op.Unsqueeze(op.cast(lengths, "int64"), [-1]), dtype)


@function("ops.Digitize")
def digitize(op: Emitter, x: Value, bins: Any) -> Any:
    return raw_op(op, "Bucketize", x, boundaries=[float(edge) for edge in bins])
