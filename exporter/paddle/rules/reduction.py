"""Reductions along axes, and running ones."""

import math
from collections.abc import Callable

from graphferry.exporter.helpers import scans
from graphferry.exporter.helpers.layout import along
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import as_dtype, is_float

Axes = Const[list[int]]


def _reduce(
    op: Emitter, onnx_type: str, x: Value, axes: list[int] | None, keepdim: bool, reduce_all: bool
) -> Value:
    if x.rank == 0:
        return x
    chosen = range(x.rank) if reduce_all or not axes else sorted({x.axis(axis) for axis in axes})
    return op.several(onnx_type, 1, x, list(chosen), keepdims=keepdim)[0]


@pir.rule("mean")
@legacy.rule("reduce_mean", "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
def mean(
    op: Emitter, x: Value, axes: Axes | None = None, *, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    if not is_float(x.dtype):
        raise Unsupported(f"averages {x.dtype}", "Cast to a float first, and save the model again")
    return _reduce(op, "ReduceMean", x, axes, keepdim, reduce_all)


@pir.rule("sum")
@legacy.rule("reduce_sum", "X, dim -> Out", ignores="in_dtype", keepdim="keep_dim", dtype="out_dtype")
def total(
    op: Emitter,
    x: Value,
    axes: Axes | None = None,
    *,
    dtype: Spelling = None,
    keepdim: bool = False,
    reduce_all: bool = False,
) -> Value:
    usual = as_dtype("int64") if x.dtype in ("bool", "int32") else x.dtype
    return _reduce(op, "ReduceSum", op.cast(x, dtype_of(dtype, usual)), axes, keepdim, reduce_all)


def _extremum(
    op: Emitter, onnx_type: str, x: Value, axes: list[int] | None, keepdim: bool, reduce_all: bool
) -> Value:
    best = _reduce(op, onnx_type, x, axes, keepdim, reduce_all)
    if not is_float(x.dtype):
        return best
    # Whether onnxruntime passes a NaN on depends on where it lies.
    return best + _reduce(op, "ReduceSum", op.Where(op.IsNaN(x), x, 0), axes, keepdim, reduce_all)


@pir.rule("max")
@legacy.rule("reduce_max", "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
def maximum(
    op: Emitter, x: Value, axes: Axes | None = None, *, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return _extremum(op, "ReduceMax", x, axes, keepdim, reduce_all)


@pir.rule("min")
@legacy.rule("reduce_min", "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
def minimum(
    op: Emitter, x: Value, axes: Axes | None = None, *, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return _extremum(op, "ReduceMin", x, axes, keepdim, reduce_all)


@pir.rule("p_norm", ignores="epsilon")
@legacy.rule("p_norm", "X -> Out", ignores="epsilon")
def p_norm(
    op: Emitter,
    x: Value,
    *,
    porder: float = 2.0,
    axis: int = -1,
    keepdim: bool = False,
    asvector: bool = False,
) -> Value:
    def over(onnx_type: str, terms: Value) -> Value:
        return _reduce(op, onnx_type, terms, [axis], keepdim, asvector)

    if math.isinf(porder):
        return _extremum(op, "ReduceMax" if porder > 0 else "ReduceMin", op.Abs(x), [axis], keepdim, asvector)
    if porder == 0:
        return over("ReduceSum", op.cast(~op.Equal(x, 0), x.dtype))
    if porder == 2:
        return op.Sqrt(over("ReduceSum", x * x))
    return op.Pow(
        over("ReduceSum", op.Pow(op.Abs(x), op.constant(porder, x.dtype))), op.constant(1 / porder, x.dtype)
    )


@pir.rule("cumprod")
@legacy.rule("cumprod", "X -> Out")
def cumprod(op: Emitter, x: Value, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Value:
    if x.rank == 0:
        return op.constant(1, x.dtype) if exclusive else x
    axis, size = x.axis(dim), op.size(x, dim)
    positions = op.Range(0, size, 1)

    def earlier(y: Value, distance: Value | int) -> Value:
        source = positions + distance if reverse else positions - distance
        inside = along(op, (source >= 0) & (source < size), axis, x.rank)
        return op.Where(inside, op.Gather(y, op.Clip(source, 0, size - 1), axis=axis), 1)

    return scans.doubling(
        op, size, [earlier(x, 1) if exclusive else x], lambda reach, y: [y * earlier(y, reach)]
    )[0]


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
