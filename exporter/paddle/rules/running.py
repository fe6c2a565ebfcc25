"""Running sums, products and extrema."""

import math
from collections.abc import Callable

from graphferry.exporter.helpers import scans
from graphferry.exporter.helpers.layout import along
from graphferry.exporter.lowering import Const, Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import is_float, lowest


def _running(
    op: Emitter,
    x: Value,
    axis: int,
    combine: Callable[[Value, Value], Value],
    neutral: float,
    exclusive: bool,
    reverse: bool,
) -> Value:
    if x.rank == 0:
        return op.constant(neutral, x.dtype) if exclusive else x
    axis, size = x.axis(axis), op.size(x, axis)
    positions = op.Range(0, size, 1)

    def earlier(y: Value, distance: Value | int) -> Value:
        source = positions + distance if reverse else positions - distance
        inside = along(op, (source >= 0) & (source < size), axis, x.rank)
        return op.Where(inside, op.Gather(y, op.Clip(source, 0, size - 1), axis=axis), neutral)

    return scans.doubling(
        op, size, [earlier(x, 1) if exclusive else x], lambda reach, y: [combine(y, earlier(y, reach))]
    )[0]


@pir.rule("cumprod")
@legacy.rule("cumprod", "X -> Out")
def cumprod(op: Emitter, x: Value, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Value:
    return _running(op, x, dim, Value.__mul__, 1, exclusive, reverse)


@pir.rule("logcumsumexp")
@legacy.rule("logcumsumexp", "X -> Out")
def log_cumsum_exp(
    op: Emitter,
    x: Value,
    *,
    axis: int = -1,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    def log_add_exp(a: Value, b: Value) -> Value:
        larger = op.Max(a, b)
        return op.Where(op.IsInf(larger), larger, larger + op.Softplus(-op.Abs(a - b)))

    x = op.Reshape(x, [-1]) if flatten else x
    return _running(op, x, axis, log_add_exp, lowest(x.dtype) if exclusive else -math.inf, exclusive, reverse)


def _running_extremum(op_type: str, keeps_later: Callable[[Value, Value], Value]) -> None:
    @pir.rule(op_type)
    @legacy.rule(op_type, "x -> out, indices")
    def rule(op: Emitter, x: Value, *, axis: int = -1, dtype: Spelling = "int64") -> tuple[Value, Value]:
        axis, size = x.axis(axis), op.size(x, axis)
        positions = op.Range(0, size, 1)

        def further(reach: Value, best: Value, where: Value) -> list[Value]:
            rival, rival_at = (op.Gather(y, op.Max(positions - reach, 0), axis=axis) for y in (best, where))
            stays = (
                keeps_later(best, rival) | op.IsNaN(best) if is_float(x.dtype) else keeps_later(best, rival)
            )
            return [op.Where(stays, best, rival), op.Where(stays, where, rival_at)]

        everywhere = op.Expand(along(op, positions, axis, x.rank), op.Shape(x))
        best, where = scans.doubling(op, size, [x, everywhere], further)
        return best, op.cast(where, dtype_of(dtype))


_running_extremum("cummax", Value.__ge__)
_running_extremum("cummin", Value.__le__)


@pir.rule("cumsum")
@legacy.rule("cumsum", "X, axis -> Out")
def cumsum(
    op: Emitter,
    x: Value,
    axis: Const[int] = -1,
    *,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    vector = op.Reshape(x, [-1]) if flatten or x.rank == 0 else x
    y = op.CumSum(vector, vector.axis(axis), exclusive=exclusive, reverse=reverse)
    return y if flatten or x.rank else op.scalar(y)
