"""Convolution and pooling."""

from collections.abc import Sequence

from graphferry.exporter.helpers import convolution, pooling
from graphferry.exporter.helpers.layout import channels_first, merge_axes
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


@pir.rule("max_pool2d_with_index")
@legacy.rule("max_pool2d_with_index", "X -> Out, Mask", kernel_size="ksize")
def max_pool_with_index(
    op: Emitter,
    x: Value,
    *,
    kernel_size: Sizes,
    strides: Sizes = (),
    paddings: Sizes = (),
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> Value | tuple[Value, Value]:
    if global_pooling or adaptive:
        return pooling.adaptive_pool(op, x, [1, 1] if global_pooling else kernel_size, average=False)
    window = _window(kernel_size, strides, (), paddings, "EXPLICIT")
    window = pooling.rounded_up(window, x.shape[2:]) if ceil_mode else window
    if any(pad >= size for pad, size in zip(window.pads or (), [*kernel_size] * 2, strict=True)):
        return pooling.max_pool(op, x, window)
    y, positions = op.several(
        "MaxPool", 2, x, kernel_shape=kernel_size, strides=window.strides, pads=window.pads
    )
    return y, op.cast(op.Mod(positions, op.size(x, 2) * op.size(x, 3)), "int32")  # within each plane


@pir.rule("unpool", ignores="ksize strides padding paddings")
@legacy.rule("unpool", "X, Indices, output_size -> Out", ignores="ksize strides paddings")
def unpool(
    op: Emitter,
    x: Value,
    positions: Value,
    size: Ints,
    *,
    data_format: str = "NCHW",
    unpooling_type: str = "max",
) -> Value:
    if (data_format, unpooling_type) != ("NCHW", "max"):
        raise Unsupported(f"has data_format={data_format!r} and unpooling_type={unpooling_type!r}")
    planes = op.Shape(x, end=2)
    blank = op.Expand(op.constant(0, x.dtype), op.ints(planes, op.Gather(size, 0) * op.Gather(size, 1)))
    filled = op.ScatterElements(blank, merge_axes(op, positions, 2, 4), merge_axes(op, x, 2, 4), axis=2)
    return op.Reshape(filled, op.ints(planes, size))
