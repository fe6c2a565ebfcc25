"""Operators that TensorFlow's graph optimizers write in place of several."""

from collections.abc import Sequence

from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.images import bilinear, conv, mirror_pad
from graphferry.exporter.tensorflow.windows import Sizes


def _apply_fused_ops(
    op: Emitter, y: Value, steps: Sequence[str], operands: list[Value], epsilon: float, slope: float
) -> Value:
    """Apply the steps that follow a product, whose channels are last. They use up the operands in order."""
    given = iter(operands)
    for step in steps:
        match step:
            case "BiasAdd":
                y = y + next(given)
            case "FusedBatchNorm":
                scale, offset, mean, variance = (next(given) for _ in range(4))
                y = (y - mean) * (scale / op.Sqrt(variance + epsilon)) + offset
            case "Relu" | "Elu" | "Tanh" | "Sigmoid":
                y = getattr(op, step)(y)
            case "Relu6":
                y = op.Clip(y, 0, 6)
            case "LeakyRelu":
                y = op.LeakyRelu(y, alpha=slope)
            case _:
                raise Unsupported(
                    f"has {step!r} among its fused_ops", "Export the graph as it was before optimization"
                )
    return y


@tf.rule("_FusedMatMul")
def product(
    op: Emitter,
    a: Value,
    b: Value,
    operands: list[Value],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Value:
    y = (swap_last_axes(op, a) if transpose_a else a) @ (swap_last_axes(op, b) if transpose_b else b)
    return _apply_fused_ops(op, y, fused_ops, operands, epsilon, leakyrelu_alpha)


@tf.rule("_FusedConv2D", ignores="num_args")
def convolution(
    op: Emitter,
    x: Value,
    weight: Value,
    operands: list[Value],
    *,
    strides: Sizes,
    padding: str,
    explicit_paddings: Sizes,
    dilations: Sizes,
    fused_ops: Sequence[str],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Value:
    window = {"strides": strides, "dilations": dilations, "explicit_paddings": explicit_paddings}
    y = conv(op, x, weight, padding=padding, data_format="NHWC", **window)
    return _apply_fused_ops(op, y, fused_ops, operands, epsilon, leakyrelu_alpha)


@tf.rule("FusedPadConv2D")
def pad_and_convolve(
    op: Emitter, x: Value, paddings: Ints, weight: Value, *, mode: str, strides: Sizes, padding: str
) -> Value:
    padded = mirror_pad(op, x, paddings, mode=mode)
    return conv(op, padded, weight, strides=strides, padding=padding, data_format="NHWC", dilations=())


@tf.rule("FusedResizeAndPadConv2D")
def resize_and_convolve(
    op: Emitter,
    x: Value,
    size: Ints,
    paddings: Ints,
    weight: Value,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: Sizes,
    padding: str,
) -> Value:
    resized = op.cast(
        bilinear(op, x, size, align_corners=resize_align_corners, half_pixel_centers=False), x.dtype
    )
    return pad_and_convolve(op, resized, paddings, weight, mode=mode, strides=strides, padding=padding)
