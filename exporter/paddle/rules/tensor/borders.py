"""Padding and cropping."""

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import slicing
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir

_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "edge": "edge",
    "circular": "wrap",
}


@partwise_in("x", "value")
def _pad(op: Emitter, x: Value, pads: Value, value: Value, mode: str = "constant") -> Value:
    if mode not in _MODES:
        raise Unsupported(f"has mode={mode!r}")
    return op.Pad(x, pads, op.scalar(value, x.dtype) if mode == "constant" else None, mode=_MODES[mode])


def _around_the_image(op: Emitter, starts: Value, ends: Value, data_format: str) -> Value:
    before, after = ([0], [0]) if data_format.endswith("C") else ([0, 0], [])
    return op.ints(before, starts, after, before, ends, after)


@pir.rule("pad")
@legacy.rule("pad", "X, pad_value -> Out")
def pad(
    op: Emitter,
    x: Value | Complex,
    value: Value | None = None,
    *,
    paddings: list[int],
    pad_value: float = 0.0,
) -> Value | Complex:
    value = op.constant(pad_value, "float64") if value is None else value
    return _pad(op, x, op.ints(paddings[::2], paddings[1::2]), value) if paddings else x


@legacy.rule("pad2d", "X, Paddings|paddings -> Out")
def pad2d(
    op: Emitter,
    x: Value,
    pairs: Ints,
    *,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> Value:
    pads = _around_the_image(op, op.Gather(pairs, [0, 2]), op.Gather(pairs, [1, 3]), data_format)
    return _pad(op, x, pads, op.constant(pad_value, "float64"), mode)


@pir.rule("pad3d")
@legacy.rule("pad3d", "X, Paddings|paddings -> Out", pad_value="value")
def pad3d(
    op: Emitter,
    x: Value | Complex,
    pairs: Ints,
    *,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCDHW",
) -> Value | Complex:
    """Here the last axis comes first."""
    pads = _around_the_image(op, op.Gather(pairs, [4, 2, 0]), op.Gather(pairs, [5, 3, 1]), data_format)
    return _pad(op, x, pads, op.constant(pad_value, "float64"), mode)


@legacy.rule("pad_constant_like", "X, Y -> Out")
def pad_like(op: Emitter, like: Value, x: Value, *, pad_value: float = 0.0) -> Value:
    return _pad(op, x, op.ints([0] * x.rank, op.Shape(like) - op.Shape(x)), op.constant(pad_value))


@pir.rule("crop")
@legacy.rule("crop_tensor", "X, ShapeTensor|Shape|shape, OffsetsTensor|Offsets|offsets -> Out")
@partwise
def crop(op: Emitter, x: Value, shape: Ints, offsets: Ints | None = None) -> Value:
    starts = op.ints([0] * x.rank) if offsets is None or offsets.shape == (0,) else offsets
    return slicing.crop(op, x, starts, shape)


@legacy.rule("crop", "X, Y, Offsets|offsets -> Out")
def crop_like(
    op: Emitter,
    x: Value,
    like: Value | None = None,
    offsets: Ints | None = None,
    *,
    shape: Ints | None = None,
) -> Value:
    if like is not None:
        return crop(op, x, op.Shape(like), offsets)
    if shape is None:
        raise Unsupported("has neither `Y` nor `shape`")
    return crop(op, x, shape, offsets)
