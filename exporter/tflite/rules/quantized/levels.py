"""The reader gives these operators the scale and the zero point of the quantized tensor."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite import levels as arithmetic
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import Array, is_float


@tflite.rule("QUANTIZE")
def quantize(op: Emitter, x: Value, *, scale: Array, zero_point: Array, axis: int, levels: str) -> Value:
    return arithmetic.quantize(op, x, scale, zero_point, axis, levels)


@tflite.rule("DEQUANTIZE", ignores="levels")
def dequantize(
    op: Emitter,
    x: Value,
    *,
    scale: Array | None = None,
    zero_point: Array | None = None,
    axis: int = 0,
    at_loading: bool = False,
) -> Value:
    """`at_loading` is for a weight that no integer kernel will take."""
    if scale is not None and zero_point is not None:
        return (arithmetic.scaled if at_loading else arithmetic.dequantize)(op, x, scale, zero_point, axis)
    if not is_float(x.dtype):
        raise Unsupported("takes integers that have no scale")
    return op.cast(x, "float32")


@tflite.rule("ROUND_TO_LEVELS")
def round_to_levels(
    op: Emitter, x: Value, *, scale: Array, zero_point: Array, axis: int, levels: str
) -> Value:
    """The reader's own operator, for a quantized result."""
    return arithmetic.rounded(op, x, scale, zero_point, axis, levels)
