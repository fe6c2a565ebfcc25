"""The reader gives these operators the scale and the zero point of the quantized tensor."""

from __future__ import annotations

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tflite import levels as arithmetic
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import Array


@tflite.rule("QUANTIZE")
def quantize(op: Emitter, x: Value, *, scale: Array, zero_point: Array, axis: int, levels: str) -> Value:
    return arithmetic.quantize(op, x, scale, zero_point, axis, levels)


@tflite.rule("DEQUANTIZE", ignores="levels")
def dequantize(
    op: Emitter, x: Value, *, scale: Array, zero_point: Array, axis: int, at_loading: bool
) -> Value:
    """`at_loading` is for a weight that no integer kernel will take."""
    return (arithmetic.scaled if at_loading else arithmetic.dequantize)(op, x, scale, zero_point, axis)


@tflite.rule("ROUND_TO_LEVELS")
def round_to_levels(
    op: Emitter, x: Value, *, scale: Array, zero_point: Array, axis: int, levels: str
) -> Value:
    """The reader's own operator, for a quantized result."""
    return arithmetic.rounded(op, x, scale, zero_point, axis, levels)
