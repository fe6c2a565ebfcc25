"""Bessel functions of order 0 and 1, in float64: a power series near 0, and another form far from it."""

from __future__ import annotations

import math

import numpy as np

from graphferry.exporter.composites.math.series import fitted, tail_factor
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.formulas import polynomial

_K_HANDOVER, _J_HANDOVER = 2, 4
_NEAR_TERMS, _FAR_DEGREE = 17, 24


def _power_series(
    size: Value, order: int, sign: int, terms: int = _NEAR_TERMS, *, harmonic: bool = False
) -> Value:
    """I if `sign` is 1, and J if it is -1. With `harmonic`, the companion series in K and Y."""

    def digamma(n: int) -> float:
        return sum(1 / k for k in range(1, n)) - np.euler_gamma

    weights = [(digamma(k + 1) + digamma(k + order + 1)) / 2 if harmonic else 1 for k in range(terms)]
    coefficients = [
        sign**k * w / (math.factorial(k) * math.factorial(k + order)) for k, w in enumerate(weights)
    ]
    total = polynomial(size * size / 4, coefficients)
    return total * size / 2 if order else total


def bessel_i(op: Emitter, x: Value, order: int, *, scaled: bool) -> Value:
    """The modified function of the first kind; if `scaled`, times exp(-|x|)."""
    # Where the power series hands over to the asymptotic one, and the terms that each needs there.
    handover, near_terms, far_terms = (16, 32, 24) if x.dtype == "float64" else (9, 17, 10)
    size = op.Abs(op.cast(x, "float64"))
    near = _power_series(size, order, 1, near_terms)
    ratios = [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, far_terms)]
    far = polynomial(1 / size, np.cumprod([1, *ratios]).tolist()) / op.Sqrt(size * math.tau)
    near, far = (near * op.Exp(-size), far) if scaled else (near, far * op.Exp(size))
    y = op.cast(op.Where(size < handover, near, far), x.dtype)
    return y * op.Sign(x) if order else y


def _logarithmic(op: Emitter, x: Value, order: int, sign: int) -> Value:
    """The part of K and Y that is made of the two power series."""
    return op.Log(x / 2) * _power_series(x, order, sign) - _power_series(x, order, sign, harmonic=True)


def bessel_k(op: Emitter, x: Value, order: int, *, scaled: bool) -> Value:
    """The modified function of the second kind; if `scaled`, times exp(x)."""
    wide = op.cast(x, "float64")
    near = _logarithmic(op, wide, order, 1)
    near = near + 1 / wide if order else -near
    factor = fitted(
        1 / wide, lambda u: tail_factor(order + 0.5, 0.5 - order, 2 / u).real, 0, 1 / _K_HANDOVER, _FAR_DEGREE
    )
    far = factor * op.Sqrt(math.pi / 2 / wide)
    near, far = (near * op.Exp(wide), far) if scaled else (near, far * op.Exp(-wide))
    return op.cast(op.Where(wide <= 0, math.inf, op.Where(wide < _K_HANDOVER, near, far)), x.dtype)


def _hankel(op: Emitter, x: Value, order: int) -> tuple[Value, Value]:
    """Return J and Y, far from 0."""

    def factor(u: float) -> complex:
        return tail_factor(order + 0.5, 0.5 - order, -2j / u)

    p = fitted(1 / x, lambda u: factor(u).real, 0, 1 / _J_HANDOVER, _FAR_DEGREE)
    q = fitted(1 / x, lambda u: factor(u).imag, 0, 1 / _J_HANDOVER, _FAR_DEGREE)
    phase, amplitude = x - (2 * order + 1) * math.pi / 4, op.Sqrt(2 / math.pi / x)
    cosine, sine = op.Cos(phase) * amplitude, op.Sin(phase) * amplitude
    return p * cosine - q * sine, p * sine + q * cosine


def bessel_j(op: Emitter, x: Value, order: int) -> Value:
    size = op.Abs(op.cast(x, "float64"))
    y = op.Where(size < _J_HANDOVER, _power_series(size, order, -1), _hankel(op, size, order)[0])
    return op.cast(y, x.dtype) * op.Sign(x) if order else op.cast(y, x.dtype)


def bessel_y(op: Emitter, x: Value, order: int) -> Value:
    wide = op.cast(x, "float64")
    near = _logarithmic(op, wide, order, -1)
    near = (near - 1 / wide if order else near) * (2 / math.pi)
    y = op.Where(wide < _J_HANDOVER, near, _hankel(op, wide, order)[1])
    return op.cast(op.Where(wide <= 0, -math.inf, y), x.dtype)
