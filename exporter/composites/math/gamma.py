"""The gamma function's family, in float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.series import BERNOULLI
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.control_flow import Results, loop
from graphferry.ir.onnx.formulas import polynomial

_SHIFT = 10  # steps up to where Stirling's series is exact
_MOST_ROUNDS = 100_000  # of a continued fraction, which needs about the root of its largest parameter


def _reflected(op: Emitter, x: Value) -> tuple[Value, Value, Value]:
    """Return x in float64, the positive number whose value gives that of x, and pi times x's fraction."""
    wide = op.cast(x, "float64")
    return wide, op.Where(wide > 0, wide, 1 - wide), (wide - op.Round(wide)) * math.pi


def _log_gamma_of_positive(op: Emitter, z: Value) -> Value:
    far = z + _SHIFT
    stirling = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]
    series = polynomial(1 / (far * far), stirling) / far
    steps = functools.reduce(Value.__mul__, ((z + k) / far for k in range(_SHIFT)))
    return (z - 0.5) * op.Log(far) - far + math.log(math.tau) / 2 + series - op.Log(steps)


def log_gamma(op: Emitter, x: Value) -> Value:
    wide, z, angle = _reflected(op, x)
    y = _log_gamma_of_positive(op, z)
    y = op.Where(wide > 0, y, op.Log(math.pi / op.Abs(op.Sin(angle))) - y)
    return op.cast(op.Where(op.IsInf(wide), math.inf, y), x.dtype)


def digamma(op: Emitter, x: Value) -> Value:
    """NaN at the poles."""
    wide, z, angle = _reflected(op, x)
    far = z + _SHIFT
    series = polynomial(1 / (far * far), [0, *(b / (2 * k) for k, b in enumerate(BERNOULLI, 1))])
    steps = functools.reduce(Value.__add__, (1 / (z + k) for k in range(_SHIFT)))
    y = op.Log(far) - 0.5 / far - series - steps
    mirrored = op.Where(op.Equal(angle, 0), math.nan, y - math.pi * op.Cos(angle) / op.Sin(angle))
    return op.cast(op.Where(wide > 0, y, mirrored), x.dtype)


def _zeta_of_positive(op: Emitter, s: Value, q: Value) -> Value:
    """The first terms, and Euler and Maclaurin's formula for the rest."""
    first = op.Pow(op.Unsqueeze(q, [-1]) + np.arange(_SHIFT), op.Unsqueeze(-s, [-1]))
    far = q + _SHIFT
    rest, derivative = far / (s - 1) + 0.5, s / far
    for k, b in enumerate(BERNOULLI, 1):
        rest = rest + derivative * (b / math.factorial(2 * k))
        derivative = derivative * (s + (2 * k - 1)) * (s + 2 * k) / (far * far)
    return op.ReduceSum(first, [-1], keepdims=0) + rest * op.Pow(far, -s)


def zeta(op: Emitter, s: Value, q: Value) -> Value:
    """Hurwitz's: the sum of (q + k)^-s over k. For negative q, s must be whole."""
    dtype, s, q = q.dtype, op.cast(s, "float64"), op.cast(q, "float64")
    fraction = q - op.Floor(q)
    negative_terms = _zeta_of_positive(op, s, 1 - fraction) - _zeta_of_positive(op, s, 1 - q)
    y = _zeta_of_positive(op, s, op.Where(q > 0, q, fraction))
    y = op.Where(q > 0, y, y + op.Pow(op.constant(-1, "float64"), s) * negative_terms)
    y = op.Where(op.Equal(s, 1) | ((q <= 0) & op.Equal(fraction, 0)), math.inf, y)
    return op.cast(op.Where(s < 1, math.nan, y), dtype)


def polygamma(op: Emitter, order: Value, x: Value) -> Value:
    """The derivatives of digamma, for whole orders from 1."""
    n = op.cast(order, "float64")
    factorial = op.Round(op.Exp(_log_gamma_of_positive(op, n + 1))) * op.Pow(
        op.constant(-1, "float64"), n + 1
    )
    return op.cast(factorial * zeta(op, n + 1, op.cast(x, "float64")), x.dtype)


def _continued_fraction(op: Emitter, like: Value, pair: Callable[[Value], Sequence[Value]]) -> Value:
    """Return 1 / (1 + d1 / (1 + d2 / ...)) by Lentz's method. `pair(m)` gives d(2m + 1) and d(2m + 2)."""

    def nonzero(x: Value) -> Value:
        return op.Where(op.Equal(x, 0), 1e-30, x)

    def body(state: Results) -> Results:
        m, before, above, below = cast(Sequence[Value], state)
        value = before
        for numerator in pair(m):
            above, below = nonzero(1 + numerator / above), 1 / nonzero(1 + numerator * below)
            value = value * above * below
        unsettled = op.ReduceMax(op.cast(op.Abs(value / before - 1) > 2e-15, "uint8"), keepdims=0) > 0
        return [unsettled & (m < _MOST_ROUNDS), m + 1, value, above, below]

    zero, one = (op.Expand(op.constant(n, "float64"), op.Shape(like)) for n in (0, 1))
    return 1 / cast(Value, loop(op, op.constant(True), [op.constant(0, "float64"), one, one, zero], body)[1])


def incomplete_gamma(op: Emitter, a: Value, x: Value, *, upper: bool) -> Value:
    """The regularized function, for positive a and x from 0."""
    dtype, a, x = x.dtype, op.cast(a, "float64"), op.cast(x, "float64")
    is_far = x > a + 1  # where the upper integral's fraction converges, and not the lower one's

    def pair(m: Value) -> list[Value]:
        middle = a + m * 2 + 1
        odd, even = -(a + m) * x / ((middle - 1) * middle), (m + 1) * x / (middle * (middle + 1))
        return [op.Where(is_far, (m + 1 - a) / x, odd), op.Where(is_far, (m + 1) / x, even)]

    front = op.Exp(a * op.Log(x) - x - _log_gamma_of_positive(op, a)) / op.Where(is_far, x, a)
    part = op.Where(op.IsInf(x), 0, front * _continued_fraction(op, is_far, pair))
    return op.cast(op.Where(op.Equal(is_far, upper), part, 1 - part), dtype)


def incomplete_beta(op: Emitter, a: Value, b: Value, x: Value) -> Value:
    """The regularized function, for positive a and b, and x from 0 to 1."""
    dtype, (a, b, x) = x.dtype, (op.cast(y, "float64") for y in (a, b, x))
    log_beta = (
        _log_gamma_of_positive(op, a) + _log_gamma_of_positive(op, b) - _log_gamma_of_positive(op, a + b)
    )
    front = op.Exp(a * op.Log(x) + b * elementary.log1p(op, -x) - log_beta)
    is_mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = (op.Where(is_mirrored, *choices) for choices in ((b, a), (a, b), (1 - x, x)))

    def pair(m: Value) -> list[Value]:
        middle = a + m * 2 + 1
        odd = -(a + m) * (a + b + m) * x / ((middle - 1) * middle)
        return [odd, (m + 1) * (b - m - 1) * x / (middle * (middle + 1))]

    part = front / a * _continued_fraction(op, x, pair)
    return op.cast(op.Where(is_mirrored, 1 - part, part), dtype)
