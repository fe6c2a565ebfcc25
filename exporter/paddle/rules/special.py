"""Special functions."""

from graphferry.exporter.helpers import maths
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir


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
