"""Activations and losses, and the gradients of activations, which saliency models hold."""

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.elementwise import binary, same_as, unary

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805

same_as("Elu LogSoftmax Relu Selu Softmax Softplus Softsign")
unary("Relu6", lambda op, x: op.Clip(x, 0, 6))
unary("L2Loss", lambda op, x: Over(op).sum(x * x * 0.5))


@tf.rule("LeakyRelu")
def leaky_relu(op: Emitter, x: Value, *, alpha: float) -> Value:
    return op.LeakyRelu(x, alpha=float(x.dtype.type(alpha)))  # A 16-bit float rounds it first.


@tf.rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(op: Emitter, logits: Value, labels: Value) -> tuple[Value, Value]:
    logits = op.Expand(logits, op.Shape(labels))
    return Over(op, [-1]).sum(labels * -op.LogSoftmax(logits)), op.Softmax(logits) - labels


@tf.rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(op: Emitter, logits: Value, labels: Value) -> tuple[Value, Value]:
    labels = op.Unsqueeze(op.cast(labels, "int64"), [-1])
    one_hot = op.cast(op.Equal(labels, op.Range(0, op.size(logits, -1), 1)), logits.dtype)
    return -op.Squeeze(op.GatherElements(op.LogSoftmax(logits), labels, axis=-1), [-1]), op.Softmax(
        logits
    ) - one_hot


# Of the incoming gradient and the activation's input.
binary("ReluGrad", lambda op, dy, x: dy * op.cast(x > 0, dy.dtype))
binary("Relu6Grad", lambda op, dy, x: dy * op.cast((x > 0) & (x < 6), dy.dtype))
binary("SoftplusGrad", lambda op, dy, x: dy / (op.Exp(-x) + 1))
binary("SoftsignGrad", lambda op, dy, x: dy / ((op.Abs(x) + 1) * (op.Abs(x) + 1)))
# Of the incoming gradient and the function's result.
binary("EluGrad", lambda op, dy, y: op.Where(y < 0, y + 1, 1) * dy)
binary("SeluGrad", lambda op, dy, y: op.Where(y < 0, y + _SELU_SCALE * _SELU_ALPHA, _SELU_SCALE) * dy)
binary("SigmoidGrad", lambda op, y, dy: dy * y * (1 - y))
binary("TanhGrad", lambda op, y, dy: dy * (1 - y * y))
binary("SqrtGrad", lambda op, y, dy: op.Where(op.Equal(dy, 0), 0, dy * 0.5 / y))
binary("RsqrtGrad", lambda op, y, dy: op.Where(op.Equal(dy, 0), 0, dy * y * (y * y) * -0.5))
binary("ReciprocalGrad InvGrad", lambda op, y, dy: op.Where(op.Equal(dy, 0), 0, -dy * y * y))


@tf.rule("LeakyReluGrad")
def leaky_relu_gradient(op: Emitter, dy: Value, x: Value, *, alpha: float) -> Value:
    return op.Where(x > 0, dy, dy * alpha)


@tf.rule("BiasAddGrad")
def bias_gradient(op: Emitter, dy: Value, *, data_format: str) -> Value:
    channels = 1 if data_format == "NCHW" else dy.rank - 1
    return Over(op, [axis for axis in range(dy.rank) if axis != channels]).sum(dy)
