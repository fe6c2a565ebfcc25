"""Operators that read shapes, or rearrange elements without computing."""

import functools

from graphferry.exporter.helpers import layout, slicing
from graphferry.exporter.lowering import Complex, Const, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import builtin, legacy, pir

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@builtin.rule("combine")
def combine(op: Emitter, *values: Value) -> list[Value]:
    return list(values)


@builtin.rule("split")
def open_list(op: Emitter, values: list[Value]) -> tuple[Value, ...]:
    return tuple(values)


@pir.rule("shape")
@legacy.rule("shape", "Input -> Out")
def shape32(op: Emitter, x: Value | Complex) -> Value:
    return op.cast(shape64(op, x), "int32")


@pir.rule("shape64")
def shape64(op: Emitter, x: Value | Complex) -> Value:
    return op.Shape(x.real if isinstance(x, Complex) else x)


@pir.rule("reshape")
@legacy.rule("reshape2", "X, ShapeTensor|Shape|shape -> Out")
@partwise
def reshape(op: Emitter, x: Value, shape: Ints) -> Value:
    return op.Reshape(x, shape)  # 0 copies a size, in Paddle as in ONNX


@pir.rule("flatten")
@legacy.rule("flatten_contiguous_range", "X -> Out")
@partwise
def flatten(op: Emitter, x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    if x.rank == 0:
        return op.Reshape(x, [1])
    return layout.merge_axes(op, x, x.axis(start_axis), x.axis(stop_axis) + 1)


@pir.rule("squeeze")
@legacy.rule("squeeze2", "X, axes -> Out")
@partwise
def squeeze(op: Emitter, x: Value, axes: Const[list[int]] | None = None) -> Value:
    if x.rank == 0:
        return x
    if not axes and not all(isinstance(size, int) for size in x.shape):
        raise Unsupported(
            "has a rank that depends on its input's sizes", "Fix them:  --shape NAME=1,3,224,224"
        )
    # Paddle skips an axis that is not 1. An unknown size is taken to be 1, or the run fails.
    named = sorted({x.axis(axis) for axis in axes or range(x.rank)})
    ones = [axis for axis in named if x.shape[axis] == 1 or not isinstance(x.shape[axis], int)]
    return op.Squeeze(x, ones) if ones else x


@pir.rule("unsqueeze")
@legacy.rule("unsqueeze2", "X, AxesTensorList|AxesTensor|axes -> Out")
@partwise
def unsqueeze(op: Emitter, x: Value, axes: Const[list[int]]) -> Value:
    is_new = [False] * x.rank
    for axis in axes:  # one after another, each counted in the result so far
        is_new.insert(axis if axis >= 0 else axis + len(is_new) + 1, True)
    return op.Unsqueeze(x, [axis for axis, new in enumerate(is_new) if new]) if axes else x


@pir.rule("transpose")
@legacy.rule("transpose2", "X -> Out", ignores="data_format", perm="axis")
@partwise
def transpose(op: Emitter, x: Value, *, perm: list[int]) -> Value:
    return op.Transpose(x, perm=[x.axis(axis) for axis in perm]) if perm else x


@pir.rule("concat")
@legacy.rule("concat", "X, AxisTensor|axis -> Out")
def concat(op: Emitter, parts: list[Value], axis: Const[int] = 0) -> Value:
    return op.Concat(*parts, axis=axis)


@pir.rule("stack")
@legacy.rule("stack", "X -> Y")
def stack(op: Emitter, parts: list[Value], *, axis: int = 0) -> Value:
    return op.Concat(*(op.Unsqueeze(part, [axis]) for part in parts), axis=axis)


@pir.rule("split")
@legacy.rule("split", "X, SectionsTensorList|sections, AxisTensor|axis -> Out")
def split(
    op: Emitter, x: Value, sections: Ints | None = None, axis: Const[int] = 0, *, num: int = 0
) -> list[Value]:
    if sections is None or sections.shape == (0,):
        return split_with_num(op, x, axis, num=num)
    return slicing.split(op, x, x.axis(axis), sections)


@pir.rule("split_with_num")
def split_with_num(op: Emitter, x: Value, axis: Const[int], *, num: int) -> list[Value]:
    if num < 1:
        raise Unsupported(f"cannot split into {num} parts")
    return slicing.split_evenly(op, x, x.axis(axis), num)


@pir.rule("tile")
@legacy.rule("tile", "X, RepeatTimes|repeat_times_tensor|repeat_times -> Out")
@partwise
def tile(op: Emitter, x: Value, repeats: Ints) -> Value:
    (count,) = repeats.shape
    if not isinstance(count, int):
        raise Unsupported("needs to know the length of `repeat_times`")
    if count > x.rank:
        x = op.Unsqueeze(x, list(range(count - x.rank)))
    return op.Tile(x, op.ints([1] * (x.rank - count), repeats)) if x.rank else x


@pir.rule("flip")
@legacy.rule("flip", "X -> Out")
@partwise
def flip(op: Emitter, x: Value, *, axis: list[int]) -> Value:
    axes = sorted({x.axis(a) for a in axis}) if x.rank else []
    return op.Slice(x, [-1] * len(axes), [-(2**63)] * len(axes), axes, [-1] * len(axes)) if axes else x


@pir.rule("expand")
@legacy.rule("expand_v2", "X, Shape|expand_shapes_tensor|shape -> Out")
@partwise
def expand(op: Emitter, x: Value, shape: Ints) -> Value:
    return op.Expand(x, op.Where(shape < 0, 1, shape))


@pir.rule("pad3d")
@legacy.rule("pad3d", "X, Paddings|paddings -> Out", pad_value="value")
def pad3d(
    op: Emitter,
    x: Value,
    pairs: Ints,
    *,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCDHW",
) -> Value:
    if mode not in _PAD_MODES:
        raise Unsupported(f"has mode={mode!r}")
    starts, ends = (
        op.Gather(pairs, [4, 2, 0]),
        op.Gather(pairs, [5, 3, 1]),
    )  # Paddle lists the last axis first
    before, after = ([0], [0]) if data_format == "NDHWC" else ([0, 0], [])
    value = op.cast(op.constant(pad_value, "float64"), x.dtype) if mode == "constant" else None
    return op.Pad(x, op.ints(before, starts, after, before, ends, after), value, mode=_PAD_MODES[mode])


@pir.rule("expand_as")
@legacy.rule("expand_as_v2", "X, Y -> Out")
def expand_as(op: Emitter, x: Value, like: Value | None = None, *, target_shape: list[int]) -> Value:
    return op.Expand(
        x, [1 if size < 0 else size for size in target_shape] if like is None else op.Shape(like)
    )


@pir.rule("broadcast_tensors")
@legacy.rule("broadcast_tensors", "X -> Out")
def broadcast_tensors(op: Emitter, inputs: list[Value]) -> list[Value]:
    whole = functools.reduce(lambda a, b: op.Expand(a, op.Shape(b)), inputs)
    return [op.Expand(x, op.Shape(whole)) for x in inputs]


@pir.rule("numel")
@legacy.rule("size", "Input -> Out")
def numel(op: Emitter, x: Value) -> Value:
    return op.Size(x)


@pir.rule("unbind unstack")
@legacy.rule("unbind", "X -> Out")
@legacy.rule("unstack", "X -> Y")
def unbind(op: Emitter, x: Value, *, axis: int = 0, num: int = 0) -> list[Value]:
    count = num or x.shape[axis]
    if not isinstance(count, int):
        raise Unsupported("needs to know the number of its parts", "Fix it:  --shape NAME=1,3,224,224")
    return [op.Squeeze(part, [axis]) for part in slicing.split(op, x, axis, op.ints([1] * count))]


@pir.rule("roll")
@legacy.rule("roll", "X, ShiftsTensor|shifts -> Out")
@partwise
def roll(op: Emitter, x: Value, shifts: Ints, *, axis: list[int] | None = None) -> Value:
    y = x if axis else op.Reshape(x, [-1])
    for i, a in enumerate(axis or [0]):
        size = op.size(y, a)
        y = op.Gather(y, op.Mod(op.Range(0, size, 1) - op.Gather(shifts, i), op.Max(size, 1)), axis=a)
    return y if axis else layout.reshape(op, y, op.Shape(x))


@pir.rule("pad")
@legacy.rule("pad", "X -> Out")
def pad(
    op: Emitter, x: Value, tensor: Value | None = None, *, paddings: list[int], pad_value: float = 0.0
) -> Value:
    value = op.constant(pad_value, "float64") if tensor is None else tensor
    return op.Pad(x, paddings[::2] + paddings[1::2], op.scalar(value, x.dtype))


@pir.rule("tril")
@legacy.rule("tril_triu", "X -> Out")
def triangle(op: Emitter, x: Value, *, diagonal: int = 0, lower: bool = True) -> Value:
    return op.Trilu(x, diagonal, upper=not lower)


@pir.rule("triu")
def upper_triangle(op: Emitter, x: Value, *, diagonal: int = 0) -> Value:
    return op.Trilu(x, diagonal)
