"""Functions that read shapes, or rearrange elements without computing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor import indexing, movement, slicing
from graphferry.exporter.composites.tensor.layout import along, merge_axes, moved
from graphferry.exporter.keras.functions import Axes, alike, applied, function, listed, tensor, wrappers
from graphferry.exporter.keras.promotion import promoted
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op

wrappers(
    {
        "ops.BroadcastTo tf.broadcast_to": "BroadcastTo input shape",
        "ops.Reshape": "Reshape x newshape",
        "tf.concat": "ConcatV2 values axis",
        "tf.rank": "Rank input",
        "tf.reshape": "Reshape tensor shape",
        "tf.reverse": "ReverseV2 tensor axis",
        "tf.shape": "Shape input; out_type",
        "tf.size": "Size input; out_type",
        "tf.stack": "Pack values; axis",
        "tf.tile": "Tile input multiples",
    }
)

function("ops.Ravel")(lambda op, x: op.Reshape(x, [-1]))
function("tf.keras.backend.batch_flatten")(lambda op, x: op.Flatten(x, axis=1))
function("ops.Fliplr")(lambda op, x: slicing.flip(op, x, op.ints(1)))
function("ops.Flipud")(lambda op, x: slicing.flip(op, x, op.ints(0)))
function("tf.ensure_shape", ignores="shape")(lambda op, x: x)
function("tf.linalg.matrix_transpose", ignores="conjugate")(lambda op, x: moved(op, tensor(op, x), -1, -2))


@function("ops.ExpandDims tf.expand_dims")
def expand_dims(op: Emitter, x: Any, axis: Ints) -> Any:
    return applied(op, "ExpandDims", x, axis)


@function("ops.Squeeze tf.squeeze")
def squeeze(op: Emitter, x: Any, axis: Axes | None = None) -> Any:
    return raw_op(op, "Squeeze", x, squeeze_dims=[] if axis is None else listed(axis))


@function("ops.Transpose", perm="axes")
@function("tf.transpose")
def transpose(op: Emitter, x: Any, perm: Any = None, conjugate: bool = False) -> Any:
    order = op.ints(*range(x.rank)[::-1]) if perm is None else op.ints(*listed(perm))
    order = op.Mod(order, op.Shape(order))
    return raw_op(op, "ConjugateTranspose" if conjugate else "Transpose", x, order)


@function("ops.Swapaxes")
def swap_axes(op: Emitter, x: Value, *, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return movement.transpose(op, x, order)


@function("ops.Moveaxis")
def move_axes(op: Emitter, x: Value, *, source: Axes, destination: Axes) -> Value:
    last = movement.to_the_end(op, x, *listed(source))
    return movement.from_the_end(op, last, *listed(destination))


@function("ops.Flip")
def flip(op: Emitter, x: Value, *, axis: Axes | None = None) -> Value:
    return slicing.flip(op, x, op.ints(list(range(x.rank)) if axis is None else axis))


@function("ops.Rot90")
def rotate(op: Emitter, x: Value, *, k: int = 1, axes: tuple[int, int] = (0, 1)) -> Value:
    reversed_axes = [[], [axes[1]], list(axes), [axes[0]]][k % 4]
    y = flip(op, x, axis=reversed_axes)
    return swap_axes(op, y, axis1=axes[0], axis2=axes[1]) if k % 2 else y


function("tf.image.rot90")(lambda op, x, k=1: rotate(op, x, k=k, axes=(-3, -2)))


@function("tf.reverse_sequence")
def reverse_sequence(
    op: Emitter, x: Value, seq_lengths: Any, seq_axis: int, batch_axis: int | None = None
) -> Any:
    return applied(op, "ReverseSequence", x, seq_lengths, seq_dim=seq_axis, batch_dim=batch_axis or 0)


@function("ops.Roll tf.roll")
def roll(op: Emitter, x: Value, shift: Ints, axis: Const[list[int]] | None = None) -> Value:
    if axis is None:
        return op.reshape(roll(op, op.Reshape(x, [-1]), op.ReduceSum(shift), [0]), op.Shape(x))
    axes = axis * indexing.length(shift, "shift") if len(axis) == 1 else axis
    return movement.roll(op, x, op.Expand(shift, [len(axes)]), axes)


@function("ops.Concatenate")
def concatenate(op: Emitter, xs: Any, *, axis: int = 0) -> Value:
    return movement.concatenate(op, promoted(op, *xs), axis)


@function("ops.Append")
def append(op: Emitter, x1: Any, x2: Any, *, axis: int | None = None) -> Value:
    parts = promoted(op, x1, x2)
    return op.Concat(*(op.Reshape(x, [-1]) if axis is None else x for x in parts), axis=axis or 0)


@function("ops.Stack")
def stack(op: Emitter, xs: Any, *, axis: int = 0) -> Value:
    return movement.stack(op, promoted(op, *xs, weak=True), axis)


def _joins(name: str, axis: int, new_axes: dict[int, list[int]]) -> None:
    """`new_axes` has those that a part of each low rank gets first."""

    @function(f"ops.{name}")
    def join(op: Emitter, xs: Any) -> Value:
        parts = [op.Unsqueeze(x, new_axes[x.rank]) if x.rank in new_axes else x for x in promoted(op, *xs)]
        return movement.concatenate(op, parts, min(axis, parts[0].rank - 1))


_joins("Vstack", 0, {})
_joins("Hstack", 1, {})
_joins("ColumnStack", 1, {1: [1]})
_joins("Dstack", 2, {0: [0, 1, 2], 1: [0, 2], 2: [2]})


@function("ops.Unstack tf.unstack")
def unstack(op: Emitter, x: Value, num: int | None = None, axis: int = 0) -> list[Value]:
    count = x.shape[axis] if num is None else num
    if not isinstance(count, int):
        raise Unsupported("needs to know the size of its axis", "Fix it:  --shape NAME=1,3,224,224")
    return slicing.unstack(op, x, axis, count)


@function("tf.split", ignores="num")
def split_by_sizes(op: Emitter, x: Value, num_or_size_splits: Any, axis: Const[int] = 0) -> list[Value]:
    if isinstance(num_or_size_splits, int):
        return slicing.split_evenly(op, x, x.axis(axis), num_or_size_splits)
    return slicing.split(op, x, x.axis(axis), tensor(op, num_or_size_splits, "int64"))


@function("ops.Split")
def split(op: Emitter, x: Value, *, indices_or_sections: Axes, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, int):
        return split_by_sizes(op, x, indices_or_sections, axis)
    return split_by_sizes(op, x, [*np.diff([0, *indices_or_sections]).tolist(), -1], axis)


def _splits(name: str, axis_of: Callable[[Value], int]) -> None:
    @function(f"ops.{name}")
    def split_along(op: Emitter, x: Value, *, indices_or_sections: Axes) -> list[Value]:
        return split(op, x, indices_or_sections=indices_or_sections, axis=axis_of(x))


_splits("Vsplit", lambda x: 0)
_splits("Hsplit", lambda x: min(x.rank - 1, 1))
_splits("Dsplit", lambda x: 2)


@function("ops.ArraySplit", count="indices_or_sections")
def split_unevenly(op: Emitter, x: Value, *, count: int, axis: int = 0) -> list[Value]:
    sizes = (op.size(x, axis) + op.Range(count - 1, -1, -1)) / count
    return slicing.split(op, x, x.axis(axis), sizes)


@function("ops.Tile")
def tile(op: Emitter, x: Value, *, repeats: Axes) -> Value:
    counts = listed(repeats)
    if len(counts) > x.rank:
        x = op.Unsqueeze(x, list(range(len(counts) - x.rank)))
    return op.Tile(x, op.ints([1] * (x.rank - len(counts)), counts))


@function("ops.Repeat tf.repeat")
def repeat(op: Emitter, x: Any, repeats: Any, axis: int | None = None) -> Value:
    x, counts = tensor(op, x), op.ints(tensor(op, repeats))
    x, axis = (op.Reshape(x, [-1]), 0) if axis is None else (x, axis)
    x = x if x.rank else op.Reshape(x, [1])
    axis = x.axis(axis)
    if counts.shape != (1,):
        return op.Gather(x, indexing.segment_ids(op, op.Expand(counts, op.ints(op.size(x, axis)))), axis=axis)
    copies = op.Expand(op.Unsqueeze(x, [axis + 1]), op.ints(counts, [1] * (x.rank - axis - 1)))
    return merge_axes(op, copies, axis, axis + 2)


@function("tf.pad")
def tf_pad(op: Emitter, x: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = None) -> Any:
    if mode.upper() != "CONSTANT":
        return applied(op, "MirrorPad", x, paddings, mode=mode.upper())
    if constant_values is None or (isinstance(constant_values, int) and not constant_values):
        return applied(op, "Pad", x, paddings)
    return applied(op, "PadV2", x, paddings, constant_values)


@function("ops.Pad")
def pad(op: Emitter, x: Value, constant_values: Any = None, *, pad_width: Any, mode: str = "constant") -> Any:
    return tf_pad(op, x, np.broadcast_to(pad_width, (x.rank, 2)), mode, constant_values)


@function("ops.Meshgrid")
def meshgrid(op: Emitter, *vectors: Any, indexing: str = "xy") -> list[Value]:
    flat, axes = [op.Reshape(x, [-1]) for x in alike(op, *vectors)], list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = op.ints(*(op.Shape(flat[axis]) for axis in axes))
    return [op.Expand(along(op, x, axis, len(axes)), shape) for x, axis in zip(flat, axes, strict=True)]
