"""The error function's relatives and other named integrals. Most work in float64."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.series import BERNOULLI, fitted, tail_factor
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.formulas import erfc_of_size, polynomial


def erfc(op: Emitter, x: Value) -> Value:
    tail = erfc_of_size(op, x) if x.dtype == "float64" else erfc_of_size(op, x, degree=9)
    return op.Where(x < 0, 2 - tail, tail)


def erf_inverse(op: Emitter, x: Value) -> Value:
    """erfinv(x) / x is smooth in t = sqrt(-log(1 - x^2)). From ±1 outwards it is infinite."""

    def ratio(t: float) -> float:
        x = math.sqrt(-math.expm1(-t * t))
        tail = math.exp(-t * t) / (1 + x)  # 1 - x, without the cancellation
        return -NormalDist().inv_cdf(tail / 2) / math.sqrt(2) / x

    longest, degree = (6.1, 64) if x.dtype == "float64" else (4.1, 22)  # t for the last number before 1
    wide = op.cast(x, "float64")
    y = fitted(op.Sqrt(op.Abs(op.Log((1 - wide) * (1 + wide)))), ratio, 0, longest, degree)
    return op.cast(op.Where(op.Abs(wide) >= 1, math.inf, y) * wide, x.dtype)


def normal_quantile(op: Emitter, p: Value) -> Value:
    """For a tail q, the quantile over t = sqrt(-2 log q) is smooth in log t. NaN outside 0 to 1."""

    def ratio(log_t: float) -> float:
        t = math.exp(log_t)
        return -NormalDist().inv_cdf(math.exp(-t * t / 2)) / t

    longest, degree = (37.7, 36) if p.dtype == "float64" else (14.5, 16)  # t for the smallest number
    wide = op.cast(p, "float64")
    t = op.Sqrt(op.Log(op.Min(wide, 1 - wide)) * -2)
    y = op.Where(op.IsInf(t), t, fitted(op.Log(t), ratio, 0, math.log(longest), degree) * t)
    return op.cast(y * op.Sign(wide - 0.5), p.dtype)


_HANDOVER = 38  # where the two asymptotic series below become exact
_NEAR_TERMS, _FAR_TERMS = 104, 34


def exponential_integral(op: Emitter, x: Value) -> Value:
    """Ei, which is NaN for negative x."""
    wide = op.cast(x, "float64")
    powers = [np.euler_gamma, *(1 / (k * math.factorial(k)) for k in range(1, _NEAR_TERMS))]
    far = polynomial(1 / wide, [0, *(float(math.factorial(k)) for k in range(_FAR_TERMS))]) * op.Exp(wide)
    return op.cast(op.Where(wide < _HANDOVER, op.Log(wide) + polynomial(wide, powers), far), x.dtype)


def dawson(op: Emitter, x: Value) -> Value:
    wide = op.cast(x, "float64")
    square = wide * wide
    near = polynomial(square, [1 / (math.factorial(k) * (2 * k + 1)) for k in range(_NEAR_TERMS)])
    far = polynomial(1 / square, np.cumprod([0.5, *(k + 0.5 for k in range(_FAR_TERMS))]).tolist())
    return op.cast(op.Where(square < _HANDOVER, near * wide * op.Exp(-square), far / wide), x.dtype)


def fresnel(op: Emitter, x: Value, *, sine: bool) -> Value:
    """The integral from 0 to x of the cosine, or sine, of pi t^2 / 2."""
    handover, wide = 5, op.cast(x, "float64")
    size = op.Min(op.Abs(wide), 1e20)
    phase = size * size * (math.pi / 2)
    powers = [(-1) ** (k // 2) / (math.factorial(k) * (2 * k + 1)) for k in range(sine, 38, 2)]
    near = polynomial(phase * phase, powers) * (size * phase if sine else size)
    p = fitted(1 / phase, lambda u: tail_factor(1, 0.5, -1j / u).real, 0, 1 / handover, 28)
    q = fitted(1 / phase, lambda u: tail_factor(1, 0.5, -1j / u).imag, 0, 1 / handover, 28)
    wave = q * op.Sin(phase) - p * op.Cos(phase) if sine else p * op.Sin(phase) + q * op.Cos(phase)
    return op.cast(op.Where(phase < handover, near, 0.5 + wave / (size * math.pi)) * op.Sign(wide), x.dtype)


def spence(op: Emitter, x: Value) -> Value:
    """The dilogarithm of 1 - x. Its two reflections bring x between 1/2 and 1, where a series converges."""
    wide = op.cast(x, "float64")
    inner = op.Where(wide > 1, 1 / wide, wide)
    u = -op.Where(inner < 0.5, elementary.log1p(op, -inner), op.Log(inner))
    odd = [1, *(b / math.factorial(2 * k + 1) for k, b in enumerate(BERNOULLI, 1))]
    y = u * polynomial(u * u, odd) - u * u / 4
    y = op.Where(inner < 0.5, math.pi**2 / 6 + op.Where(op.Equal(inner, 0), 0, u * op.Log(inner)) - y, y)
    return op.cast(op.Where(wide > 1, op.Log(wide) * op.Log(wide) * -0.5 - y, y), x.dtype)
