"""How Keras spells the layouts of images, and the windows that slide over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphferry.exporter.composites.nn import convolution
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.images import group_count, onnx_filter
from graphferry.exporter.tensorflow.windows import unambiguous

Sizes = int | Sequence[int]  # one number for all spatial axes, or one for each


def per_axis(sizes: Sizes, count: int) -> list[int]:
    return [sizes] * count if isinstance(sizes, int) else list(sizes)


def is_channels_last(data_format: str | None) -> bool:
    if data_format not in (None, "channels_last", "channels_first"):
        raise Unsupported(f"has data_format={data_format!r:.60}")
    return data_format != "channels_first"


def spatial_axes(x: Value, data_format: str | None) -> list[int]:
    return list(range(1, x.rank - 1) if is_channels_last(data_format) else range(2, x.rank))


def in_channels_first(
    op: Emitter, x: Value, data_format: str | None, compute: Callable[[Value], Value]
) -> Value:
    """Run `compute` with the channels first, and return its result in the format of `x`."""
    if is_channels_last(data_format):
        return moved(op, compute(moved(op, x, -1, 1)), 1, -1)
    return compute(x)


def window_of(kernel: Sequence[int], strides: Sizes, padding: str, dilation_rate: Sizes = 1) -> Window:
    count = len(kernel)
    same = Window(kernel, per_axis(strides, count), per_axis(dilation_rate, count), None)
    match padding.lower():
        case "same":
            return same
        case "valid":
            return replace(same, pads=[0] * 2 * count)
        case "causal":
            return replace(same, pads=[span - 1 for span in same.spans] + [0] * count)
    raise Unsupported(f"has padding={padding!r:.60}")


def convolve(
    op: Emitter,
    x: Value,
    kernel: Value,
    bias: Value | None,
    strides: Sizes = 1,
    padding: str = "valid",
    dilation_rate: Sizes = 1,
) -> Value:
    """`x` has its channels first, and `kernel` is (*window, in / groups, out)."""
    weight = onnx_filter(op, kernel)
    window = unambiguous(window_of(convolution.kernel_of(weight), strides, padding, dilation_rate), x)
    groups = group_count(x.shape[1], weight.shape[1])
    return convolution.convolve(op, op.cast(x, kernel.dtype), weight, window, groups, bias)


def convolve_depthwise(
    op: Emitter,
    x: Value,
    kernel: Value,
    bias: Value | None,
    strides: Sizes,
    padding: str,
    dilation_rate: Sizes,
) -> Value:
    """`kernel` is (*window, in, multiplier)."""
    channels = op.size(kernel, -2)
    weight = onnx_filter(op, op.reshape(kernel, op.Shape(kernel, end=-2), 1, channels * op.size(kernel, -1)))
    window = window_of(convolution.kernel_of(weight), strides, padding, dilation_rate)
    groups = group_count(kernel.shape[-2], 1)
    return convolution.convolve(op, op.cast(x, kernel.dtype), weight, window, groups, bias)


def convolve_transposed(
    op: Emitter, x: Value, kernel: Value, bias: Value | None, window: Window, output_padding: Sizes | None
) -> Value:
    """`kernel` is (*window, out, in). TensorFlow cuts the result as the forward convolution would pad it."""
    is_same = window.pads is None
    if output_padding is None:
        excess = [span - stride for span, stride in zip(window.spans, window.strides, strict=True)]
        excess = excess if is_same else [min(amount, 0) for amount in excess]
    else:
        pairs = zip(window.spans, per_axis(output_padding, len(window.kernel)), strict=True)
        excess = [(span - span % 2 if is_same else 0) - added for span, added in pairs]
    starts = [max(amount, 0) // 2 for amount in excess]
    cuts = op.ints(starts, [amount - start for amount, start in zip(excess, starts, strict=True)])
    weight = onnx_filter(op, kernel)
    return convolution.convolve_transposed(op, op.cast(x, kernel.dtype), weight, window, 1, cuts, bias)
