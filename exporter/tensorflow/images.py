"""Convolution, padding and resizing, which TensorFlow's fused operators repeat."""

from graphferry.exporter.composites.nn import convolution, resizing
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.windows import (
    Sizes,
    from_nchw,
    to_nchw,
    unambiguous,
    window_of,
    with_rank,
)


def onnx_filter(op: Emitter, weight: Value) -> Value:
    """(*kernel, in, out) becomes (out, in, *kernel)."""
    return op.Transpose(weight, perm=[weight.rank - 1, weight.rank - 2, *range(weight.rank - 2)])


def group_count(channels: object, per_group: object) -> int:
    """TensorFlow does not state it. Where a size is unknown, a wrong guess fails when it runs."""
    return (
        channels // per_group if isinstance(channels, int) and isinstance(per_group, int) and per_group else 1
    )


def convolve(op: Emitter, x: Value, weight: Value, window: Window, groups: int) -> Value:
    if x.dtype.kind == "i":  # ONNX's Conv is for floats
        return op.cast(
            convolve(op, op.cast(x, "float64"), op.cast(weight, "float64"), window, groups), x.dtype
        )
    return convolution.convolve(op, x, weight, window, groups)


def conv(
    op: Emitter,
    x: Value,
    weight: Value,
    *,
    strides: Sizes,
    padding: str,
    data_format: str,
    dilations: Sizes,
    explicit_paddings: Sizes = (),
) -> Value:
    x, weight = to_nchw(op, x, data_format), onnx_filter(op, with_rank(op, weight, len(strides)))
    window = window_of(
        convolution.kernel_of(weight), strides, padding, data_format, dilations, explicit_paddings
    )
    groups = group_count(x.shape[1], weight.shape[1])
    return from_nchw(op, convolve(op, x, weight, unambiguous(window, x), groups), data_format)


def starts_then_ends(op: Emitter, pairs: Value) -> Value:
    starts = op.Range(0, op.size(pairs, 0), 2)
    return op.Gather(pairs, op.ints(starts, starts + 1))


def mirror_pad(op: Emitter, x: Value, paddings: Value, *, mode: str) -> Value:
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise Unsupported(f"has mode={mode!r}")
    if mode == "REFLECT" and paddings.shape != (0,):
        return op.Pad(x, starts_then_ends(op, paddings), mode="reflect")
    for axis in range(x.rank):
        before, after = op.Gather(paddings, 2 * axis), op.Gather(paddings, 2 * axis + 1)
        if (before + after).constant != 0:
            size = op.size(x, axis)
            outward = op.Range(-before, size + after, 1)
            mirrored = op.Min(op.Max(outward, -1 - outward), 2 * size - 1 - outward)
            x = op.Gather(x, mirrored, axis=axis)
    return x


def to_float_nchw(op: Emitter, x: Value) -> Value:
    return to_nchw(op, op.cast(x, "float32"))


def bilinear(op: Emitter, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    coordinates = "align_corners" if align_corners else "asymmetric"
    if half_pixel_centers:
        coordinates = "half_pixel"
    return from_nchw(op, resizing.linear(op, to_float_nchw(op, x), op.Reshape(size, [2]), None, coordinates))
