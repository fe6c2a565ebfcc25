"""Activations."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tflite.dialect import tflite


@tflite.rule("SOFTMAX")
def softmax(op: Emitter, x: Value, *, beta: float = 0.0) -> Value:
    return op.Softmax(x if beta == 1 else x * beta, axis=-1)
