"""The activations that a layer's config can hold: a name, a function with its module, or a layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.keras.dialect import TWO_WAYS_OUT, Layer, keras, keras_version
from graphferry.exporter.keras.masks import with_mask
from graphferry.exporter.keras.serialized import Config, settings_of, type_of
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import is_float

Activation = Callable[[Emitter, Value], Value]


def sparsemax(op: Emitter, x: Value, axis: int = -1) -> Value:
    """Before 3.16, Keras added up the running sums of the largest values, and not the values."""
    size = op.ints(op.size(x, axis))
    ordered, _ = op.several("TopK", 2, x, size, axis=axis)
    sums = op.CumSum(ordered, axis)
    ranks = op.CumSum(op.Expand(op.constant(1, x.dtype), op.Shape(x)), axis)
    support = ordered - (sums - 1) / ranks > 0
    total = op.ReduceSum(op.Where(support, sums if keras_version(op) < (3, 16) else ordered, 0), [axis])
    return op.Relu(x - (total - 1) / op.ReduceSum(op.cast(support, x.dtype), [axis]))


def glu(op: Emitter, x: Value, axis: int = -1) -> Value:
    values, gates = split_evenly(op, x, x.axis(axis), 2)
    return values * op.Sigmoid(gates)


_IN_BOTH: dict[str, Activation] = {
    "elu": lambda op, x: op.Elu(x),
    "exponential": lambda op, x: op.Exp(x),
    "gelu": lambda op, x: op.Gelu(x),
    "leaky_relu": lambda op, x: op.LeakyRelu(x, alpha=0.2),
    "linear": lambda op, x: x,
    "log_softmax": lambda op, x: op.LogSoftmax(x, axis=-1),
    "mish": lambda op, x: x * op.Tanh(op.Softplus(x)),
    "relu": lambda op, x: op.Relu(x),
    "relu6": lambda op, x: op.Clip(x, 0, 6),
    "selu": lambda op, x: op.Selu(x),
    "sigmoid": lambda op, x: op.Sigmoid(x),
    "silu": lambda op, x: x * op.Sigmoid(x),
    "softmax": lambda op, x: op.Softmax(x, axis=-1),
    "softplus": lambda op, x: op.Softplus(x),
    "softsign": lambda op, x: op.Softsign(x),
    "tanh": lambda op, x: op.Tanh(x),
}
# A name that only Keras 3 has is, in a file of Keras 2, a function of the user's own.
_IN_KERAS_2: dict[str, Activation] = _IN_BOTH | {
    "hard_sigmoid": lambda op, x: op.HardSigmoid(x, alpha=0.2, beta=0.5),
}
_IN_KERAS_3: dict[str, Activation] = _IN_BOTH | {
    "celu": lambda op, x: op.Elu(x),
    "glu": glu,
    "hard_shrink": lambda op, x: op.Where(op.Abs(x) > 0.5, x, 0),
    "hard_sigmoid": lambda op, x: op.HardSigmoid(x, alpha=1 / 6, beta=0.5),
    "hard_silu": lambda op, x: op.HardSwish(x),
    "hard_tanh": lambda op, x: op.Clip(x, -1, 1),
    "log_sigmoid": lambda op, x: -op.Softplus(-x),
    "soft_shrink": lambda op, x: x - op.Clip(x, -0.5, 0.5),
    "sparse_plus": lambda op, x: op.Where(x < 1, op.Relu(x + 1) * (x + 1) * 0.25, x),
    "sparse_sigmoid": lambda op, x: op.HardSigmoid(x, alpha=0.5, beta=0.5),
    "sparsemax": sparsemax,
    "squareplus": lambda op, x: (x + op.Sqrt(x * x + 4)) * 0.5,
    "tanh_shrink": lambda op, x: x - op.Tanh(x),
}
_ALIASES = {
    "hard_swish": "hard_silu",
    "log_softmax_v2": "log_softmax",
    "softmax_v2": "softmax",
    "swish": "silu",
}
_KEEP_INTEGERS = ("linear", "relu", "relu6")


def activation_layer(config: Config) -> dict[str, Config]:
    """The `children` of a layer whose activation may be a layer with weights, as a PReLU is."""
    activation: Any = config.get("activation")
    return {"activation": activation} if _is_layer(activation) else {}


def _is_layer(activation: Any) -> bool:
    return (
        isinstance(activation, Mapping)
        and isinstance(activation.get("config"), Mapping)
        and activation.get("class_name") != "__lambda__"
    )


def activate(op: Emitter, x: Value, activation: Any, children: Mapping[str, Layer] | None = None) -> Value:
    """Apply an activation as a config has it. `children` are those of `activation_layer`."""
    if activation is None:
        return x
    if _is_layer(activation):
        layer = (children or {}).get("activation") or Layer(type_of(activation), settings_of(activation), {})
        return with_mask(layer(op, with_mask(x, None)), None)
    if isinstance(activation, str):
        return _named(op, x, activation)
    name, module = activation.get("config"), activation.get("module") or ""
    if not isinstance(name, str):
        raise Unsupported("has a lambda as its activation, whose Python code is never run", TWO_WAYS_OUT)
    # These two libraries have functions of their own, whose defaults are not all the activations'.
    if module.startswith(("keras.ops", "keras.src.ops")):
        return op.Gelu(x, approximate="tanh") if name == "gelu" else _named(op, x, name, _op_type(name))
    if module.startswith("tensorflow.python.ops.") or name.endswith("softmax_v2"):
        return _named(op, x, name, f"tf.math.{name}")
    return _named(op, x, name) if module.startswith("keras.") else _custom(op, x, name)


def _op_type(function: str) -> str:
    return f"ops.{function.title().replace('_', '')}"


def _named(op: Emitter, x: Value, name: str, op_type: str = "") -> Value:
    """Apply Keras's activation of this name, or else the rule for `op_type`."""
    known = _IN_KERAS_2 if keras_version(op)[0] == 2 else _IN_KERAS_3
    if function := known.get(_ALIASES.get(name, name)):
        return function(op, x if is_float(x.dtype) or name in _KEEP_INTEGERS else op.cast(x, "float32"))
    if keras.rule_named(op_type):
        return with_mask(Layer(op_type, {}, {})(op, x), None)
    return _custom(op, x, name)


def _custom(op: Emitter, x: Value, name: str) -> Value:
    op_type = name if ">" in name else f"Custom>{name}"
    if (rule := keras.rule_named(op_type)) is None:
        raise Unsupported(f"has the activation {name!r:.80}, whose code is not in the file", TWO_WAYS_OUT)
    return with_mask(Layer(op_type, {"dtype": x.dtype.name} if rule.traits else {}, {})(op, x), None)
