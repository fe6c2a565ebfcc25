"""Activations that are layers."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.keras.activations import activate, activation_layer
from graphferry.exporter.keras.dialect import Layer, keras, keras_version
from graphferry.exporter.lowering import Emitter, Value

_MASKED_LOGIT = -1e9


@keras.layer("Activation", children=activation_layer, passes_mask=True)
def activation(op: Emitter, x: Value, *, children: Mapping[str, Layer], activation: Any = None) -> Value:
    return activate(op, x, activation, children)


@keras.layer("ELU", passes_mask=True)
def elu(op: Emitter, x: Value, *, alpha: float = 1.0) -> Value:
    return op.Elu(x, alpha=float(alpha))


@keras.layer("LeakyReLU", passes_mask=True)
def leaky_relu(op: Emitter, x: Value, *, negative_slope: float | None, alpha: float = 0.3) -> Value:
    return op.LeakyRelu(x, alpha=float(alpha if negative_slope is None else negative_slope))


@keras.layer("PReLU", weights="alpha", passes_mask=True, ignores="shared_axes")
def prelu(op: Emitter, x: Value, *, alpha: Value) -> Value:
    return op.PRelu(x, alpha)


@keras.layer("ReLU", passes_mask=True)
def relu(
    op: Emitter, x: Value, *, max_value: float | None, negative_slope: float = 0.0, threshold: float = 0.0
) -> Value:
    slope, threshold = float(negative_slope), float(threshold)
    if slope and not threshold and max_value is None:
        return op.LeakyRelu(x, alpha=slope)
    y = op.Where(x > threshold, x, 0) if threshold else x
    if max_value is not None:
        y = op.Clip(y, 0, float(max_value))
    elif not threshold:
        y = op.Relu(y)
    return y - op.Relu(threshold - x) * slope if slope else y


@keras.layer("ThresholdedReLU", passes_mask=True)
def thresholded_relu(op: Emitter, x: Value, *, theta: float = 1.0) -> Value:
    return x * op.cast(x > float(theta), x.dtype)


@keras.layer("Softmax", passes_mask=True)
def softmax(
    op: Emitter, x: Value, *, mask: Value | None, axis: int | Sequence[int] = -1, robust_masking: bool = False
) -> Value:
    """Its mask broadcasts from the last axis, unlike that of other layers."""
    if mask is None:
        return _softmax_over(op, x, axis)
    if robust_masking or keras_version(op) >= (3, 13):
        mask = mask if mask.dtype == "bool" else op.cast(mask, x.dtype) > 0.5
        y = _softmax_over(op, op.Where(mask, x, _MASKED_LOGIT), axis)
    else:
        y = _softmax_over(op, x + (1 - op.cast(mask, x.dtype)) * _MASKED_LOGIT, axis)
    return y * op.cast(mask, y.dtype) if keras_version(op) >= (3, 10) else y


def _softmax_over(op: Emitter, x: Value, axis: int | Sequence[int]) -> Value:
    axes = [axis] if isinstance(axis, int) else list(axis)
    if len(axes) == 1:
        return op.Softmax(x, axis=axes[0])
    return op.Exp(x - Over(op, axes, keepdims=True).log_sum_exp(x))
