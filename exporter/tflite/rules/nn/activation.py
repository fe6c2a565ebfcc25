"""Activations and normalization."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite

_LEAST_NORM = 1e-6

as_in_tensorflow(
    ELU="Elu", LOG_SOFTMAX="LogSoftmax", LOGISTIC="Sigmoid", RELU="Relu", RELU6="Relu6", TANH="Tanh"
)


@tflite.rule("RELU_N1_TO_1")
def relu_from_minus_1_to_1(op: Emitter, x: Value) -> Value:
    return op.Clip(x, -1, 1)


@tflite.rule("RELU_0_TO_1")
def relu_to_1(op: Emitter, x: Value) -> Value:
    return op.Clip(x, 0, 1)


@tflite.rule("LEAKY_RELU")
def leaky_relu(op: Emitter, x: Value, *, alpha: float = 0.0) -> Value:
    return op.LeakyRelu(x, alpha=alpha)


@tflite.rule("PRELU")
def prelu(op: Emitter, x: Value, alpha: Value) -> Value:
    return op.PRelu(x, alpha)


@tflite.rule("HARD_SWISH")
def hard_swish(op: Emitter, x: Value) -> Value:
    return op.HardSwish(x)


@tflite.rule("GELU")
def gelu(op: Emitter, x: Value, *, approximate: bool = False) -> Value:
    return op.Gelu(x, approximate="tanh" if approximate else "none")


@tflite.rule("SOFTMAX")
def softmax(op: Emitter, x: Value, *, beta: float = 0.0) -> Value:
    return op.Softmax(x if beta == 1 else x * beta, axis=-1)


@tflite.rule("L2_NORMALIZATION")
def l2_normalize(op: Emitter, x: Value) -> Value:
    return x / op.Max(op.ReduceL2(x, [-1]), _LEAST_NORM)


@tflite.rule("LOCAL_RESPONSE_NORMALIZATION")
def local_response(op: Emitter, x: Value, *, radius: int, bias: float, alpha: float, beta: float) -> Value:
    return tf_op(op, "LRN", x, depth_radius=radius, bias=bias, alpha=alpha, beta=beta)
