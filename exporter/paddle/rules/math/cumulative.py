"""Running sums, products and extrema."""

import math
from collections.abc import Callable

from graphferry.exporter.composites.math import cumulative, scans
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Complex, Emitter, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import is_float, lowest


@pir.rule("cumprod")
@legacy.rule("cumprod", "X -> Out")
def cumprod(
    op: Emitter, x: Value | Complex, *, dim: int, exclusive: bool = False, reverse: bool = False
) -> Value | Complex:
    if isinstance(x, Complex):
        return cumulative.complex_product(op, x, dim, exclusive=exclusive, reverse=reverse)
    if x.rank == 0:
        return op.constant(1, x.dtype) if exclusive else x
    return cumulative.product(op, x, dim, exclusive=exclusive, reverse=reverse)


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
    x, of_nothing = op.Reshape(x, [-1]) if flatten else x, lowest(x.dtype) if exclusive else -math.inf
    if x.rank == 0:
        return op.constant(of_nothing, x.dtype) if exclusive else x
    return cumulative.log_sum_exp(op, x, axis, of_nothing, exclusive=exclusive, reverse=reverse)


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
@partwise
def cumsum(
    op: Emitter,
    x: Value,
    axis: Value | None = None,
    *,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    vector = op.Reshape(x, [-1]) if flatten or x.rank == 0 else x
    y = op.CumSum(
        vector, -1 if axis is None else op.scalar(axis, "int64"), exclusive=exclusive, reverse=reverse
    )
    return y if flatten or x.rank else op.scalar(y)
