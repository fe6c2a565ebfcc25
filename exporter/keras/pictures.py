"""How the preprocessing layers for pictures take their input."""

from typing import Any

from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType


def pictures(op: Emitter, x: Any) -> Value:
    if not isinstance(x, Value):
        raise Unsupported("is given a dict, and only pictures are handled", "Call it on the pictures alone")
    return x


def cast_pictures(op: Emitter, x: Any, *, dtype: DType) -> Value:
    """Before Keras 2.8, integers stayed as they were."""
    return op.cast(pictures(op, x), dtype) if keras_version(op) >= (2, 8) else pictures(op, x)
