"""Convolution and pooling as functions, whose kernels are constants or the results of layers."""

from collections.abc import Callable
from typing import Any

from graphferry.exporter.composites.nn import convolution, pooling
from graphferry.exporter.keras import windows
from graphferry.exporter.keras.functions import alike, applied, function, listed, wrappers
from graphferry.exporter.keras.windows import Sizes, in_channels_first, per_axis, window_of
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.images import onnx_filter
from graphferry.exporter.tensorflow.windows import unambiguous

_IN_TENSORFLOW = {"kernel": "filters", "dilation_rate": "dilations", "ignores": "use_cudnn_on_gpu"}

# What a dilated convolution falls into.
wrappers(
    {
        "tf.batch_to_space": "BatchToSpaceND input block_shape crops",
        "tf.space_to_batch": "SpaceToBatchND input block_shape paddings",
    }
)


def _layout(data_format: str | None) -> str | None:
    """TensorFlow names it by its axes, as in NHWC."""
    if data_format is None or not data_format.startswith("N"):
        return data_format
    return "channels_first" if data_format.startswith("NC") else "channels_last"


def _spatial(sizes: Sizes | None, x: Value, data_format: str | None) -> list[int]:
    """TensorFlow takes one number, one for each spatial axis, or one for every axis."""
    given = listed(1 if sizes is None else sizes)
    if len(given) != x.rank:
        return given * (x.rank - 2) if len(given) == 1 else given
    spatial = [given[axis] for axis in windows.spatial_axes(x, _layout(data_format))]
    if sum(given) != sum(spatial) + 2:
        raise Unsupported(f"has {given} for the batch, the channels and the spatial axes")
    return spatial


def _convolution(convolve: Callable[..., Value]) -> Callable[..., Value]:
    def rule(
        op: Emitter,
        x: Any,
        kernel: Any,
        *,
        strides: Sizes | None = 1,
        padding: Any = "valid",
        data_format: str | None = None,
        dilation_rate: Sizes | None = 1,
    ) -> Value:
        x, kernel = alike(op, x, kernel)
        if not isinstance(padding, str):
            x, padding = applied(op, "Pad", x, padding), "valid"
        hops, rates = (_spatial(sizes, x, data_format) for sizes in (strides, dilation_rate))
        return in_channels_first(
            op, x, _layout(data_format), lambda x: convolve(op, x, kernel, None, hops, padding, rates)
        )

    return rule


_ordinary, _depthwise = _convolution(windows.convolve), _convolution(windows.convolve_depthwise)
function("ops.Conv")(_ordinary)
function("ops.DepthwiseConv")(_depthwise)
function("tf.nn.conv1d", strides="stride", **_IN_TENSORFLOW)(_ordinary)
function("tf.nn.atrous_conv2d tf.nn.conv2d tf.nn.conv3d", **_IN_TENSORFLOW)(_ordinary)
function("tf.nn.depthwise_conv2d", **_IN_TENSORFLOW)(_depthwise)


@function("ops.SeparableConv")
@function(
    "tf.nn.separable_conv2d",
    depthwise_kernel="depthwise_filter",
    pointwise_kernel="pointwise_filter",
    dilation_rate="dilations",
)
def separable_conv(
    op: Emitter,
    x: Value,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    *,
    strides: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Sizes | None = 1,
) -> Value:
    window = {"strides": strides, "padding": padding, "dilation_rate": dilation_rate}
    y = _depthwise(op, x, depthwise_kernel, data_format=data_format, **window)
    return _ordinary(op, y, pointwise_kernel, data_format=data_format)


@function("ops.ConvTranspose")
def conv_transpose(
    op: Emitter,
    x: Any,
    kernel: Any,
    *,
    strides: Sizes = 1,
    padding: str = "valid",
    output_padding: Sizes | None = None,
    data_format: str | None = None,
    dilation_rate: Sizes = 1,
) -> Value:
    x, kernel = alike(op, x, kernel)
    window = window_of(convolution.kernel_of(onnx_filter(op, kernel)), strides, padding, dilation_rate)
    return in_channels_first(
        op, x, data_format, lambda x: windows.convolve_transposed(op, x, kernel, None, window, output_padding)
    )


@function("tf.nn.conv2d_transpose")
def conv_transpose_to_shape(
    op: Emitter,
    x: Any,
    filters: Any,
    output_shape: Ints,
    strides: Sizes,
    padding: str = "SAME",
    data_format: str = "NHWC",
    dilations: Sizes | None = None,
) -> Any:
    x, filters = alike(op, x, filters)
    hops, rates = (_spatial(sizes, x, data_format) for sizes in (strides, dilations))
    hops, rates = ([1, 1, *sizes] if data_format == "NCHW" else [1, *sizes, 1] for sizes in (hops, rates))
    window = {"strides": hops, "dilations": rates, "padding": padding, "data_format": data_format}
    return applied(op, "Conv2DBackpropInput", output_shape, filters, x, **window)


def _pools(kind: str, tf_name: str, *, average: bool) -> None:
    @function(f"ops.{kind}Pool")
    @function(" ".join(f"tf.nn.{tf_name}{suffix}" for suffix in ("", "1d", "2d", "3d")), pool_size="ksize")
    def sliding_pool(
        op: Emitter,
        x: Value,
        *,
        pool_size: Sizes,
        strides: Sizes | None = None,
        padding: str = "valid",
        data_format: str | None = None,
    ) -> Value:
        if not isinstance(padding, str):
            raise Unsupported("has explicit padding", "Pad before it, and save the model again")
        sizes, hops = (_spatial(given, x, data_format) for given in (pool_size, strides or pool_size))
        window, pool = window_of(sizes, hops, padding), pooling.average_pool if average else pooling.max_pool
        return in_channels_first(op, x, _layout(data_format), lambda x: pool(op, x, unambiguous(window, x)))

    @function(f"ops.Adaptive{kind}Pool")
    def adaptive_pool(op: Emitter, x: Value, *, output_size: Sizes, data_format: str | None = None) -> Value:
        counts = op.ints(per_axis(output_size, x.rank - 2))
        return in_channels_first(
            op, x, data_format, lambda x: pooling.adaptive_pool(op, x, counts, average=average)
        )


_pools("Average", "avg_pool", average=True)
_pools("Max", "max_pool", average=False)
