"""Elementary functions that ONNX lacks."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphferry.exporter.composites.math import scans
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx import formulas
from graphferry.ir.types import is_float


def in_float32(op: Emitter, compute: Callable[..., Value], *inputs: Value) -> Value:
    """Return `compute(op, *inputs)`. 16-bit floats are rounded once, at the end, and not at each step."""
    dtype = inputs[0].dtype
    if not is_float(dtype) or dtype.itemsize > 2:
        return compute(op, *inputs)
    y = compute(op, *(op.cast(x, "float32") for x in inputs))
    return op.cast(y, dtype) if y.dtype == "float32" else y


def rounded(op: Emitter, x: Value) -> Value:
    """Round a float16 step of an operator, which would otherwise pass on all of float32's digits."""
    return op.Cast(x, to=x.dtype) if x.dtype == "float16" else x


def round_half_away(op: Emitter, x: Value) -> Value:
    whole = op.Floor(op.Abs(x))
    return op.Sign(x) * op.Where(op.Abs(x) - whole >= 0.5, whole + 1, whole)


def truncate(op: Emitter, x: Value) -> Value:
    return op.Where(x >= 0, op.Floor(x), op.Ceil(x)) if is_float(x.dtype) else x


def has_sign_bit(op: Emitter, x: Value) -> Value:
    """Whether x is negative, or -0."""
    return (x < 0) | (1 / x < 0) if is_float(x.dtype) else x < 0


def negated_where(op: Emitter, condition: Value, x: Value) -> Value:
    """A product, because onnxruntime's Where can lose the sign of a zero."""
    return x * (1 - op.cast(condition, x.dtype) * 2)


def copy_sign(op: Emitter, x: Value, y: Value) -> Value:
    return negated_where(op, has_sign_bit(op, y), op.Abs(x))


def is_finite(op: Emitter, x: Value) -> Value:
    return op.Abs(x) < math.inf


def truncated_remainder(op: Emitter, x: Value, y: Value) -> Value:
    """As in C, it has the sign of `x`."""
    return op.Mod(x, y, fmod=1) if is_float(x.dtype) else x - x / y * y


def remainder(op: Emitter, x: Value, y: Value) -> Value:
    """As in Python, it has the sign of `y`."""
    if not is_float(x.dtype):
        return op.Mod(x, y)
    rest = op.Mod(x, y, fmod=1)
    return op.Where(op.Xor(rest < 0, y < 0) & ~op.Equal(rest, 0), rest + y, rest)


def floor_quotient(op: Emitter, x: Value, y: Value) -> Value:
    """Divide integers, rounding down."""
    quotient = x / y
    if x.dtype.kind == "u":
        return quotient
    return quotient - op.cast(op.Xor(x < 0, y < 0) & ~op.Equal(quotient * y, x), x.dtype)


def integer_power(op: Emitter, x: Value, exponent: Value) -> Value:
    """Square and multiply, which wraps around as integers do. onnxruntime's Pow goes through float64."""

    def next_bit(_: Value, result: Value, square: Value, rest: Value) -> list[Value]:
        is_odd = op.Equal(op.BitwiseAnd(rest, 1), 1)
        return [result * op.Where(is_odd, square, 1), square * square, rest / 2]

    if exponent.constant is None:
        largest = op.ReduceMax(op.cast(exponent, "int64"), keepdims=0)
    else:
        largest = op.constant(exponent.constant.max(initial=0), "int64")
    return scans.doubling(op, largest + 1, [x * exponent * 0 + 1, x, exponent], next_bit)[0]


def log1p(op: Emitter, x: Value) -> Value:
    return in_float32(op, formulas.log1p, x)


def expm1(op: Emitter, x: Value) -> Value:
    return in_float32(op, formulas.expm1, x)


def log_add_exp(op: Emitter, a: Value, b: Value) -> Value:
    larger = op.Max(a, b)
    return op.Where(op.IsInf(larger), larger, larger + op.Softplus(-op.Abs(a - b)))


def atan2(op: Emitter, y: Value, x: Value) -> Value:
    is_level, half_turn = op.Equal(op.Abs(y), op.Abs(x)), op.constant(math.pi, x.dtype)
    slope = op.Where(is_level, op.cast(~op.Equal(y, 0), x.dtype), op.Abs(y / x))  # 0/0 is 0, and inf/inf is 1
    angle = op.Where(has_sign_bit(op, x), half_turn - op.Atan(slope), op.Atan(slope))
    return negated_where(op, has_sign_bit(op, y), angle)
