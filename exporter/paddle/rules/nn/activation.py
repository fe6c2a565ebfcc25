"""Activations."""

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.elementwise import aligned
from graphferry.exporter.paddle.layers import clipped_logits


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
    return op.scalar(op.Softmax(op.Reshape(x, [1]))) if x.type.shape == () else op.Softmax(x, axis=axis)


@pir.rule("log_softmax")
@legacy.rule("log_softmax", "X -> Out")
def log_softmax(op: Emitter, x: Value, *, axis: int = -1) -> Value:
    return op.LogSoftmax(clipped_logits(op, x, axis), axis=axis) if x.rank else op.constant(0, x.dtype)


@pir.rule("prelu")
@legacy.rule("prelu", "X, Alpha -> Out")
def prelu(op: Emitter, x: Value, slope: Value, *, mode: str = "all", data_format: str = "NCHW") -> Value:
    if mode == "channel":
        slope = along(op, op.Reshape(slope, [-1]), x.rank - 1 if data_format == "NHWC" else 1, x.rank)
    return op.PRelu(x, op.scalar(slope) if mode == "all" else slope)


@pir.rule("dropout", ignores="fix_seed seed")
@legacy.rule(
    "dropout dropout_nd",
    "X, Seed, dropout_prob -> Out",
    ignores="axis fix_seed seed",
    mode="dropout_implementation",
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


@pir.rule("selu")
@legacy.rule("selu", "X -> Out")
def selu(
    op: Emitter, x: Value, *, scale: float = 1.0507010221481323, alpha: float = 1.6732631921768188
) -> Value:
    return op.Selu(x, alpha=alpha, gamma=scale)


@pir.rule("celu")
@legacy.rule("celu", "X -> Out")
def celu(op: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return op.Where(x < 0, (op.Exp(x / alpha) - 1) * alpha, x)


@pir.rule("softsign")
@legacy.rule("softsign", "X -> Out")
def softsign(op: Emitter, x: Value) -> Value:
    return op.Softsign(x)


@pir.rule("logsigmoid")
@legacy.rule("logsigmoid", "X -> Out")
def log_sigmoid(op: Emitter, x: Value) -> Value:
    return -op.Softplus(-x)


@pir.rule("logit")
@legacy.rule("logit", "X -> Out")
def logit(op: Emitter, x: Value, *, eps: float = 1e-6) -> Value:
    p = op.Max(op.Min(x, 1 - eps), eps) if eps else x
    return op.Log(p / (1 - p))


@pir.rule("stanh")
@legacy.rule("stanh", "X -> Out")
def scaled_tanh(op: Emitter, x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    return op.Tanh(x * scale_a) * scale_b


@legacy.rule("soft_relu", "X -> Out")
def soft_relu(op: Emitter, x: Value, *, threshold: float = 40.0) -> Value:
    return op.Softplus(op.Clip(x, -threshold, threshold))


@pir.rule("hardshrink")
@legacy.rule("hard_shrink", "X -> Out")
def hard_shrink(op: Emitter, x: Value, *, threshold: float = 0.5) -> Value:
    """From 3.1, a value that lies on the threshold is kept."""
    return x * op.cast(op.Abs(x) >= threshold if release(op) >= (3, 1) else op.Abs(x) > threshold, x.dtype)


@pir.rule("softshrink")
@legacy.rule("softshrink", "X -> Out", threshold="lambda")
def soft_shrink(op: Emitter, x: Value, *, threshold: float = 0.5) -> Value:
    return x - op.Clip(x, -threshold, threshold)


@pir.rule("tanh_shrink")
@legacy.rule("tanh_shrink", "X -> Out")
def tanh_shrink(op: Emitter, x: Value) -> Value:
    return x - op.Tanh(x)


@pir.rule("thresholded_relu")
@legacy.rule("thresholded_relu", "X -> Out")
def thresholded_relu(op: Emitter, x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Value:
    return op.Where(x <= threshold, value, x)


@pir.rule("rrelu")
@legacy.rule("rrelu", "X -> Out")
def randomized_relu(
    op: Emitter, x: Value, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False
) -> Value:
    if not is_test:
        raise Unsupported("is in training mode", "Prune the program first")
    return op.LeakyRelu(x, alpha=(lower + upper) / 2)


@pir.rule("maxout")
@legacy.rule("maxout", "X -> Out")
def maxout(op: Emitter, x: Value, *, groups: int, axis: int = 1) -> Value:
    axis = x.axis(axis)
    grouped = op.reshape(
        x, op.Shape(x, end=axis), op.size(x, axis) / groups, groups, op.Shape(x, start=axis + 1)
    )
    return op.ReduceMax(grouped, [axis + 1], keepdims=0)


@pir.rule("swiglu")
def swiglu(op: Emitter, gate: Value, x: Value | None = None) -> Value:
    if x is None:
        gate, x = op.several("Split", 2, gate, axis=-1, num_outputs=2)
    return swish(op, gate) * x


@pir.rule("fused_elemwise_activation fused_elemwise_add_activation", ignores="save_intermediate_out")
@legacy.rule(
    "fused_elemwise_activation fused_elemwise_add_activation",
    "X, Y -> Out, IntermediateOut",
    ignores="save_intermediate_out",
)
def fused_with_arithmetic(
    op: Emitter, x: Value, y: Value, *, functor_list: Sequence[str], axis: int = -1, scale: float = 0.0
) -> tuple[Value, Value]:
    """The outer function is named first. An inner activation applies to y alone."""
    activations: dict[str, Callable[[Value], Value]] = {
        "gelu": lambda v: gelu(op, v, approximate=True),
        "relu": op.Relu,
        "scale": lambda v: v * scale,
        "sigmoid": op.Sigmoid,
        "tanh": op.Tanh,
    }
    arithmetic = {"elementwise_add": Value.__add__, "elementwise_mul": Value.__mul__}
    match functor_list:
        case [outer, inner] if outer in arithmetic and inner in activations:
            middle = activations[inner](y)
            return arithmetic[outer](*aligned(op, x, middle, axis)), middle
        case [outer, inner] if outer in activations and inner in arithmetic:
            middle = arithmetic[inner](*aligned(op, x, y, axis))
            return activations[outer](middle), middle
    raise Unsupported(f"has functor_list={list(functor_list)!r:.60}")
