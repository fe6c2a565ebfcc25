"""Scaling and standardizing numbers."""

from collections.abc import Sequence
from typing import Any

from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.masks import mask_of, with_mask
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import DType

_LEAST_DEVIATION = 1e-7


def _tensor(op: Emitter, numbers: Any, dtype: DType) -> Value:
    return op.cast(numbers, dtype) if isinstance(numbers, Value) else op.constant(numbers, dtype)


def _fits_only_channels_first(scale: Value, x: Value) -> bool:
    """Keras 3 goes by its global image format, which the file does not record."""
    if scale.rank != 1 or x.rank < 3:
        return False
    return scale.shape[0] == x.shape[-3] and scale.shape[0] != x.shape[-1]


@keras.layer("Rescaling")
def rescaling(op: Emitter, x: Value, *, scale: Any, dtype: DType, offset: Any = 0.0) -> Value:
    factor = _tensor(op, scale, dtype)
    if keras_version(op) >= (3, 0) and _fits_only_channels_first(factor, x):
        factor = op.Unsqueeze(factor, [1, 2])
    y = op.cast(x, dtype) * factor
    shift = _tensor(op, offset, dtype)
    if shift.shape != () or shift.constant != 0:
        y = y + shift
    return with_mask(y, mask_of(x) if keras_version(op) >= (3, 0) else None)


def _adapted(config: Config) -> str:
    return "adapt_mean adapt_variance count" if config.get("mean") is None else ""


@keras.layer("Normalization", state=_adapted)
def normalization(
    op: Emitter,
    x: Value,
    *,
    mean: Any = None,
    variance: Any = None,
    adapt_mean: Value | None,
    adapt_variance: Value | None,
    dtype: DType,
    axis: int | Sequence[int] | None = -1,
    invert: bool = False,
) -> Value:
    if x.rank == 1 and keras_version(op) < (2, 6):
        x = op.Unsqueeze(x, [1])
    kept = {x.axis(each) for each in ([axis] if isinstance(axis, int) else axis or [])}

    def spread(numbers: Any) -> Value:
        values = _tensor(op, numbers, dtype)
        if not kept or values.type.element_count == 1:
            return op.scalar(values)
        sizes = op.ints(*(op.size(x, i) for i in sorted(kept)))
        if values.type.element_count != op.ReduceProd(sizes, keepdims=0).constant:
            values = op.Expand(values, sizes)
        return op.reshape(values, *(op.size(x, i) if i in kept else 1 for i in range(min(kept), x.rank)))

    centre, variances = map(spread, (adapt_mean, adapt_variance) if mean is None else (mean, variance))
    x, deviation = op.cast(x, dtype), op.Max(op.Sqrt(variances), _LEAST_DEVIATION)
    y = centre + x * deviation if invert else (x - centre) / deviation
    return with_mask(y, mask_of(x) if keras_version(op) >= (3, 0) else None)
