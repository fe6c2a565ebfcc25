"""The layers that only `keras.applications` has.

An .h5 file does not say whose class a layer is. So each rule demands its settings, even those that it does
not read: a user's own layer of the same name is unlikely to have just these.
"""

from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.masks import with_mask
from graphferry.exporter.lowering import Emitter, Unsupported, Value


@keras.layer("LayerScale", weights="gamma")
def layer_scale(op: Emitter, x: Value, *, gamma: Value, init_values: float, projection_dim: int) -> Value:
    return x * gamma


@keras.layer("StochasticDepth")
def stochastic_depth(op: Emitter, x: Value, training: bool | None = None, *, drop_path_rate: float) -> Value:
    if training and drop_path_rate:
        raise Unsupported("is called with training=True, so it is random", "Call it without that")
    return with_mask(x, None)


@keras.layer("CustomScaleLayer Custom>CustomScaleLayer")
def scaled_residual(op: Emitter, parts: list[Value], *, scale: float) -> Value:
    shortcut, residual = parts
    return shortcut + residual * scale
