"""Functions of complex numbers, on their principal branches."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.ir.types import DType, as_dtype


def part_dtype(dtype: DType) -> DType:
    return as_dtype(f"float{dtype.itemsize * 4}")


def cast(op: Emitter, x: Value | Complex, dtype: DType) -> Value | Complex:
    """A real dtype keeps the real part."""
    if dtype.kind == "c":
        part = part_dtype(dtype)
        return x.map(lambda y: op.cast(y, part)) if isinstance(x, Complex) else Complex.of(op.cast(x, part))
    if isinstance(x, Complex):
        return ~is_zero(op, x) if dtype == "bool" else op.cast(x.real, dtype)
    return op.cast(x, dtype)


def _wide(op: Emitter, z: Complex) -> Complex:
    """In float64, where the squares of float32s do not overflow."""
    return z.map(lambda part: op.cast(part, "float64"))


def is_zero(op: Emitter, z: Complex) -> Value:
    return op.Equal(z.real, 0) & op.Equal(z.imaginary, 0)


def equal(op: Emitter, a: Complex, b: Complex) -> Value:
    return op.Equal(a.real, b.real) & op.Equal(a.imaginary, b.imaginary)


def where(op: Emitter, condition: Value, a: Complex, b: Complex) -> Complex:
    return Complex(op.Where(condition, a.real, b.real), op.Where(condition, a.imaginary, b.imaginary))


def add(op: Emitter, a: Complex, b: Complex) -> Complex:
    return Complex(a.real + b.real, a.imaginary + b.imaginary)


def subtract(op: Emitter, a: Complex, b: Complex) -> Complex:
    return Complex(a.real - b.real, a.imaginary - b.imaginary)


def multiply(op: Emitter, a: Complex, b: Complex) -> Complex:
    return a.product(b)


def divide(op: Emitter, a: Complex, b: Complex) -> Complex:
    return _wide(op, a).quotient(_wide(op, b)).map(lambda part: op.cast(part, a.real.dtype))


def power(op: Emitter, a: Complex, b: Complex) -> Complex:
    y = exp(op, log(op, _wide(op, a)).product(_wide(op, b))).map(lambda part: op.cast(part, a.real.dtype))
    is_pole, one_or_zero = b.real < 0, Complex.of(op.cast(is_zero(op, b), a.real.dtype))
    of_zero = Complex(
        op.Where(is_pole, math.inf, one_or_zero.real), op.Where(is_pole, math.nan, one_or_zero.imaginary)
    )
    return where(op, is_zero(op, a), of_zero, y)


def squared_size(z: Complex) -> Value:
    return z.real * z.real + z.imaginary * z.imaginary


def size(op: Emitter, z: Complex) -> Value:
    return op.cast(op.Sqrt(squared_size(_wide(op, z))), z.real.dtype)


def reciprocal(op: Emitter, z: Complex) -> Complex:
    return divide(op, Complex.of(op.constant(1, z.real.dtype)), z)


def sign(op: Emitter, z: Complex) -> Complex:
    return z.map(lambda part: part / op.Where(is_zero(op, z), 1, size(op, z)))


def exp(op: Emitter, z: Complex) -> Complex:
    return Complex(op.Exp(z.real) * op.Cos(z.imaginary), op.Exp(z.real) * op.Sin(z.imaginary))


def expm1(op: Emitter, z: Complex) -> Complex:
    half = op.Sin(z.imaginary * 0.5)
    return Complex(elementary.expm1(op, z.real) * op.Cos(z.imaginary) - half * half * 2, exp(op, z).imaginary)


def log(op: Emitter, z: Complex) -> Complex:
    log_size = op.cast(op.Log(squared_size(_wide(op, z))) * 0.5, z.real.dtype)
    return Complex(log_size, elementary.atan2(op, z.imaginary, z.real))


def log1p(op: Emitter, z: Complex) -> Complex:
    wide = _wide(op, z)
    log_size = op.cast(elementary.log1p(op, squared_size(wide) + wide.real * 2) * 0.5, z.real.dtype)
    return Complex(log_size, elementary.atan2(op, z.imaginary, z.real + 1))


def sqrt(op: Emitter, z: Complex) -> Complex:
    """The smaller part comes from a quotient, since a difference would cancel."""
    larger = op.Sqrt((size(op, z) + op.Abs(z.real)) * 0.5)
    smaller = op.Abs(z.imaginary) / op.Where(larger > 0, larger * 2, 1)
    imaginary = elementary.copy_sign(op, op.Where(z.real < 0, larger, smaller), z.imaginary)
    return Complex(op.Where(z.real < 0, smaller, larger), imaginary)


def sinh(op: Emitter, z: Complex) -> Complex:
    return Complex(op.Sinh(z.real) * op.Cos(z.imaginary), op.Cosh(z.real) * op.Sin(z.imaginary))


def cosh(op: Emitter, z: Complex) -> Complex:
    return Complex(op.Cosh(z.real) * op.Cos(z.imaginary), op.Sinh(z.real) * op.Sin(z.imaginary))


def tanh(op: Emitter, z: Complex) -> Complex:
    z = Complex(op.Clip(z.real, -40, 40), z.imaginary)  # beyond which it is 1, and sinh would overflow
    return divide(op, sinh(op, z), cosh(op, z))


def sigmoid(op: Emitter, z: Complex) -> Complex:
    half = tanh(op, z.map(lambda part: part * 0.5))
    return Complex(half.real * 0.5 + 0.5, half.imaginary * 0.5)


def _times_i(z: Complex) -> Complex:
    return Complex(-z.imaginary, z.real)


def _over_i(z: Complex) -> Complex:
    return Complex(z.imaginary, -z.real)


def _roots_about_one(op: Emitter, z: Complex) -> tuple[Complex, Complex]:
    """Return the roots of 1 - z and 1 + z, from which Kahan's formulas give the inverse functions."""
    return sqrt(op, Complex(1 - z.real, -z.imaginary)), sqrt(op, Complex(1 + z.real, z.imaginary))


def asin(op: Emitter, z: Complex) -> Complex:
    a, b = _roots_about_one(op, z)
    return Complex(
        elementary.atan2(op, z.real, a.product(b).real), op.Asinh(a.conjugate().product(b).imaginary)
    )


def acos(op: Emitter, z: Complex) -> Complex:
    a, b = _roots_about_one(op, z)
    return Complex(elementary.atan2(op, a.real, b.real) * 2, op.Asinh(b.conjugate().product(a).imaginary))


def acosh(op: Emitter, z: Complex) -> Complex:
    angle = acos(op, z)
    return Complex(op.Abs(angle.imaginary), elementary.copy_sign(op, angle.real, z.imaginary))


def atanh(op: Emitter, z: Complex) -> Complex:
    return subtract(op, log1p(op, z), log1p(op, z.map(Value.__neg__))).map(lambda part: part * 0.5)


# By the name of the real function, in lower case.
FUNCTIONS: dict[str, Callable[[Emitter, Complex], Complex]] = {
    **{f.__name__: f for f in (acos, acosh, asin, atanh, cosh, exp, expm1, log, log1p, reciprocal, sigmoid)},
    **{f.__name__: f for f in (sign, sinh, sqrt, tanh)},
    "asinh": lambda op, z: _over_i(asin(op, _times_i(z))),
    "atan": lambda op, z: _over_i(atanh(op, _times_i(z))),
    "cos": lambda op, z: cosh(op, _times_i(z)),
    "neg": lambda op, z: z.map(Value.__neg__),
    "rsqrt": lambda op, z: reciprocal(op, sqrt(op, z)),
    "sin": lambda op, z: _over_i(sinh(op, _times_i(z))),
    "square": lambda op, z: z.product(z),
    "tan": lambda op, z: _over_i(tanh(op, _times_i(z))),
}
