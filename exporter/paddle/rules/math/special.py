"""Special functions."""

from graphferry.exporter.composites.math import bessel, elementary, gamma, integrals
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.elementwise import as_real
from graphferry.ir.types import is_float


def _bessel(op_type: str, order: int, scaled: bool) -> None:
    @pir.rule(op_type)
    @legacy.rule(op_type, "x -> out")
    def rule(op: Emitter, x: Value) -> Value:
        return bessel.bessel_i(op, as_real(op, x), order, scaled=scaled)


for _order in (0, 1):
    _bessel(f"i{_order}", _order, scaled=False)
    _bessel(f"i{_order}e", _order, scaled=True)


@pir.rule("erfinv")
@legacy.rule("erfinv", "X -> Out")
def erfinv(op: Emitter, x: Value) -> Value:
    return integrals.erf_inverse(op, x)


@pir.rule("lgamma gammaln")
@legacy.rule("lgamma", "X -> Out")
def lgamma(op: Emitter, x: Value) -> Value:
    return gamma.log_gamma(op, as_real(op, x))


@pir.rule("digamma")
@legacy.rule("digamma", "X -> Out")
def digamma(op: Emitter, x: Value) -> Value:
    x = as_real(op, x)
    y = gamma.digamma(op, x)
    return op.Where(op.Equal(x, 0), -1 / x, y) if release(op) >= (3, 1) else y


@pir.rule("atan2")
@legacy.rule("atan2", "X1, X2 -> Out")
def atan2(op: Emitter, y: Value, x: Value) -> Value:
    return elementary.atan2(op, *(v if is_float(v.dtype) else op.cast(v, "float64") for v in (y, x)))


@pir.rule("polygamma")
@legacy.rule("polygamma", "x -> out")
def polygamma(op: Emitter, x: Value, *, n: int) -> Value:
    return gamma.polygamma(op, op.constant(n), as_real(op, x))


@pir.rule("gammaincc")
def upper_incomplete_gamma(op: Emitter, a: Value, x: Value) -> Value:
    return op.Where((a <= 0) | (x <= 0), 1, gamma.incomplete_gamma(op, a, x, upper=True))
