"""Convolutions. The kernel's shape tells the filters, the window and the groups."""

from collections.abc import Mapping
from typing import Any

from graphferry.exporter.composites.nn.convolution import kernel_of
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.keras import windows
from graphferry.exporter.keras.activations import activate, activation_layer
from graphferry.exporter.keras.dialect import Layer, keras, keras_version
from graphferry.exporter.keras.windows import Sizes, in_channels_first, per_axis, window_of
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.images import onnx_filter

_IN_THE_KERNEL = "depth_multiplier filters groups kernel_size"


@keras.layer(
    "Conv1D Conv2D Conv3D", weights="kernel bias:use_bias", children=activation_layer, ignores=_IN_THE_KERNEL
)
def conv(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    strides: Sizes,
    padding: str,
    data_format: str | None,
    children: Mapping[str, Layer],
    dilation_rate: Sizes = 1,
    activation: Any = None,
) -> Value:
    batch_rank = x.rank - kernel.rank + 1
    y = in_channels_first(
        op,
        merge_axes(op, x, 0, batch_rank),
        data_format,
        lambda x: windows.convolve(op, x, kernel, bias, strides, padding, dilation_rate),
    )
    if batch_rank > 1:
        y = op.reshape(y, op.Shape(x, end=batch_rank), op.Shape(y, start=1))
    return activate(op, y, activation, children)


@keras.layer(
    "DepthwiseConv1D DepthwiseConv2D",
    weights="kernel bias:use_bias",
    children=activation_layer,
    ignores=_IN_THE_KERNEL,
)
@keras.layer(
    "SeparableConv1D SeparableConv2D",
    weights="kernel pointwise_kernel bias:use_bias",
    children=activation_layer,
    ignores=_IN_THE_KERNEL,
)
def depthwise_conv(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    pointwise_kernel: Value | None,
    bias: Value | None,
    strides: Sizes,
    padding: str,
    data_format: str | None,
    children: Mapping[str, Layer],
    dilation_rate: Sizes = 1,
    activation: Any = None,
) -> Value:
    if keras_version(op)[0] == 2 and max(per_axis(strides, 1)) > 1 and max(per_axis(dilation_rate, 1)) > 1:
        raise Unsupported(
            "has both strides and a dilation_rate, which TensorFlow does not define for it",
            "Export a SavedModel, which holds what it computes:  model.export(FOLDER)",
        )

    def compute(x: Value) -> Value:
        if pointwise_kernel is None:
            return windows.convolve_depthwise(op, x, kernel, bias, strides, padding, dilation_rate)
        y = windows.convolve_depthwise(op, x, kernel, None, strides, padding, dilation_rate)
        return windows.convolve(op, y, pointwise_kernel, bias)

    return activate(op, in_channels_first(op, x, data_format, compute), activation, children)


@keras.layer(
    "Conv1DTranspose Conv2DTranspose Conv3DTranspose",
    weights="kernel bias:use_bias",
    children=activation_layer,
    ignores=_IN_THE_KERNEL,
)
def conv_transpose(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    strides: Sizes,
    padding: str,
    output_padding: Sizes | None,
    data_format: str | None,
    children: Mapping[str, Layer],
    dilation_rate: Sizes = 1,
    activation: Any = None,
) -> Value:
    window = window_of(kernel_of(onnx_filter(op, kernel)), strides, padding, dilation_rate)
    y = in_channels_first(
        op, x, data_format, lambda x: windows.convolve_transposed(op, x, kernel, bias, window, output_padding)
    )
    return activate(op, y, activation, children)
