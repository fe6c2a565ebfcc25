"""Convolution and its gradients, of which one is the transposed convolution."""

from graphferry.exporter.composites.nn import convolution
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow import images
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.images import group_count, onnx_filter
from graphferry.exporter.tensorflow.windows import (
    Sizes,
    in_nchw,
    is_channels_last,
    to_nchw,
    window_of,
    with_rank,
)


def _grouped(op: Emitter, weight: Value) -> tuple[Value, int]:
    """Return a depthwise filter as that of a grouped convolution, and the number of groups."""
    channels = weight.shape[2]
    if not isinstance(channels, int):
        raise Unsupported("needs a filter of a known size")
    return op.reshape(weight, op.Shape(weight, end=2), 1, op.size(weight, 3) * channels), channels


@tf.rule("Conv2D Conv3D")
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
    return images.conv(
        op,
        x,
        weight,
        strides=strides,
        padding=padding,
        data_format=data_format,
        dilations=dilations,
        explicit_paddings=explicit_paddings,
    )


@tf.rule("Conv", ignores="groups")
def conv_of_any_rank(
    op: Emitter,
    x: Value,
    weight: Value,
    *,
    strides: Sizes,
    padding: str,
    explicit_paddings: Sizes,
    data_format: str,
    dilations: Sizes,
    batch_dims: int,
) -> Value:
    batch = merge_axes(op, x, 0, batch_dims) if batch_dims else op.Unsqueeze(x, [0])
    window = {"strides": strides, "dilations": dilations, "explicit_paddings": explicit_paddings}
    y = conv(op, batch, weight, padding=padding, data_format=data_format, **window)
    return op.reshape(y, op.Shape(x, end=batch_dims), op.Shape(y, start=1))


@tf.rule("DepthwiseConv2dNative")
def depthwise_conv(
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
    weight, groups = _grouped(op, weight)
    weight = onnx_filter(op, weight)
    window = window_of(
        convolution.kernel_of(weight), strides, padding, data_format, dilations, explicit_paddings
    )
    return in_nchw(op, x, data_format, lambda x: convolution.convolve(op, x, weight, window, groups))


def _convolve_transposed(
    op: Emitter, x: Value, weight: Value, window: Window, groups: int, sizes: Value
) -> Value:
    """The padding is that of the forward convolution over an image of these sizes."""
    excess = convolution.uncut_sizes(op, x, window) - sizes
    starts = op.Max(excess, 0) / 2 if window.pads is None else op.ints(window.pads[: x.rank - 2])
    if x.dtype.kind == "i":
        wide = _convolve_transposed(
            op, op.cast(x, "float64"), op.cast(weight, "float64"), window, groups, sizes
        )
        return op.cast(wide, x.dtype)
    return convolution.convolve_transposed(op, x, weight, window, groups, op.ints(starts, excess - starts))


def _sizes_and_channels(op: Emitter, shape: Value, data_format: str) -> tuple[Value, int | None]:
    rank = len(data_format)
    if shape.shape == (rank - 2,):
        return shape, None
    first, channel_axis = (1, -1) if is_channels_last(data_format) else (2, 1)
    channels = op.Gather(shape, channel_axis).constant
    return op.Slice(shape, [first], [first + rank - 2]), None if channels is None else int(channels)


@tf.rule("Conv2DBackpropInput Conv3DBackpropInputV2")
def conv_transpose(
    op: Emitter,
    shape: Ints,
    weight: Value,
    x: Value,
    *,
    strides: Sizes,
    padding: str,
    data_format: str,
    dilations: Sizes,
    explicit_paddings: Sizes = (),
) -> Value:
    weight = onnx_filter(op, with_rank(op, weight, len(strides)))
    window = window_of(
        convolution.kernel_of(weight), strides, padding, data_format, dilations, explicit_paddings
    )
    sizes, channels = _sizes_and_channels(op, shape, data_format)
    groups = group_count(channels, weight.shape[1])
    return in_nchw(op, x, data_format, lambda x: _convolve_transposed(op, x, weight, window, groups, sizes))


@tf.rule("DepthwiseConv2dNativeBackpropInput")
def depthwise_conv_transpose(
    op: Emitter,
    shape: Ints,
    weight: Value,
    x: Value,
    *,
    strides: Sizes,
    padding: str,
    data_format: str,
    dilations: Sizes,
    explicit_paddings: Sizes,
) -> Value:
    weight, groups = _grouped(op, weight)
    weight, (sizes, _) = onnx_filter(op, weight), _sizes_and_channels(op, shape, data_format)
    window = window_of(
        convolution.kernel_of(weight), strides, padding, data_format, dilations, explicit_paddings
    )
    return in_nchw(op, x, data_format, lambda x: _convolve_transposed(op, x, weight, window, groups, sizes))


def _filter_gradient_rule(op_types: str, *, depthwise: bool) -> None:
    @tf.rule(op_types)
    def filter_gradient(
        op: Emitter,
        x: Value,
        shape: Const[list[int]],
        gradient: Value,
        *,
        strides: Sizes,
        padding: str,
        data_format: str,
        dilations: Sizes,
        explicit_paddings: Sizes = (),
    ) -> Value:
        x, gradient = to_nchw(op, x, data_format), to_nchw(op, gradient, data_format)
        window = window_of(shape[:-2], strides, padding, data_format, dilations, explicit_paddings)
        groups = shape[-2] if depthwise else group_count(x.shape[1], shape[-2])
        y = convolution.filter_gradient(op, x, gradient, window, groups)
        return op.Reshape(op.Transpose(y, perm=[*range(2, y.rank), 1, 0]), shape)


_filter_gradient_rule("Conv2DBackpropFilter Conv3DBackpropFilterV2", depthwise=False)
_filter_gradient_rule("DepthwiseConv2dNativeBackpropFilter", depthwise=True)
