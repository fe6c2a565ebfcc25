"""Shifts, and the bit patterns of numbers. Opset 21 shifts unsigned integers only, and has no bit cast."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import DType, is_float


def width(dtype: DType) -> int:
    return dtype.itemsize * 8


def _left(op: Emitter, x: Value, count: object) -> Value:
    return op.BitShift(x, count, direction="LEFT")


def _right(op: Emitter, x: Value, count: object) -> Value:
    return op.BitShift(x, count, direction="RIGHT")


def _shift(op: Emitter, x: Value, count: Value, direction: str) -> Value:
    unsigned = f"uint{width(x.dtype)}"
    return op.cast(op.BitShift(op.cast(x, unsigned), op.cast(count, unsigned), direction=direction), x.dtype)


def shift_left(op: Emitter, x: Value, count: Value) -> Value:
    """`count` lies from 0 to one less than the width, here and in `shift_right`."""
    return _shift(op, x, count, "LEFT")


def shift_right(op: Emitter, x: Value, count: Value, *, arithmetic: bool = True) -> Value:
    if x.dtype.kind == "u" or not arithmetic:
        return _shift(op, x, count, "RIGHT")
    sign = -op.cast(x < 0, x.dtype)
    return op.BitwiseXor(_shift(op, op.BitwiseXor(x, sign), count, "RIGHT"), sign)


def population_count(op: Emitter, x: Value) -> Value:
    """Count in pairs of bits, then in nibbles and bytes, whose counts one product adds up."""
    counts = pattern(op, x)
    for span, mask in ((1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F)):
        counts = op.BitwiseAnd(counts, mask) + op.BitwiseAnd(_right(op, counts, span), mask)
    return _right(op, counts * 0x0101010101010101, 56)


def _layout(dtype: DType) -> tuple[int, int]:
    """Return the number of bits in a float's fraction, and its exponent's bias."""
    facts = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return facts.nmant, facts.maxexp - 1


def _power_of_two(op: Emitter, exponent: Value) -> Value:
    return op.Pow(op.constant(2, "float64"), exponent)


def pattern(op: Emitter, x: Value) -> Value:
    """Return each number's bits as a uint64. Every NaN has those of the usual one."""
    if not is_float(x.dtype):
        return op.cast(op.cast(x, f"uint{width(x.dtype)}"), "uint64")
    (fraction, bias), wide = _layout(x.dtype), op.cast(x, "float64")
    size = op.Where(elementary.is_finite(op, wide), op.Abs(wide), 0)
    nearest = op.Clip(op.Round(op.Log(size) / math.log(2)), 1 - bias, bias)
    exponent = op.Max(nearest - op.cast(size < _power_of_two(op, nearest), "float64"), 1 - bias)
    # The leading 1, where there is one, carries into the exponent's field.
    digits = op.cast(size / _power_of_two(op, exponent) * 2.0**fraction, "uint64")
    finite = _left(op, op.cast(exponent + (bias - 1), "uint64"), fraction) + digits
    infinite = op.cast(op.IsNaN(wide), "uint64") * 2 ** (fraction - 1) + ((2 * bias + 1) << fraction)
    sign = _left(op, op.cast(elementary.has_sign_bit(op, wide), "uint64"), width(x.dtype) - 1)
    return op.Where(elementary.is_finite(op, wide), finite, infinite) + sign


def from_pattern(op: Emitter, bits: Value, dtype: DType) -> Value:
    """The inverse of `pattern`. Bits above the dtype's width are ignored."""
    if not is_float(dtype):
        return op.cast(op.cast(bits, f"uint{width(dtype)}"), dtype)
    fraction, bias = _layout(dtype)
    field = op.cast(op.BitwiseAnd(_right(op, bits, fraction), 2 * bias + 1), "float64")
    digits = op.cast(op.BitwiseAnd(bits, 2**fraction - 1), "float64") / 2.0**fraction
    size = (digits + op.Min(field, 1)) * _power_of_two(op, op.Max(field, 1) - bias)
    size = op.Where(field > 2 * bias, op.Where(digits > 0, op.constant(math.nan, "float64"), math.inf), size)
    is_negative = op.BitwiseAnd(_right(op, bits, width(dtype) - 1), 1) > 0
    return op.cast(elementary.negated_where(op, is_negative, size), dtype)


def with_digits_of(op: Emitter, x: Value, dtype: DType) -> Value:
    """Clear the last bits of a float, which a float of `dtype` has no room for."""
    spare = _layout(x.dtype)[0] - _layout(dtype)[0] if is_float(x.dtype) and is_float(dtype) else 0
    return from_pattern(op, _left(op, _right(op, pattern(op, x), spare), spare), x.dtype) if spare > 0 else x


def reinterpret(op: Emitter, x: Value, dtype: DType) -> Value:
    """Read the same little-endian bytes as `dtype`. A narrower one adds a last axis; a wider drops it."""
    if x.dtype == dtype:
        return x
    bits, before, after = pattern(op, x), width(x.dtype), width(dtype)
    if after < before:
        bits = _right(op, op.Unsqueeze(bits, [-1]), np.arange(0, before, after))
    elif after > before:
        bits = op.ReduceSum(_left(op, bits, np.arange(0, after, before)), [-1], keepdims=0)
    return from_pattern(op, bits, dtype)


def next_after(op: Emitter, x: Value, towards: Value) -> Value:
    start = op.Where(
        op.Equal(x, 0), op.cast(towards < 0, "uint64") * 2 ** (width(x.dtype) - 1), pattern(op, x)
    )
    shrinks = op.Xor(towards < x, x < 0) & ~op.Equal(x, 0)
    neighbour = from_pattern(op, op.Where(shrinks, start - 1, start + 1), x.dtype)
    return op.Where(op.IsNaN(x), x, op.Where((x < towards) | (x > towards), neighbour, towards))


def with_precision(op: Emitter, x: Value, exponent_bits: int, fraction_bits: int) -> Value:
    """Round to the nearest number of a narrower float, with ties to even and without subnormal numbers."""
    (fraction, bias), rounded = _layout(x.dtype), x
    if (spare := fraction - fraction_bits) > 0:
        bits = pattern(op, x)
        half = op.BitwiseAnd(_right(op, bits, spare), 1) + (2 ** (spare - 1) - 1)
        rounded = from_pattern(op, _left(op, _right(op, bits + half, spare), spare), x.dtype)
    if (new_bias := 2 ** (exponent_bits - 1) - 1) < bias:
        size = op.cast(op.Abs(rounded), "float64")
        rounded = op.Where(size < 2.0 ** (1 - new_bias), rounded * 0, rounded)
        rounded = op.Where(size >= 2.0 ** (new_bias + 1), rounded * math.inf, rounded)
    return op.Where(op.IsNaN(x), x, rounded)
