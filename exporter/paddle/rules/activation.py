"""Activations and other functions of one tensor."""

from collections.abc import Callable

from graphferry.exporter.helpers.layout import along
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.types import is_float


def _real(op: Emitter, x: Value) -> Value:
    """Paddle 3 computes a real function of integers in float32."""
    return x if is_float(x.dtype) else op.cast(x, "float32")


def _same_as(onnx_type: str, prepare: Callable[[Emitter, Value], Value]) -> Callable[[Emitter, Value], Value]:
    def rule(op: Emitter, x: Value) -> Value:
        return op.several(onnx_type, 1, prepare(op, x))[0]

    return rule


for _name in ("cos", "erf", "exp", "log", "reciprocal", "sigmoid", "sin", "sqrt", "tanh"):
    pir.rule(_name)(legacy.rule(_name, "X -> Out")(_same_as(_name.capitalize(), _real)))


@pir.rule("abs")
@legacy.rule("abs", "X -> Out")
def absolute(op: Emitter, x: Value | Complex) -> Value:
    if isinstance(x, Value):
        return op.Abs(x)
    wide = x.map(lambda part: op.cast(part, "float64"))  # the squares would overflow first
    return op.cast(op.Sqrt(wide.real * wide.real + wide.imaginary * wide.imaginary), x.real.dtype)


@pir.rule("square")
@legacy.rule("square", "X -> Out")
def square(op: Emitter, x: Value) -> Value:
    return x * x


@pir.rule("rsqrt")
@legacy.rule("rsqrt", "X -> Out")
def rsqrt(op: Emitter, x: Value) -> Value:
    return op.Reciprocal(op.Sqrt(_real(op, x)))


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


@pir.rule("isnan")
@legacy.rule("isnan_v2", "X -> Out")
def is_nan(op: Emitter, x: Value) -> Value:
    return op.IsNaN(_real(op, x))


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
