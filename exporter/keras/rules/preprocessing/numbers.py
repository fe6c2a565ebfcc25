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


@keras.layer("Rescaling")
def rescaling(op: Emitter, x: Value, *, scale: Any, dtype: DType, offset: Any = 0.0) -> Value:
    y = op.cast(x, dtype) * _tensor(op, scale, dtype)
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
    kept = {x.axis(each) for each in ([axis] if isinstance(axis, int) else axis or [])}

    def spread(numbers: Any) -> Value:
        values = _tensor(op, numbers, dtype)
        if not kept or values.type.element_count == 1:
            return op.scalar(values)
        values = op.Expand(values, op.ints(*(op.size(x, i) for i in sorted(kept))))
        return op.reshape(values, *(op.size(x, i) if i in kept else 1 for i in range(min(kept), x.rank)))

    centre, variances = map(spread, (adapt_mean, adapt_variance) if mean is None else (mean, variance))
    x, deviation = op.cast(x, dtype), op.Max(op.Sqrt(variances), _LEAST_DEVIATION)
    y = centre + x * deviation if invert else (x - centre) / deviation
    return with_mask(y, mask_of(x) if keras_version(op) >= (3, 0) else None)
