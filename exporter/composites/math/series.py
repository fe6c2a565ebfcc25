"""Approximations whose coefficients are derived when a model is exported."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from graphferry.exporter.lowering import Value

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4...


def fitted(x: Value, function: Callable[[float], float], low: float, high: float, degree: int) -> Value:
    """Evaluate the Chebyshev series that interpolates a smooth function between `low` and `high`."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, [low, high])
    first, *others, last = series.coef.tolist()
    u = (x - (low + high) / 2) * (2 / (high - low))
    later, latest = x.emitter.constant(last, x.dtype), x.emitter.constant(0, x.dtype)
    for coefficient in reversed(others):  # Clenshaw's recurrence
        later, latest = (u + u) * later - latest + coefficient, later
    return u * later - latest + first


@functools.cache
def tail_factor(a: float, b: float, z: complex) -> complex:
    """Return the mean of (1 + t/z)^-b for t drawn from Gamma(a), which tends to 1 as z grows.

    It is what corrects the leading term of Bessel's and Fresnel's functions at large arguments.
    """
    step = 1 / 8  # of the trapezoid rule in log t, which converges geometrically
    t = np.exp(np.arange(-80, 5, step))
    return complex((np.exp(-t) * t**a * (1 + t / z) ** -b).sum() * step / math.gamma(a))
