"""Functions that ONNX lacks. The special ones work in float64, from series that are derived here."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.value import Value


def round_half_away(op: Emitter, x: Value) -> Value:
    whole = op.Floor(op.Abs(x))
    return op.Sign(x) * op.Where(op.Abs(x) - whole >= 0.5, whole + 1, whole)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """`coefficients` start with the constant term."""
    result = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        result = (result + coefficient) * x
    return result + coefficients[0]


def bessel_i(op: Emitter, x: Value, order: int, *, scaled: bool) -> Value:
    """The modified Bessel function of the first kind, of order 0 or 1; if `scaled`, times exp(-|x|)."""
    # Where the power series hands over to the asymptotic one, and the terms that each needs there.
    handover, near_terms, far_terms = (16, 32, 24) if x.dtype == "float64" else (9, 17, 10)
    size = op.Abs(op.cast(x, "float64"))
    # The scale keeps the coefficients from becoming so small that onnxruntime drops their additions.
    powers = [64**k / (math.factorial(k) * math.factorial(k + order)) for k in range(near_terms)]
    near = _polynomial(size * size / 256, powers)
    ratios = [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, far_terms)]
    far = _polynomial(1 / size, np.cumprod([1, *ratios]).tolist()) / op.Sqrt(size * math.tau)
    near = near * size / 2 if order else near
    near, far = (near * op.Exp(-size), far) if scaled else (near, far * op.Exp(size))
    y = op.cast(op.Where(size < handover, near, far), x.dtype)
    return y * op.Sign(x) if order else y


def erf_inverse(op: Emitter, x: Value) -> Value:
    """erfinv(x) / x is smooth in t = sqrt(-log(1 - x^2)), so a Chebyshev series in t fits it.

    From ±1 outwards it is infinite.
    """
    longest, degree = (6.1, 64) if x.dtype == "float64" else (4.1, 22)  # t for the last number before 1
    wide = op.cast(x, "float64")
    t = op.Sqrt(op.Abs(op.Log((1 - wide) * (1 + wide))))
    u, (first, *others) = t * (2 / longest) - 1, _erf_inverse_series(longest, degree)
    later, latest = op.constant(0, "float64"), op.constant(0, "float64")
    for coefficient in reversed(others):  # Clenshaw's recurrence
        later, latest = (u + u) * later - latest + coefficient, later
    y = op.Where(op.Abs(wide) >= 1, math.inf, u * later - latest + first)
    return op.cast(y * wide, x.dtype)


@functools.cache
def _erf_inverse_series(longest: float, degree: int) -> list[float]:
    def ratio(u: float) -> float:
        squared = ((u + 1) * longest / 2) ** 2
        x = math.sqrt(-math.expm1(-squared))
        tail = math.exp(-squared) / (1 + x)  # 1 - x, without the cancellation
        return -NormalDist().inv_cdf(tail / 2) / math.sqrt(2) / x

    return list(np.polynomial.chebyshev.chebinterpolate(np.vectorize(ratio), degree).tolist())


def log1p(op: Emitter, x: Value) -> Value:
    """Dividing by the sum as it was rounded cancels the rounding."""
    total = x + 1
    return op.Where(op.Equal(total, 1) | op.Equal(x, math.inf), x, op.Log(total) * (x / (total - 1)))


def expm1(op: Emitter, x: Value) -> Value:
    wide = op.cast(x, "float64")
    series = _polynomial(wide, [0, 1, 1 / 2, 1 / 6, 1 / 24, 1 / 120])
    return op.cast(op.Where(op.Abs(wide) < 2e-3, series, op.Exp(wide) - 1), x.dtype)


def atan2(op: Emitter, y: Value, x: Value) -> Value:
    is_negative = [(v < 0) | (1 / v < 0) for v in (y, x)]  # -0 too
    is_level, half_turn = op.Equal(op.Abs(y), op.Abs(x)), op.constant(math.pi, x.dtype)
    slope = op.Where(is_level, op.cast(~op.Equal(y, 0), x.dtype), op.Abs(y / x))  # 0/0 is 0, and inf/inf is 1
    angle = op.Where(is_negative[1], half_turn - op.Atan(slope), op.Atan(slope))
    return op.Where(is_negative[0], -angle, angle)


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4...
_SHIFT = 10  # steps up to where Stirling's series is exact


def _reflected(op: Emitter, x: Value) -> tuple[Value, Value, Value]:
    """Return x in float64, the positive number whose value gives that of x, and pi times x's fraction."""
    wide = op.cast(x, "float64")
    return wide, op.Where(wide > 0, wide, 1 - wide), (wide - op.Round(wide)) * math.pi


def log_gamma(op: Emitter, x: Value) -> Value:
    wide, z, angle = _reflected(op, x)
    far = z + _SHIFT
    series = (
        _polynomial(1 / (far * far), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]) / far
    )
    steps = functools.reduce(Value.__mul__, ((z + k) / far for k in range(_SHIFT)))
    y = (z - 0.5) * op.Log(far) - far + math.log(math.tau) / 2 + series - op.Log(steps)
    y = op.Where(wide > 0, y, op.Log(math.pi / op.Abs(op.Sin(angle))) - y)
    return op.cast(op.Where(op.IsInf(wide), math.inf, y), x.dtype)


def digamma(op: Emitter, x: Value) -> Value:
    """NaN at the poles."""
    wide, z, angle = _reflected(op, x)
    far = z + _SHIFT
    series = _polynomial(1 / (far * far), [0, *(b / (2 * k) for k, b in enumerate(_BERNOULLI, 1))])
    y = (
        op.Log(far)
        - 0.5 / far
        - series
        - functools.reduce(Value.__add__, (1 / (z + k) for k in range(_SHIFT)))
    )
    mirrored = op.Where(op.Equal(angle, 0), math.nan, y - math.pi * op.Cos(angle) / op.Sin(angle))
    return op.cast(op.Where(wide > 0, y, mirrored), x.dtype)
