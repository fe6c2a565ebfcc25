"""Casts, and rounding to the levels of a quantized range."""

import numpy as np

from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tflite.borrowing import tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import DType, as_dtype, is_float


def _saturated(op: Emitter, x: Value, dtype: DType) -> Value:
    """A float beyond the integers' range becomes the nearest of them, and NaN the highest."""
    x, limits = op.cast(x, "float32") if x.dtype.itemsize < 4 else x, np.iinfo(dtype)
    inside = op.cast(op.Max(x, float(limits.min)), dtype)
    return op.Where(x < float(limits.max), inside, op.constant(limits.max, dtype))


@tflite.rule("CAST", ignores="in_data_type out_data_type")
def cast(op: Emitter, x: Value | Complex, *, output_dtypes: list[str]) -> Value | Complex:
    dtype, real = as_dtype(output_dtypes[0]), x if isinstance(x, Value) else x.real
    if dtype.kind in "iu" and is_float(real.dtype):
        return _saturated(op, real, dtype)
    return tf_op(op, "Cast", x if dtype.kind == "c" else real, DstT=output_dtypes[0])


@tflite.rule("BITCAST")
def bitcast(op: Emitter, x: Value | Complex, *, output_dtypes: list[str]) -> Value | Complex:
    return tf_op(op, "Bitcast", x, type=output_dtypes[0])


@tflite.rule("FAKE_QUANT", low="min", high="max")
def fake_quantize(
    op: Emitter, x: Value, *, low: float, high: float, num_bits: int, narrow_range: bool
) -> Value:
    levels = {"num_bits": num_bits, "narrow_range": narrow_range}
    return tf_op(op, "FakeQuantWithMinMaxArgs", x, min=low, max=high, **levels)
