"""The two layers of its own that Keras 3's FeatureSpace puts into a model."""

from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.promotion import promoted
from graphferry.exporter.lowering import Emitter, Value


@keras.layer("TFDIdentity")
def feature(op: Emitter, x: Value) -> Value:
    return x


@keras.layer("TFDConcat")
def concatenate_features(op: Emitter, features: list[Value], *, axis: int) -> Value:
    return op.Concat(*promoted(op, *features), axis=axis)
