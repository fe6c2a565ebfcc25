"""Reductions along axes."""

import math
from collections.abc import Callable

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


def _plain(
    pir_types: str,
    legacy_types: str,
    compute: Callable[[Emitter, Value, list[int] | None, bool, bool], Value],
) -> None:
    @pir.rule(pir_types)
    @legacy.rule(legacy_types, "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
    def rule(
        op: Emitter,
        x: Value,
        axes: Axes | None = None,
        *,
        axis: list[int] | None = None,
        keepdim: bool = False,
        reduce_all: bool = False,
    ) -> Value:
        return compute(op, x, axes or axis, keepdim, reduce_all)


_plain("max amax", "reduce_max reduce_amax", lambda op, x, *how: _extremum(op, "ReduceMax", x, *how))
_plain("min amin", "reduce_min reduce_amin", lambda op, x, *how: _extremum(op, "ReduceMin", x, *how))
_plain("prod", "reduce_prod", lambda op, x, *how: _reduce(op, "ReduceProd", x, *how))
_plain(
    "any",
    "reduce_any",
    lambda op, x, *how: _reduce(op, "ReduceMax", op.cast(op.cast(x, "bool"), "uint8"), *how) > 0,
)
_plain(
    "all",
    "reduce_all",
    lambda op, x, *how: _reduce(op, "ReduceMin", op.cast(op.cast(x, "bool"), "uint8"), *how) > 0,
)
