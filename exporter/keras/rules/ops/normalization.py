"""Norms, and normalization as functions."""

import math
from typing import Any

from graphferry.exporter.composites.math import linalg
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import movement
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.keras import precision
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.functions import Axes, alike, function, listed, tensor, wrappers
from graphferry.exporter.keras.promotion import as_float
from graphferry.exporter.lowering import Emitter, Unsupported, Value

_EPSILON = 1e-7  # Keras's default

wrappers({"tf.nn.local_response_normalization": "LRN input; depth_radius bias alpha beta"})


def _over(op: Emitter, axis: Axes | None) -> Over:
    return Over(op, None if axis is None else listed(axis), keepdims=True)


def _matrix_norm(op: Emitter, x: Value, order: Any, rows: int, columns: int) -> Value:
    if order in (1, -1, math.inf, -math.inf):
        summed, compared = (rows, columns) if order in (1, -1) else (columns, rows)
        sums = _over(op, summed).sum(op.Abs(x))
        return _over(op, compared).max(sums) if order > 0 else _over(op, compared).min(sums)
    if order not in (2, -2, "nuc"):
        raise Unsupported(f"has ord={order!r:.60} for a matrix")
    values = linalg.singular_values(op, movement.to_the_end(op, x, rows, columns))
    y = {2: Over.max, -2: Over.min, "nuc": Over.sum}[order](Over(op, [-1]), values)
    return op.Unsqueeze(y, [rows, columns])


@function("tf.norm")
def norm(
    op: Emitter, x: Value, ord: Any = None, axis: Axes | None = None, keepdims: bool | None = False
) -> Value:
    """No axis means that of the flattened tensor."""
    x = as_float(op, x)
    axes = list(range(x.rank)) if axis is None else [x.axis(each) for each in listed(axis)]
    if ord in (None, "euclidean", "fro"):
        return Over(op, axes, bool(keepdims)).norm(x)
    if axis is None or len(axes) == 1:
        return Over(op, axes, bool(keepdims)).norm(x, ord)
    y = _matrix_norm(op, x, ord, *axes)
    return y if keepdims else op.Squeeze(y, axes)


@function("ops.Norm")
def keras_norm(
    op: Emitter, x: Value, *, ord: Any = None, axis: Axes | None = None, keepdims: bool = False
) -> Value:
    return norm(op, x, ord, list(range(x.rank)) if axis is None else axis, keepdims)


@function("ops.Normalize")
def normalize(
    op: Emitter, x: Value, *, axis: Axes | None = -1, order: int = 2, epsilon: float | None = None
) -> Value:
    x = as_float(op, x)
    if keras_version(op) < (3, 1):
        raise Unsupported("had its axis and its order swapped in Keras 3.0", "Save it with a later Keras")
    size = keras_norm(op, x, ord=None if order == 2 else order, axis=axis, keepdims=True)
    return x / op.Max(size, _EPSILON if epsilon is None else epsilon)


@function("tf.linalg.normalize")
def normalized_and_norm(op: Emitter, x: Value, ord: Any = None, axis: Axes | None = None) -> list[Value]:
    size = norm(op, x, ord, axis, keepdims=True)
    return [x / size, size]


@function("tf.math.l2_normalize")
def l2_normalize(op: Emitter, x: Value, axis: Axes | None = None, epsilon: float = 1e-12) -> Value:
    return x / op.Sqrt(op.Max(_over(op, axis).sum(x * x), epsilon))


@function("tf.clip_by_norm")
def clip_by_norm(op: Emitter, x: Value, clip_norm: Any, axes: Axes | None = None) -> Value:
    x, limit = alike(op, x, clip_norm)
    return x * limit / op.Max(_over(op, axes).norm(x), limit)


@function("tf.nn.batch_normalization")
def tf_batch_norm(
    op: Emitter, x: Value, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: float
) -> Value:
    x, centre, spread, shift, gain = alike(
        op, x, mean, variance, 0 if offset is None else offset, 1 if scale is None else scale
    )
    factor = gain / op.Sqrt(spread + variance_epsilon)
    return x * factor + (shift - centre * factor)


@function("ops.BatchNorm")
def batch_norm(
    op: Emitter,
    x: Value,
    mean: Any,
    variance: Any,
    offset: Any = None,
    scale: Any = None,
    *,
    axis: int,
    epsilon: float = 1e-3,
) -> Value:
    mean, variance, offset, scale = (
        None if vector is None else along(op, tensor(op, vector, x.dtype), x.axis(axis), x.rank)
        for vector in (mean, variance, offset, scale)
    )
    return tf_batch_norm(op, x, mean, variance, offset, scale, epsilon)


@function("ops.RMSNorm")
def rms_norm(
    op: Emitter, x: Value, scale: Any = None, *, axis: Axes = -1, epsilon: float | None = None
) -> Value:
    wide = op.cast(x, precision.widened(x.dtype))
    y = wide / op.Sqrt(_over(op, axis).mean(wide * wide) + (_EPSILON if epsilon is None else epsilon))
    return op.cast(y if scale is None else y * tensor(op, scale, y.dtype), x.dtype)


@function("ops.LayerNorm")
def layer_norm(
    op: Emitter,
    x: Value,
    gamma: Any = None,
    beta: Any = None,
    *,
    axis: Axes = -1,
    epsilon: float | None = None,
    rms_scaling: bool = False,
) -> Value:
    """With `rms_scaling` it divides by the deviation all the same, but does not centre."""
    wide, axes = op.cast(x, precision.widened(x.dtype)), [x.axis(each) for each in listed(axis)]

    def spread(given: Any) -> Value:
        weight = tensor(op, given, wide.dtype)
        sizes = (op.size(x, i) if i in axes else 1 for i in range(x.rank))
        return weight if weight.rank in (0, x.rank) else op.reshape(weight, *sizes)

    over = _over(op, axes)
    deviation = op.Sqrt(over.variance(wide) + (_EPSILON if epsilon is None else epsilon))
    y = (wide if rms_scaling else wide - over.mean(wide)) / deviation
    y = y if gamma is None else y * spread(gamma)
    return op.cast(y if beta is None or rms_scaling else y + spread(beta), x.dtype)
