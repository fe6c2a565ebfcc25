"""Sums and means along axes."""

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
