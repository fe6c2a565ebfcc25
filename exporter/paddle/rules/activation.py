"""Activations."""

from graphferry.exporter.helpers.layout import along
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("relu")
@legacy.rule("relu", "X -> Out")
def relu(op: Emitter, x: Value) -> Value:
    return op.Relu(x)


@pir.rule("relu6")
@legacy.rule("relu6", "X -> Out")
def relu6(op: Emitter, x: Value, *, threshold: float = 6.0) -> Value:
    return op.Clip(x, 0, threshold)


@pir.rule("leaky_relu")
@legacy.rule("leaky_relu", "X -> Out", negative_slope="alpha")
def leaky_relu(op: Emitter, x: Value, *, negative_slope: float = 0.02) -> Value:
    return op.LeakyRelu(x, alpha=negative_slope)


@pir.rule("hardsigmoid")
@legacy.rule("hard_sigmoid", "X -> Out")
def hard_sigmoid(op: Emitter, x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return op.HardSigmoid(x, alpha=slope, beta=offset)


@pir.rule("hardswish")
@legacy.rule("hard_swish", "X -> Out")
def hard_swish(
    op: Emitter, x: Value, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0
) -> Value:
    if (threshold, scale, offset) == (6, 6, 3):
        return op.HardSwish(x)
    return x * op.Clip(x + offset, 0, threshold) / scale


@pir.rule("swish silu")
@legacy.rule("swish silu", "X -> Out")
def swish(op: Emitter, x: Value, *, beta: float = 1.0) -> Value:
    return x * op.Sigmoid(x if beta == 1 else x * beta)


@pir.rule("gelu")
@legacy.rule("gelu", "X -> Out")
def gelu(op: Emitter, x: Value, *, approximate: bool = False) -> Value:
    return op.Gelu(x, approximate="tanh" if approximate else "none")


@pir.rule("softmax")
@legacy.rule("softmax", "X -> Out", ignores="data_format")
def softmax(op: Emitter, x: Value, *, axis: int = -1) -> Value:
    return op.Softmax(x, axis=axis) if x.rank else op.scalar(op.Softmax(op.Reshape(x, [1])))


@pir.rule("log_softmax")
@legacy.rule("log_softmax", "X -> Out")
def log_softmax(op: Emitter, x: Value, *, axis: int = -1) -> Value:
    return op.LogSoftmax(clipped_logits(op, x, axis), axis=axis) if x.rank else op.constant(0, x.dtype)


def clipped_logits(op: Emitter, x: Value, axis: int) -> Value:
    """Paddle's kernels let no logit lie more than 64 below the largest."""
    return op.Max(x - op.ReduceMax(x, [axis]), -64)


@pir.rule("prelu")
@legacy.rule("prelu", "X, Alpha -> Out")
def prelu(op: Emitter, x: Value, slope: Value, *, mode: str = "all", data_format: str = "NCHW") -> Value:
    if mode == "channel":
        slope = along(op, op.Reshape(slope, [-1]), x.rank - 1 if data_format == "NHWC" else 1, x.rank)
    return op.PRelu(x, op.scalar(slope) if mode == "all" else slope)


@pir.rule("dropout", ignores="fix_seed seed")
@legacy.rule(
    "dropout", "X, Seed, dropout_prob -> Out", ignores="fix_seed seed", mode="dropout_implementation"
)
def dropout(
    op: Emitter,
    x: Value,
    seed: Value | None = None,
    p: Value | None = None,
    *,
    is_test: bool = False,
    mode: str = "downgrade_in_infer",
) -> Value:
    if not is_test:
        raise Unsupported("is in training mode", "Prune the program first")
    return (
        x
        if mode == "upscale_in_train"
        else x * (1 - op.scalar(op.constant(0.5) if p is None else p, x.dtype))
    )


@pir.rule("hardtanh")
@legacy.rule("brelu", "X -> Out")
def hard_tanh(op: Emitter, x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    return op.Clip(x, t_min, t_max)


@pir.rule("elu")
@legacy.rule("elu", "X -> Out")
def elu(op: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return op.Elu(x, alpha=alpha)


@pir.rule("softplus")
@legacy.rule("softplus", "X -> Out")
def softplus(op: Emitter, x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    return op.Where(x * beta > threshold, x, op.Softplus(x * beta) / beta)


@pir.rule("mish", threshold="lambda")
@legacy.rule("mish", "X -> Out")
def mish(op: Emitter, x: Value, *, threshold: float = 20.0) -> Value:
    return x * op.Tanh(softplus(op, x, threshold=threshold))
