"""Reductions along axes."""

from collections.abc import Callable, Sequence

import numpy as np

from graphferry.exporter.composites.math import complex_maths
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.paddle.axes import over
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import as_dtype, is_float


@pir.rule("mean")
@legacy.rule("reduce_mean", "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
@partwise
def mean(
    op: Emitter, x: Value, axes: Ints | None = None, *, keepdim: bool = False, reduce_all: bool = False
) -> Value:
    if x.dtype == "bool":
        raise Unsupported("averages bool", "Cast to a float first, and save the model again")
    return over(op, x, axes, keepdim, reduce_all).mean(x)


@pir.rule("mean_all")
@legacy.rule("mean", "X -> Out")
@partwise
def mean_all(op: Emitter, x: Value) -> Value:
    return Over(op).mean(x)


@pir.rule("sum")
@legacy.rule("reduce_sum", "X, dim -> Out", ignores="in_dtype", keepdim="keep_dim", dtype="out_dtype")
def total(
    op: Emitter,
    x: Value | Complex,
    axes: Ints | None = None,
    *,
    dtype: Spelling = None,
    keepdim: bool = False,
    reduce_all: bool = False,
) -> Value | Complex:
    if isinstance(x, Complex):
        z = complex_maths.cast(op, x, dtype_of(dtype, np.result_type(x.real.dtype, "complex64")))
    else:
        z = complex_maths.cast(
            op, x, dtype_of(dtype, as_dtype("int64") if x.dtype in ("bool", "int32") else x.dtype)
        )
    add_up = over(op, x if isinstance(x, Value) else x.real, axes, keepdim, reduce_all).sum
    return add_up(z) if isinstance(z, Value) else z.map(add_up)


@pir.rule("nansum")
def nan_sum(
    op: Emitter, x: Value, *, axis: Ints | None = None, dtype: Spelling = None, keepdim: bool = False
) -> Value | Complex:
    return total(
        op, op.Where(op.IsNaN(x), 0, x) if is_float(x.dtype) else x, axis, dtype=dtype, keepdim=keepdim
    )


@pir.rule("reduce_as")
def reduce_as(op: Emitter, x: Value, target: Value) -> Value:
    """Sum over the axes along which `target` would broadcast."""
    x = op.cast(x, "int64") if x.dtype in ("bool", "int32") else x
    sizes = op.ints([1] * (x.rank - target.rank), op.Shape(target))
    axes = op.Reshape(op.NonZero(op.Equal(sizes, 1)), [-1])
    return op.reshape(Over(op, axes, keepdims=True).sum(x), op.Shape(target))


def _plain(pir_types: str, legacy_types: str, compute: Callable[[Over, Value], Value]) -> None:
    @pir.rule(pir_types)
    @legacy.rule(legacy_types, "X, dim -> Out", ignores="in_dtype out_dtype", keepdim="keep_dim")
    def rule(
        op: Emitter,
        x: Value,
        axes: Ints | None = None,
        *,
        axis: list[int] | None = None,
        keepdim: bool = False,
        reduce_all: bool = False,
    ) -> Value:
        return compute(over(op, x, axis if axes is None else axes, keepdim, reduce_all), x)


_plain("max amax", "reduce_max reduce_amax", Over.max)
_plain("min amin", "reduce_min reduce_amin", Over.min)
_plain("prod", "reduce_prod", Over.product)
_plain("any", "reduce_any", Over.any)
_plain("all", "reduce_all", Over.all)
_plain("variance", "", Over.variance)


@pir.rule("logsumexp")
@legacy.rule("logsumexp", "X -> Out")
def log_sum_exp(
    op: Emitter, x: Value, *, axis: Sequence[int] = (0,), keepdim: bool = False, reduce_all: bool = False
) -> Value:
    return over(op, x, axis, keepdim, reduce_all).log_sum_exp(x)


@pir.rule("var", ignores="unbiased")
def variance(
    op: Emitter, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, correction: float = 1
) -> Value:
    return op.Relu(over(op, x, axis, keepdim).variance(x, correction))  # `correction` may exceed the count


@pir.rule("std", ignores="unbiased")
def deviation(
    op: Emitter, x: Value, *, axis: Sequence[int] = (), keepdim: bool = False, correction: float = 1
) -> Value:
    return op.Sqrt(variance(op, x, axis=axis, keepdim=keepdim, correction=correction))
