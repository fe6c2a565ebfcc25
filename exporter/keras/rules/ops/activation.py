"""Activations as functions. Unlike those in a layer's config, they have parameters."""

from collections.abc import Callable

from graphferry.exporter.composites.tensor import movement
from graphferry.exporter.keras.activations import activate, glu, sparsemax
from graphferry.exporter.keras.functions import Axes, function
from graphferry.exporter.keras.promotion import as_float
from graphferry.exporter.lowering import Emitter, Value

_BY_NAME = {
    "ops.HardSigmoid": "hard_sigmoid",
    "ops.HardSilu": "hard_silu",
    "ops.HardTanh": "hard_tanh",
    "ops.Relu tf.nn.relu": "relu",
    "ops.Relu6 tf.nn.relu6": "relu6",
    "ops.Selu tf.nn.selu": "selu",
    "ops.Softplus tf.math.softplus": "softplus",
    "ops.Softsign tf.nn.softsign": "softsign",
    "ops.SparsePlus": "sparse_plus",
    "ops.SparseSigmoid": "sparse_sigmoid",
    "ops.TanhShrink": "tanh_shrink",
}


def _named(name: str) -> Callable[[Emitter, Value], Value]:
    return lambda op, x: activate(op, x if name.startswith("relu") else as_float(op, x), name)


for _types, _name in _BY_NAME.items():
    function(_types)(_named(_name))

function("ops.Glu")(glu)
function("ops.Sparsemax")(sparsemax)


@function("ops.LogSigmoid tf.math.log_sigmoid")
def log_sigmoid(op: Emitter, x: Value) -> Value:
    return -op.Softplus(-x)


@function("ops.Silu tf.nn.silu")
def silu(op: Emitter, x: Value, beta: float = 1) -> Value:
    return x * op.Sigmoid(x if beta == 1 else x * beta)


@function("ops.LeakyRelu", alpha="negative_slope")
@function("tf.nn.leaky_relu")
def leaky_relu(op: Emitter, x: Value, alpha: float = 0.2) -> Value:
    return op.LeakyRelu(as_float(op, x), alpha=float(alpha))


@function("ops.Elu tf.nn.elu")
def elu(op: Emitter, x: Value, alpha: float = 1) -> Value:
    return op.Elu(x, alpha=float(alpha))


@function("tf.nn.crelu")
def concatenated_relu(op: Emitter, x: Value, axis: int = -1) -> Value:
    return op.Relu(op.Concat(x, -x, axis=axis))


@function("ops.Celu")
def celu(op: Emitter, x: Value, *, alpha: float = 1) -> Value:
    return op.Relu(x) + alpha * (op.Exp(op.Min(x, 0) / alpha) - 1)


@function("tf.nn.gelu")
def gelu(op: Emitter, x: Value, approximate: bool = False) -> Value:
    return op.Gelu(x, approximate="tanh" if approximate else "none")


function("ops.Gelu")(lambda op, x, *, approximate=True: gelu(op, x, approximate))


@function("ops.SoftShrink")
def soft_shrink(op: Emitter, x: Value, *, threshold: float = 0.5) -> Value:
    x = as_float(op, x)
    return op.Where(x > threshold, x - threshold, op.Where(x < -threshold, x + threshold, 0))


@function("ops.HardShrink")
def hard_shrink(op: Emitter, x: Value, *, threshold: float = 0.5) -> Value:
    x = as_float(op, x)
    return op.Where(op.Abs(x) > threshold, x, 0)


@function("ops.Squareplus")
def squareplus(op: Emitter, x: Value, *, b: float = 4) -> Value:
    x = as_float(op, x)
    return (x + op.Sqrt(x * x + b)) / 2


@function("ops.Threshold")
def thresholded(
    op: Emitter,
    x: Value,
    *,
    threshold: float | None = None,
    default_value: float | None = None,
    threshold_value: float = 0,
    value: float = 0,
) -> Value:
    """The second pair of names is that of Keras before 3.11."""
    return (
        op.Where(x > threshold_value, x, value)
        if threshold is None
        else op.Where(x > threshold, x, default_value)
    )


def _softmax(op_type: str, tf_name: str) -> None:
    @function(tf_name)
    def along_an_axis(op: Emitter, x: Value, axis: int | None = None) -> Value:
        return op.apply(op_type, as_float(op, x), axis=-1 if axis is None else axis)

    @function(f"ops.{op_type}")
    def along_any_axes(op: Emitter, x: Value, *, axis: Axes | None = -1) -> Value:
        if isinstance(axis, int):
            return along_an_axis(op, x, axis)
        axes = range(x.rank) if axis is None else axis
        last = movement.to_the_end(op, x, *axes)
        y = along_an_axis(op, op.Flatten(last, axis=x.rank - len(axes)))
        return movement.from_the_end(op, op.reshape(y, op.Shape(last)), *axes)


_softmax("Softmax", "tf.nn.softmax")
_softmax("LogSoftmax", "tf.nn.log_softmax")
