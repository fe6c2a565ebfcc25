"""Losses. Each is the mean over all its elements, a scalar."""

from __future__ import annotations

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.nn.layer import loss
from graphferry.ir.types import Shape, is_float
from graphferry.ir.variable import Variable


def _require_shape(target: Variable, shape: Shape | None) -> Variable:
    """Broadcasting would let (n, 1) meet (n,), and train on nonsense in silence."""
    if shape is not None and not target.type.admits(shape):
        raise GraphferryError(f"the target {target.name!r} is {target.type}, where {list(shape)} is expected")
    return target


def _mean(x: Variable) -> Variable:
    return ops.reduce_mean(x, keepdims=0)


@loss
def cross_entropy(
    logits: Variable, label: Variable, *, ignore_index: int | None = None, name: str | None = None
) -> Variable:
    """Classes lie along the last axis. `label` holds class numbers, or probabilities of the logits' shape.

    The mean leaves out the labels that equal `ignore_index`, and is 0 if all do.
    """
    logs = ops.log_softmax(logits, axis=-1)
    if is_float(label.dtype):
        if ignore_index is not None:
            raise GraphferryError(f"ignore_index needs class numbers, but {label.name!r} is {label.type}")
        return -_mean(ops.reduce_sum(_require_shape(label, logits.shape) * logs, [-1]))
    column = (
        label if label.rank == logits.rank else _require_shape(label, (logits.shape or ())[:-1])[..., None]
    )
    column = ops.cast(_require_shape(column, (*(logits.shape or ())[:-1], 1)), to="int64")
    if ignore_index is None:
        return -_mean(_picked(logs, column))
    is_ignored = column == ignore_index
    picked = ops.where(is_ignored, 0, _picked(logs, ops.where(is_ignored, 0, column)))
    count = ops.reduce_sum(ops.cast(~is_ignored, to="int64"), keepdims=0)
    # In float32 at least: a float16 sum would overflow where the mean does not.
    wide = np.promote_types(logs.dtype, "float32")
    mean = ops.reduce_sum(ops.cast(-picked, to=wide), keepdims=0) / ops.cast(ops.max(count, 1), to=wide)
    return ops.cast(mean, to=logs.dtype)


def _picked(logs: Variable, column: Variable) -> Variable:
    """A negative label would count from the end. Out of range, it fails when the program runs."""
    return ops.gather_elements(logs, ops.where(column < 0, 2**62, column), axis=-1)


@loss
def binary_cross_entropy(logits: Variable, target: Variable, *, name: str | None = None) -> Variable:
    """`logits` come before the sigmoid; `target` holds probabilities."""
    shift = ops.max(logits, 0)  # keeps both exponentials from overflowing, and cancels out of the gradient
    shift.stop_gradient = True
    softplus = shift + ops.log(ops.exp(-shift) + ops.exp(logits - shift))
    return _mean(softplus - logits * _require_shape(target, logits.shape))


@loss
def mse_loss(prediction: Variable, target: Variable, *, name: str | None = None) -> Variable:
    error = prediction - _require_shape(target, prediction.shape)
    return _mean(error * error)


@loss
def l1_loss(prediction: Variable, target: Variable, *, name: str | None = None) -> Variable:
    return _mean(ops.abs(prediction - _require_shape(target, prediction.shape)))


@loss
def huber_loss(
    prediction: Variable, target: Variable, *, delta: float = 1.0, name: str | None = None
) -> Variable:
    """Half the squared error up to `delta`, and linear beyond."""
    error = ops.abs(prediction - _require_shape(target, prediction.shape))
    near = ops.clip(error, None, delta)
    return _mean(near * (error - 0.5 * near))
