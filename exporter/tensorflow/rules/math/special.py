"""Special functions."""

import functools
import math

from graphferry.exporter.composites.math import bessel, elementary, gamma, integrals
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.elementwise import binary, unary


def _erf_inverse(op: Emitter, x: Value) -> Value:
    return op.Where(op.Abs(x) > 1, math.nan, integrals.erf_inverse(op, x))


def _incomplete_gamma(op: Emitter, a: Value, x: Value, *, upper: bool) -> Value:
    y = op.Where((a <= 0) | (x < 0), math.nan, gamma.incomplete_gamma(op, a, x, upper=upper))
    return y if upper else op.Where(op.Equal(x, 0), 0, y)


def _zeta(op: Emitter, s: Value, q: Value) -> Value:
    """At a pole in q, an odd power has no limit."""
    is_pole = (q <= 0) & op.Equal(op.Floor(q), q) & (s > 1)
    return op.Where(is_pole & ~op.Equal(op.Floor(s / 2) * 2, s), math.nan, gamma.zeta(op, s, q))


def _polygamma(op: Emitter, order: Value, x: Value) -> Value:
    y = gamma.polygamma(op, order, x)
    y = op.Where(op.IsInf(y) & (x <= 0) & op.Equal(op.Floor(order / 2) * 2, order), math.nan, y)
    y = op.Where(op.Equal(order, 0), gamma.digamma(op, x), y)
    return op.Where((order < 0) | (op.Floor(order) < order), math.nan, y)


unary("Dawsn", integrals.dawson)
unary("Digamma", lambda op, x: op.Where(op.Equal(x, 0), -math.inf, gamma.digamma(op, x)))
unary("Erfc", lambda op, x: elementary.in_float32(op, integrals.erfc, x))
unary("Erfinv", _erf_inverse)
unary("Expint", integrals.exponential_integral)
unary("FresnelCos", functools.partial(integrals.fresnel, sine=False))
unary("FresnelSin", functools.partial(integrals.fresnel, sine=True))
unary("Lgamma", gamma.log_gamma)
unary("Ndtri", integrals.normal_quantile)
unary("Spence", integrals.spence)
binary("Igamma", functools.partial(_incomplete_gamma, upper=False))
binary("Igammac", functools.partial(_incomplete_gamma, upper=True))
binary("Polygamma", _polygamma)
binary("Zeta", _zeta)
for _order in (0, 1):
    unary(f"BesselJ{_order}", functools.partial(bessel.bessel_j, order=_order))
    unary(f"BesselY{_order}", functools.partial(bessel.bessel_y, order=_order))
    for _suffix in ("", "e"):
        unary(
            f"BesselI{_order}{_suffix}",
            functools.partial(bessel.bessel_i, order=_order, scaled=bool(_suffix)),
        )
        unary(
            f"BesselK{_order}{_suffix}",
            functools.partial(bessel.bessel_k, order=_order, scaled=bool(_suffix)),
        )


@tf.rule("Betainc")
def incomplete_beta(op: Emitter, a: Value, b: Value, x: Value) -> Value:
    """Where a is 0 all the weight lies at 0, and where b is 0, at 1."""
    y = op.Where(op.Equal(a, 0), 1, op.Where(op.Equal(b, 0), 0, gamma.incomplete_beta(op, a, b, x)))
    return op.Where((a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), y, math.nan)
