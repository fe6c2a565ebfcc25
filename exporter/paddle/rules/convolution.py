"""Convolution and pooling."""

from collections.abc import Sequence

from graphferry.exporter.helpers import convolution, pooling
from graphferry.exporter.helpers.layout import channels_first
from graphferry.exporter.helpers.padding import Window
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

Sizes = Sequence[int]


def _window(kernel: Sizes, strides: Sizes, dilations: Sizes, paddings: Sizes, algorithm: str) -> Window:
    ones = [1] * len(kernel)
    if algorithm == "SAME":
        return Window(kernel, strides or ones, ones, None)  # Paddle drops the dilation
    if algorithm == "VALID" or not paddings:
        paddings = [0] * len(kernel)
    pads = [*paddings, *paddings] if len(paddings) == len(kernel) else [*paddings[::2], *paddings[1::2]]
    return Window(kernel, strides or ones, dilations or ones, pads)


@pir.rule("conv2d conv3d depthwise_conv2d")
@legacy.rule("conv2d conv3d depthwise_conv2d", "Input, Filter -> Output")
def conv(
    op: Emitter,
    x: Value,
    weight: Value,
    *,
    strides: Sizes = (),
    paddings: Sizes = (),
    dilations: Sizes = (),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    window = _window(convolution.kernel_of(weight), strides, dilations, paddings, padding_algorithm)
    return channels_first(
        op, x, data_format.endswith("C"), lambda x: convolution.convolve(op, x, weight, window, groups)
    )


@pir.rule("conv2d_transpose depthwise_conv2d_transpose")
@legacy.rule("conv2d_transpose depthwise_conv2d_transpose", "Input, Filter, output_size -> Output")
def conv_transpose(
    op: Emitter,
    x: Value,
    weight: Value,
    output_size: Ints | None = None,
    *,
    strides: Sizes = (),
    paddings: Sizes = (),
    output_padding: Sizes = (),
    dilations: Sizes = (),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    window = _window(convolution.kernel_of(weight), strides, dilations, paddings, padding_algorithm)

    def spread(x: Value) -> Value:
        extra = op.ints(output_padding or [0] * len(window.kernel))
        if output_size is not None and output_size.shape != (0,):
            cut = op.ReduceSum(op.Reshape(window.computed_pads(op, x), [2, -1]), [0], keepdims=0)
            extra = output_size - ((op.Shape(x, start=2) - 1) * window.strides + window.spans - cut)
        return convolution.convolve_transposed(op, x, weight, window, groups, extra)

    return channels_first(op, x, data_format.endswith("C"), spread)


@pir.rule("deformable_conv", ignores="im2col_step")
@legacy.rule(
    "deformable_conv deformable_conv_v1", "Input, Offset, Filter, Mask -> Output", ignores="im2col_step"
)
def deformable_conv(
    op: Emitter,
    x: Value,
    offsets: Value,
    weight: Value,
    mask: Value | None = None,
    *,
    strides: Sizes = (),
    paddings: Sizes = (),
    dilations: Sizes = (),
    groups: int = 1,
    deformable_groups: int = 1,
) -> Value:
    window = _window(convolution.kernel_of(weight), strides, dilations, paddings, "EXPLICIT")
    sliding = {"strides": window.strides, "pads": window.pads, "dilations": window.dilations}
    return op.DeformConv(
        x, weight, offsets, None, mask, group=groups, offset_group=deformable_groups, **sliding
    )


@pir.rule("pool2d")
@legacy.rule("pool2d", "X, ksize -> Out")
def pool(
    op: Emitter,
    x: Value,
    kernel: Const[list[int]],
    *,
    pooling_type: str,
    strides: Sizes = (),
    paddings: Sizes = (),
    ceil_mode: bool = False,
    exclusive: bool = True,
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    if pooling_type not in ("avg", "max"):
        raise Unsupported(f"has pooling_type={pooling_type!r}")
    average = pooling_type == "avg"

    def slide(x: Value) -> Value:
        if global_pooling:
            return pooling.global_pool(op, x, average=average)
        if adaptive and not average:
            raise Unsupported(
                "is an adaptive maximum, which Paddle itself computes with the wrong windows",
                "Use paddle.nn.AdaptiveMaxPool2D, and save the model again",
            )
        if adaptive:
            return pooling.adaptive_pool(op, x, kernel, average=average)
        stated = _window(kernel, strides, (), paddings, padding_algorithm)
        if ceil_mode and stated.pads is None:
            raise Unsupported("combines ceil_mode with SAME padding")
        window = pooling.rounded_up(stated, x.shape[2:]) if ceil_mode else stated
        if not average:
            return pooling.max_pool(op, x, window)
        # Paddle counts as much padding at the end as there is at the start.
        starts = op.Slice(stated.computed_pads(op, x), [0], [len(kernel)])
        counted = None if exclusive else op.ints(starts, starts)
        return pooling.average_pool(op, x, window, counted)

    return channels_first(op, x, data_format.endswith("C"), slide)
