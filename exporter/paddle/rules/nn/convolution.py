"""Convolution."""

from graphferry.exporter.composites.nn import convolution
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.layout import along, channels_first
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.windows import Sizes, window_of


@pir.rule("conv2d conv3d depthwise_conv2d depthwise_conv2d_bias depthwise_conv3d_bias")
@legacy.rule("conv2d conv3d depthwise_conv2d", "Input, Filter -> Output")
def conv(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    strides: Sizes = (),
    paddings: Sizes = (),
    dilations: Sizes = (),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    window = window_of(convolution.kernel_of(weight), strides, dilations, paddings, padding_algorithm)
    channels_last = data_format.endswith("C")
    y = channels_first(op, x, channels_last, lambda x: convolution.convolve(op, x, weight, window, groups))
    return y if bias is None else y + (bias if channels_last else along(op, bias, 1, x.rank))


@pir.rule("conv2d_transpose conv3d_transpose depthwise_conv2d_transpose")
@legacy.rule(
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose", "Input, Filter, output_size -> Output"
)
def conv_transpose(
    op: Emitter,
    x: Value,
    weight: Value,
    size: Ints | None = None,
    *,
    output_size: Ints | None = None,
    strides: Sizes = (),
    paddings: Sizes = (),
    output_padding: Sizes = (),
    dilations: Sizes = (),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    """In PIR the result's size is an operand in two dimensions, and an attribute in three."""
    size = output_size if size is None else size
    window = window_of(convolution.kernel_of(weight), strides, dilations, paddings, padding_algorithm)
    return channels_first(
        op,
        x,
        data_format.endswith("C"),
        lambda x: _convolve_transposed(op, x, weight, window, groups, size, output_padding),
    )


def _convolve_transposed(
    op: Emitter, x: Value, weight: Value, window: Window, groups: int, size: Value | None, extra: Sizes
) -> Value:
    rank, pads = len(window.kernel), window.computed_pads(op, x)
    starts, ends = op.Slice(pads, [0], [rank]), op.Slice(pads, [rank], [2 * rank])
    if size is not None and size.shape != (0,):
        ends = convolution.uncut_sizes(op, x, window) - starts - size
    elif extra:
        ends = ends - extra
    return convolution.convolve_transposed(op, x, weight, window, groups, op.ints(starts, ends))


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
    window = window_of(convolution.kernel_of(weight), strides, dilations, paddings, "EXPLICIT")
    sliding = {"strides": window.strides, "pads": window.pads, "dilations": window.dilations}
    return op.DeformConv(
        x, weight, offsets, None, mask, group=groups, offset_group=deformable_groups, **sliding
    )
