"""Mathematical functions of one tensor."""

import math
from collections.abc import Callable

from graphferry.exporter.composites.math import complex_maths, elementary
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.elementwise import as_real
from graphferry.ir.types import is_float


def _of_reals(op_type: str, compute: Callable[[Emitter, Value], Value]) -> None:
    @pir.rule(op_type)
    @legacy.rule(op_type, "X -> Out")
    def rule(op: Emitter, x: Value | Complex) -> Value | Complex:
        if isinstance(x, Value):
            return compute(op, as_real(op, x))
        if op_type not in complex_maths.FUNCTIONS:
            raise Unsupported("takes a complex tensor, which its rule does not handle")
        return complex_maths.FUNCTIONS[op_type](op, x)


def _same_as(op_type: str) -> None:
    _of_reals(op_type, lambda op, x: op.several(op_type.capitalize(), 1, x)[0])


for _name in (
    "acos acosh asin asinh atan atanh cos cosh erf exp log reciprocal sigmoid sin sinh sqrt tan tanh".split()
):
    _same_as(_name)
_of_reals("rsqrt", lambda op, x: op.Reciprocal(op.Sqrt(x)))
_of_reals("expm1", elementary.expm1)
_of_reals("log1p", elementary.log1p)
_of_reals("log2", lambda op, x: op.cast(op.Log(op.cast(x, "float64")) / math.log(2), x.dtype))
_of_reals("log10", lambda op, x: op.cast(op.Log(op.cast(x, "float64")) / math.log(10), x.dtype))


@pir.rule("abs")
@legacy.rule("abs", "X -> Out")
def absolute(op: Emitter, x: Value | Complex) -> Value:
    return op.Abs(x) if isinstance(x, Value) else complex_maths.size(op, x)


@pir.rule("square")
@legacy.rule("square", "X -> Out")
def square(op: Emitter, x: Value | Complex) -> Value | Complex:
    return x * x if isinstance(x, Value) else x.product(x)


@pir.rule("isnan")
@legacy.rule("isnan_v2", "X -> Out")
def is_nan(op: Emitter, x: Value) -> Value:
    return op.IsNaN(as_real(op, x))


@pir.rule("isinf")
@legacy.rule("isinf_v2", "X -> Out")
def is_inf(op: Emitter, x: Value) -> Value:
    return op.IsInf(as_real(op, x))


@pir.rule("isfinite")
@legacy.rule("isfinite_v2", "X -> Out")
def is_finite(op: Emitter, x: Value) -> Value:
    return elementary.is_finite(op, as_real(op, x))


@pir.rule("floor")
@legacy.rule("floor", "X -> Out")
def floor(op: Emitter, x: Value) -> Value:
    return op.Floor(x) if is_float(x.dtype) else x


@pir.rule("ceil")
@legacy.rule("ceil", "X -> Out")
def ceil(op: Emitter, x: Value) -> Value:
    return op.Ceil(x) if is_float(x.dtype) else x


@pir.rule("trunc")
@legacy.rule("trunc", "X -> Out")
def trunc(op: Emitter, x: Value) -> Value:
    return elementary.truncate(op, x)


@pir.rule("round")
@legacy.rule("round", "X -> Out")
def round_(op: Emitter, x: Value, *, decimals: int = 0) -> Value:
    def whole(y: Value) -> Value:
        return op.Round(y) if release(op) >= (3, 1) else elementary.round_half_away(op, y)

    if not is_float(x.dtype):
        return x if decimals >= 0 else op.cast(round_(op, op.cast(x, "float64"), decimals=decimals), x.dtype)
    unit = 10.0 ** abs(decimals)
    return whole(x) if decimals == 0 else whole(x * unit) / unit if decimals > 0 else whole(x / unit) * unit


@pir.rule("rint")
def rint(op: Emitter, x: Value) -> Value:
    return op.Round(x) if is_float(x.dtype) else x


@pir.rule("sign")
@legacy.rule("sign", "X -> Out")
def sign(op: Emitter, x: Value | Complex) -> Value | Complex:
    return op.Sign(x) if isinstance(x, Value) else complex_maths.sign(op, x)


@pir.rule("clip")
@legacy.rule("clip", "X, Min|min, Max|max -> Out")
def clip(op: Emitter, x: Value, low: Value, high: Value) -> Value:
    return op.Clip(x, op.scalar(low, x.dtype), op.scalar(high, x.dtype))
