"""The activations that a layer's config can name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphferry.exporter.keras.dialect import TWO_WAYS_OUT
from graphferry.exporter.lowering import Emitter, Unsupported, Value

_BY_NAME: dict[str, Callable[[Emitter, Value], Value]] = {
    "linear": lambda op, x: x,
    "relu": lambda op, x: op.Relu(x),
    "sigmoid": lambda op, x: op.Sigmoid(x),
    "softmax": lambda op, x: op.Softmax(x, axis=-1),
    "tanh": lambda op, x: op.Tanh(x),
}


def activate(op: Emitter, x: Value, activation: Any) -> Value:
    if activation is None:
        return x
    if not isinstance(activation, str) or activation not in _BY_NAME:
        raise Unsupported(f"has the activation {activation!r:.80}, which is not Keras's own", TWO_WAYS_OUT)
    return _BY_NAME[activation](op, x)
