"""Operators that read shapes, or rearrange elements without computing."""

import functools
from dataclasses import replace

import numpy as np

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, slicing
from graphferry.exporter.lowering import Complex, Const, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import builtin, legacy, pir, release
from graphferry.exporter.paddle.squeezes import free_ranks
from graphferry.ir.onnx.emit.control_flow import fail_unless_zero


@builtin.rule("combine")
def combine(op: Emitter, *values: Value | Complex) -> list[Value | Complex]:
    return list(values)


@builtin.rule("split")
def open_list(op: Emitter, values: list[Value | Complex]) -> tuple[Value | Complex, ...]:
    return tuple(values)


@pir.rule("shape")
@legacy.rule("shape", "Input -> Out")
def shape32(op: Emitter, x: Value | Complex) -> Value:
    return op.cast(shape64(op, x), "int32")


@pir.rule("shape64")
def shape64(op: Emitter, x: Value | Complex) -> Value:
    return op.Shape(complex_linear.real_part(x))


@pir.rule("reshape legacy_reshape")
@legacy.rule("reshape2 reshape", "X, ShapeTensor|Shape|shape -> Out", ignores="inplace")
@partwise
def reshape(op: Emitter, x: Value, shape: Ints) -> Value:
    """A 0 copies the input's size, but in Paddle 3 not if the input is empty."""
    if release(op) < (3, 0):
        return movement.reshaped(op, x, shape, zero_copies=True)
    sizes = shape.type.sizes or ()
    if 0 in (x.type.shape or ()) and -1 not in sizes:
        return movement.reshaped(op, x, shape)
    if not _has_new_sizes(shape, x):
        return movement.reshaped(op, x, shape, zero_copies=True)
    if 0 not in sizes:
        return movement.reshaped(op, x, shape)
    # No size is greater than the count of elements, unless that is 0.
    copied = op.Min(op.Gather(op.Shape(x), np.arange(len(sizes)).clip(max=x.rank - 1)), op.Size(x))
    exact = op.Where(op.constant([size == 0 for size in sizes], "bool"), copied, shape)
    return replace(op.reshape(x, exact), type=movement.reshaped(op, x, shape, zero_copies=True).type)


def _has_new_sizes(shape: Value, x: Value) -> bool:
    """Whether a shape is put together from sizes, of which some are computed or change their axis."""
    sizes, before = shape.type.sizes or (), dict(enumerate(x.type.shape or ()))
    if not any(sizes) or (0 in sizes and not before):  # One that is fed whole may hold a 0 on purpose.
        return False
    unknown = [(axis, size) for axis, size in enumerate(sizes) if not isinstance(size, int)]
    return any(size is None or size != before.get(axis) for axis, size in unknown)


@legacy.rule("flatten2 flatten", "X -> Out")
def flatten_to_matrix(op: Emitter, x: Value, *, axis: int = 1) -> Value:
    return op.Flatten(x, axis=axis)


@pir.rule("flatten")
@legacy.rule("flatten_contiguous_range", "X -> Out")
@partwise
def flatten(op: Emitter, x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    if x.rank == 0:
        return op.Reshape(x, [1])
    return layout.merge_axes(op, x, x.axis(start_axis), x.axis(stop_axis) + 1)


@pir.rule("squeeze")
@legacy.rule("squeeze2 squeeze", "X, axes -> Out")
@partwise
def squeeze(op: Emitter, x: Value, axes: Const[list[int]] | None = None, *, any_rank: bool = False) -> Value:
    """Paddle skips an axis that is not 1. `any_rank` says that the result's readers can follow that."""
    named = sorted({x.axis(axis) for axis in axes or range(x.rank)}) if x.rank else []
    ones = [axis for axis in named if x.shape[axis] == 1]
    unknown = [axis for axis in named if not isinstance(x.shape[axis], int)]
    if unknown and any_rank:
        sizes = op.Shape(x)
        stays = ~op.Equal(sizes, 1) | op.constant([axis not in named for axis in range(x.rank)], "bool")
        return op.Reshape(x, op.Compress(sizes, stays, axis=0), allowzero=1)
    if axes:  # The model goes on as if the unknown sizes were 1, and the run fails if one is not.
        return op.Squeeze(x, sorted(ones + unknown)) if ones or unknown else x
    y = op.Squeeze(x, ones) if ones else x
    if not unknown:
        return y
    faults = op.ReduceSum(op.cast(op.Equal(op.Shape(y), 1), "int64"), keepdims=0)
    message = "squeeze() would drop an axis that the rest of the model needs: name its axes in the model"
    return fail_unless_zero(op, faults, y, message)


legacy.passes.append(free_ranks)
pir.passes.append(free_ranks)


@pir.rule("unsqueeze")
@legacy.rule("unsqueeze2 unsqueeze", "X, AxesTensorList|AxesTensor|axes -> Out")
@partwise
def unsqueeze(op: Emitter, x: Value, axes: Const[list[int]]) -> Value:
    if x.type.shape is None:
        return functools.reduce(lambda y, axis: op.Unsqueeze(y, [axis]), axes, x)
    is_new = [False] * x.rank
    for axis in axes:  # one after another, each counted in the result so far
        is_new.insert(axis if axis >= 0 else axis + len(is_new) + 1, True)
    return op.Unsqueeze(x, [axis for axis, new in enumerate(is_new) if new]) if axes else x


@pir.rule("transpose trans_layout")
@legacy.rule("transpose2 transpose", "X -> Out", ignores="data_format", perm="axis")
@partwise
def transpose(op: Emitter, x: Value, *, perm: list[int]) -> Value:
    return movement.transpose(op, x, perm)


@pir.rule("concat")
@legacy.rule("concat", "X, AxisTensor|axis -> Out")
@partwise_in("values")
def concat(op: Emitter, values: list[Value], axis: Const[int] = 0) -> Value:
    return op.Concat(*values, axis=axis)


def _columns(op: Emitter, values: list[Value], start: int, length: int) -> list[Value]:
    return [
        slicing.crop(op, x, op.ints(0, op.Mod(start, op.size(x, 1))), op.ints(-1, max(length, -1)))
        for x in values
    ]


@pir.rule("partial_concat")
@legacy.rule("partial_concat", "X -> Out")
def partial_concat(op: Emitter, values: list[Value], *, start_index: int = 0, length: int = -1) -> Value:
    return op.Concat(*_columns(op, values, start_index, length), axis=1)


@pir.rule("partial_sum")
@legacy.rule("partial_sum", "X -> Out")
def partial_sum(op: Emitter, values: list[Value], *, start_index: int = 0, length: int = -1) -> Value:
    return functools.reduce(Value.__add__, _columns(op, values, start_index, length))


@pir.rule("stack")
@legacy.rule("stack", "X -> Y")
@partwise_in("values")
def stack(op: Emitter, values: list[Value], *, axis: int = 0) -> Value:
    return movement.stack(op, values, axis)


@pir.rule("split")
@legacy.rule("split", "X, SectionsTensorList|sections, AxisTensor|axis -> Out")
@partwise_in("x")
def split(
    op: Emitter, x: Value, sections: Ints | None = None, axis: Const[int] = 0, *, num: int = 0
) -> list[Value]:
    if sections is None or sections.shape == (0,):
        return split_with_num(op, x, axis, num=num)
    return slicing.split(op, x, x.axis(axis), sections)


@pir.rule("split_with_num")
@partwise_in("x")
def split_with_num(op: Emitter, x: Value, axis: Const[int], *, num: int) -> list[Value]:
    if num < 1:
        raise Unsupported(f"cannot split into {num} parts")
    return slicing.split_evenly(op, x, x.axis(axis), num)


@pir.rule("tile")
@legacy.rule("tile", "X, RepeatTimes|repeat_times_tensor|repeat_times -> Out")
@legacy.rule("expand", "X, ExpandTimes|expand_times_tensor|expand_times -> Out")
@partwise
def tile(op: Emitter, x: Value, repeats: Ints) -> Value:
    count = indexing.length(repeats, "repeat_times")
    if count > x.rank:
        x = op.Unsqueeze(x, list(range(count - x.rank)))
    return op.Tile(x, op.ints([1] * (x.rank - count), repeats)) if x.rank else x


@pir.rule("flip")
@legacy.rule("flip", "X -> Out")
@partwise
def flip(op: Emitter, x: Value, *, axis: list[int]) -> Value:
    return slicing.flip(op, x, op.ints(sorted({x.axis(a) for a in axis}))) if x.rank else x


@pir.rule("reverse")
@legacy.rule("reverse", "X, axis -> Out")
@partwise
def reverse(op: Emitter, x: Value, axes: Ints) -> Value:
    return slicing.flip(op, x, axes)


@pir.rule("expand")
@legacy.rule("expand_v2", "X, Shape|expand_shapes_tensor|shape -> Out")
@partwise
def expand(op: Emitter, x: Value, shape: Ints) -> Value:
    return op.Expand(x, op.Where(shape < 0, 1, shape))


@pir.rule("expand_as")
@legacy.rule("expand_as_v2", "X, Y -> Out")
@partwise
def expand_as(
    op: Emitter, x: Value, like: Value | Complex | None = None, *, target_shape: list[int]
) -> Value:
    return expand(op, x, op.ints(target_shape) if like is None else shape64(op, like))


@legacy.rule("expand_as", "X, target_tensor -> Out")
def tile_as(op: Emitter, x: Value, like: Value) -> Value:
    return op.Tile(x, op.Shape(like) / op.Shape(x))


@pir.rule("broadcast_tensors")
@legacy.rule("broadcast_tensors", "X -> Out")
@partwise_in("inputs")
def broadcast_tensors(op: Emitter, inputs: list[Value]) -> list[Value]:
    whole = functools.reduce(lambda a, b: op.Expand(a, op.Shape(b)), inputs)
    return [op.Expand(x, op.Shape(whole)) for x in inputs]


@pir.rule("shape_broadcast")
def shape_broadcast(op: Emitter, first: Value, second: Value) -> Value:
    return movement.broadcast_shapes(op, first, second)


@pir.rule("numel")
@legacy.rule("size", "Input -> Out")
def numel(op: Emitter, x: Value | Complex) -> Value:
    return op.Size(complex_linear.real_part(x))


@pir.rule("unbind unstack")
@legacy.rule("unbind", "X -> Out")
@legacy.rule("unstack", "X -> Y")
@partwise_in("x")
def unbind(op: Emitter, x: Value, *, axis: int = 0, num: int = 0) -> list[Value]:
    count = num or x.shape[axis]
    if not isinstance(count, int):
        raise Unsupported("needs to know the number of its parts", "Fix it:  --shape NAME=1,3,224,224")
    return slicing.unstack(op, x, axis, count)


@pir.rule("roll")
@legacy.rule("roll", "X, ShiftsTensor|shifts -> Out")
@partwise
def roll(op: Emitter, x: Value, shifts: Ints, *, axis: list[int] | None = None) -> Value:
    if axis:
        return movement.roll(op, x, shifts, axis)
    return op.reshape(movement.roll(op, op.Reshape(x, [-1]), shifts, [0]), op.Shape(x))


@pir.rule("temporal_shift")
@legacy.rule("temporal_shift", "X -> Out")
def temporal_shift(
    op: Emitter, x: Value, *, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW"
) -> Value:
    """The first channels come from the frame before, the next from the frame after, and the rest stay."""
    clips = op.reshape(x, op.size(x, 0) / seg_num, seg_num, op.Shape(x, start=1))
    axis = 2 if data_format == "NCHW" else 4
    share = op.cast(op.size(clips, axis), "float32") * shift_ratio
    first, both = op.ints(share), op.ints(share * 2)
    early, late, rest = slicing.split(op, clips, axis, op.ints(first, both - first, -1))
    early = op.Slice(op.Pad(early, [1, 0], None, [1]), [0], [seg_num], [1])
    late = op.Slice(op.Pad(late, [0, 1], None, [1]), [1], [seg_num + 1], [1])
    return layout.merge_axes(op, op.Concat(early, late, rest, axis=axis), 0, 2)
