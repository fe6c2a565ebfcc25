"""Dense layers, and those that do nothing at inference."""

from typing import Any

from graphferry.exporter.keras.activations import activate
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.lowering import Emitter, Value

keras.only_in_training(
    "AlphaDropout Dropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D SpatialDropout3D"
)


@keras.layer("Identity", passes_mask=True)
def identity(op: Emitter, x: Value) -> Value:
    return x


@keras.layer("Dense", weights="kernel bias:use_bias", passes_mask=True, ignores="units")
def dense(op: Emitter, x: Value, *, kernel: Value, bias: Value | None, activation: Any = None) -> Value:
    y = op.MatMul(op.cast(x, kernel.dtype), kernel)
    return activate(op, y if bias is None else y + bias, activation)
