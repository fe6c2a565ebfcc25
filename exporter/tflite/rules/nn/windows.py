"""Convolution and pooling."""

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.nn import convolution, pooling
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.images import group_count, onnx_filter
from graphferry.exporter.tensorflow.windows import Sizes, from_nchw, in_nchw, to_nchw, with_rank
from graphferry.exporter.tflite.dialect import tflite

_DILATIONS = {"rate_d": "dilation_d_factor", "rate_h": "dilation_h_factor", "rate_w": "dilation_w_factor"}


def _window(kernel: Sizes, strides: Sizes, dilations: Sizes, padding: str) -> Window:
    return Window(kernel, strides, dilations, {"SAME": None, "VALID": [0, 0] * len(kernel)}[padding])


def _filter(op: Emitter, weight: Value, order: Sequence[int]) -> Value:
    return op.Transpose(with_rank(op, weight, len(order)), perm=order)


def _vector(op: Emitter, bias: Value | None) -> Value | None:
    return bias if bias is None or len(bias.type.shape or ()) == 1 else op.Reshape(bias, [-1])


def _convolve(
    op: Emitter, x: Value, weight: Value, bias: Value | None, window: Window, groups: int | None = None
) -> Value:
    """`weight` is (out, in / groups, *kernel). The bias goes into Conv, where a quantized kernel needs it."""
    x = to_nchw(op, x, "NHWC" if weight.rank == 4 else "NDHWC")
    groups = groups or group_count(x.shape[1], weight.shape[1])
    return from_nchw(op, convolution.convolve(op, x, weight, window, groups, _vector(op, bias)))


@tflite.rule("CONV_2D", **_DILATIONS)
def conv(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    rate_h: int,
    rate_w: int,
) -> Value:
    weight = _filter(op, weight, [0, 3, 1, 2])
    window = _window(convolution.kernel_of(weight), [stride_h, stride_w], [rate_h, rate_w], padding)
    return _convolve(op, x, weight, bias, window)


@tflite.rule("DEPTHWISE_CONV_2D", **_DILATIONS)
def depthwise_conv(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
    rate_h: int,
    rate_w: int,
    depth_multiplier: int,
) -> Value:
    """The kernel goes by the shapes, and some converters write no multiplier or a wrong one."""
    x, weight = with_rank(op, x, 4), _filter(op, weight, [3, 0, 1, 2])
    channels, outputs = x.shape[3], weight.shape[0]
    if not isinstance(channels, int):
        if depth_multiplier < 1 or not isinstance(outputs, int):
            raise Unsupported(
                "needs a known number of channels", "Fix the inputs' shapes:  --shape NAME=1,224,224,3"
            )
        channels = outputs // depth_multiplier
    window = _window(convolution.kernel_of(weight), [stride_h, stride_w], [rate_h, rate_w], padding)
    return _convolve(op, x, weight, bias, window, channels)


@tflite.rule("CONV_3D", **_DILATIONS)
def conv_3d(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    rate_d: int,
    rate_h: int,
    rate_w: int,
) -> Value:
    weight, strides = onnx_filter(op, with_rank(op, weight, 5)), [stride_d, stride_h, stride_w]
    window = _window(convolution.kernel_of(weight), strides, [rate_d, rate_h, rate_w], padding)
    return _convolve(op, x, weight, bias, window)


def _convolve_transposed(
    op: Emitter, shape: Value, weight: Value, x: Value, bias: Value | None, window: Window
) -> Value:
    """`weight` is (in, out, *kernel). The padding is that of the forward convolution over this shape."""
    x, sizes = (
        to_nchw(op, x, "NHWC" if weight.rank == 4 else "NDHWC"),
        op.Slice(shape, [1], [weight.rank - 1]),
    )
    starts = op.ints([0] * len(window.kernel))
    if window.pads is None:
        starts = op.Max(window.spans - (op.Mod(sizes - 1, window.strides) + 1), 0) / 2
    cuts = op.ints(starts, convolution.uncut_sizes(op, x, window) - sizes - starts)
    return from_nchw(op, convolution.convolve_transposed(op, x, weight, window, 1, cuts, _vector(op, bias)))


@tflite.rule("TRANSPOSE_CONV")
def conv_transpose(
    op: Emitter,
    shape: Ints,
    weight: Value,
    x: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_h: int,
    stride_w: int,
) -> Value:
    weight = _filter(op, weight, [3, 0, 1, 2])
    window = _window(convolution.kernel_of(weight), [stride_h, stride_w], [1, 1], padding)
    return _convolve_transposed(op, shape, weight, x, bias, window)


@tflite.rule("CONV_3D_TRANSPOSE", **_DILATIONS)
def conv_3d_transpose(
    op: Emitter,
    shape: Ints,
    weight: Value,
    x: Value,
    bias: Value | None = None,
    *,
    padding: str,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    rate_d: int,
    rate_h: int,
    rate_w: int,
) -> Value:
    weight, strides = onnx_filter(op, with_rank(op, weight, 5)), [stride_d, stride_h, stride_w]
    window = _window(convolution.kernel_of(weight), strides, [rate_d, rate_h, rate_w], padding)
    return _convolve_transposed(op, shape, weight, x, bias, window)


def _pooling(builtin: str, pool: Callable[[Emitter, Value, Window], Value]) -> None:
    @tflite.rule(builtin)
    def rule(
        op: Emitter,
        x: Value,
        *,
        padding: str,
        stride_h: int,
        stride_w: int,
        filter_height: int,
        filter_width: int,
    ) -> Value:
        window = _window([filter_height, filter_width], [stride_h, stride_w], [1, 1], padding)
        return in_nchw(op, x, "NHWC", lambda x: pool(op, x, window))


_pooling("MAX_POOL_2D", pooling.max_pool)
_pooling("AVERAGE_POOL_2D", pooling.average_pool)
_pooling("L2_POOL_2D", lambda op, x, window: op.Sqrt(pooling.average_pool(op, x * x, window)))
