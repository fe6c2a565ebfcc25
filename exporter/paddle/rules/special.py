"""Special functions."""

from graphferry.exporter.helpers import maths
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release


def _bessel(op_type: str, order: int, scaled: bool) -> None:
    @pir.rule(op_type)
    @legacy.rule(op_type, "x -> out")
    def rule(op: Emitter, x: Value) -> Value:
        return maths.bessel_i(op, x, order, scaled=scaled)


for _order in (0, 1):
    _bessel(f"i{_order}", _order, scaled=False)
    _bessel(f"i{_order}e", _order, scaled=True)


@pir.rule("erfinv")
@legacy.rule("erfinv", "X -> Out")
def erfinv(op: Emitter, x: Value) -> Value:
    return maths.erf_inverse(op, x)


@pir.rule("lgamma")
@legacy.rule("lgamma", "X -> Out")
def lgamma(op: Emitter, x: Value) -> Value:
    return maths.log_gamma(op, x)


@pir.rule("digamma")
@legacy.rule("digamma", "X -> Out")
def digamma(op: Emitter, x: Value) -> Value:
    y = maths.digamma(op, x)
    return op.Where(op.Equal(x, 0), -1 / x, y) if release(op) >= (3, 1) else y


@pir.rule("atan2")
@legacy.rule("atan2", "X1, X2 -> Out")
def atan2(op: Emitter, y: Value, x: Value) -> Value:
    return maths.atan2(op, y, x)
