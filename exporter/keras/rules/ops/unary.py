"""Functions of one tensor, and casts."""

import math
from collections.abc import Callable
from typing import Any

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.functions import alike, applied, function, tensor, wrappers
from graphferry.exporter.keras.promotion import as_float, as_number, saturate_cast
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import is_float, lowest

Unary = Callable[[Emitter, Value], Value]

# TensorFlow's operator: its names in keras.ops and in tf.math
_OF_FLOATS = {
    "Acos": "Arccos acos",
    "Acosh": "Arccosh acosh",
    "Asin": "Arcsin asin",
    "Asinh": "Arcsinh asinh",
    "Atan": "Arctan atan",
    "Atanh": "Arctanh atanh",
    "BesselI0": "I0 bessel_i0",
} | {
    name: f"{name} {name.lower()}"
    for name in """Ceil Cos Cosh Erf Erfc Erfinv Exp Expm1 Floor Lgamma Log Log1p Reciprocal Rsqrt Sigmoid Sin
    Sinh Sqrt Tan Tanh""".split()
}


def _of_floats(op_type: str, keras_name: str, tf_name: str) -> None:
    function(f"ops.{keras_name}")(lambda op, x: raw_op(op, op_type, as_float(op, x)))
    wrappers({f"tf.math.{tf_name}": f"{op_type} x"})


for _op_type, _names in _OF_FLOATS.items():
    _of_floats(_op_type, *_names.split())

wrappers(
    {
        "ops.BitwiseInvert ops.BitwiseNot tf.bitwise.invert": "Invert x",
        "ops.Negative tf.math.negative": "Neg x",
        "ops.Sign tf.math.sign": "Sign x",
        "tf.bitcast": "Bitcast input; type",
        "tf.math.digamma": "Digamma x",
        "tf.math.round tf.math.rint": "Round x",
        "tf.math.square": "Square x",
    }
)


def _is_special(op_type: str) -> Unary:
    return lambda op, x: raw_op(op, op_type, x if is_float(x.dtype) else op.cast(x, "float32"))


def _in_floats(compute: Unary) -> Unary:
    return lambda op, x: compute(op, as_float(op, x))


_FORMULAS: dict[str, Unary] = {
    "ops.Cbrt": _in_floats(lambda op, x: op.Sign(x) * op.Pow(op.Abs(x), op.constant(1 / 3, x.dtype))),
    "ops.Copy ops.StopGradient tf.identity tf.stop_gradient": lambda op, x: x,
    "ops.Deg2rad": _in_floats(lambda op, x: x * (math.pi / 180)),
    "ops.Exp2": _in_floats(lambda op, x: op.Pow(op.constant(2, x.dtype), x)),
    "ops.Fabs": _in_floats(lambda op, x: op.Abs(x)),
    "ops.Isfinite tf.math.is_finite": _is_special("IsFinite"),
    "ops.Isinf tf.math.is_inf": _is_special("IsInf"),
    "ops.Isnan tf.math.is_nan": _is_special("IsNan"),
    "ops.Isneginf": _in_floats(lambda op, x: op.Equal(x, -math.inf)),
    "ops.Isposinf": _in_floats(lambda op, x: op.Equal(x, math.inf)),
    "ops.Log10": _in_floats(lambda op, x: op.Log(x) / math.log(10)),
    "ops.Log2": _in_floats(lambda op, x: op.Log(x) / math.log(2)),
    "ops.LogicalNot tf.math.logical_not": lambda op, x: ~op.cast(x, "bool"),
    "ops.Rad2deg": _in_floats(lambda op, x: x * (180 / math.pi)),
    "ops.Signbit": _in_floats(elementary.has_sign_bit),
    "ops.Sinc": _in_floats(lambda op, x: op.Where(op.Equal(x, 0), 1, op.Sin(x * math.pi) / (x * math.pi))),
    "ops.Square": lambda op, x: raw_op(op, "Square", as_number(op, x)),
    "ops.Trunc": lambda op, x: elementary.truncate(op, x) if is_float(x.dtype) else x,
    "tf.math.reciprocal_no_nan": lambda op, x: applied(op, "DivNoNan", 1, x),
}
for _types, _formula in _FORMULAS.items():
    function(_types)(_formula)


@function("ops.Abs ops.Absolute tf.math.abs")
def absolute(op: Emitter, x: Value | Complex) -> Any:
    if isinstance(x, Complex):
        return raw_op(op, "ComplexAbs", x, Tout=x.real.dtype.name)
    return x if x.dtype.kind in "bu" else op.Abs(x)


function("tf.debugging.check_numerics", ignores="message")(lambda op, x: x)


@function("ops.Round")
def round_(op: Emitter, x: Value, *, decimals: int = 0) -> Value:
    if decimals >= 0 and not is_float(x.dtype):
        return x
    if decimals == 0:
        return op.Round(x)
    real = x if is_float(x.dtype) else op.cast(x, "float32")
    return op.cast(op.Round(elementary.rounded(op, real * 10.0**decimals)) / 10.0**decimals, x.dtype)


@function("ops.NanToNum")
def nan_to_num(
    op: Emitter, x: Value, *, nan: float = 0, posinf: float | None = None, neginf: float | None = None
) -> Value:
    if not is_float(x.dtype):
        return x
    y = op.Where(op.IsNaN(x), nan, x)
    y = op.Where(op.Equal(y, math.inf), -lowest(x.dtype) if posinf is None else posinf, y)
    return op.Where(op.Equal(y, -math.inf), lowest(x.dtype) if neginf is None else neginf, y)


@function("ops.Clip")
@function("tf.clip_by_value", x_min="clip_value_min", x_max="clip_value_max")
def clip(op: Emitter, x: Any, x_min: Any, x_max: Any) -> Value:
    x, low, high = alike(op, as_number(op, x) if isinstance(x, Value) else x, x_min, x_max)
    if isinstance(x_min, int | float) and isinstance(x_max, int | float) and x_min <= x_max:
        return op.Clip(x, low, high)
    return op.Max(op.Min(x, high), low)


@keras.rule("ops.Array ops.Cast tf.cast")
@keras.rule("ops.ConvertToTensor", ignores="sparse ragged")
@keras.rule("tf.convert_to_tensor", ignores="dtype_hint preferred_dtype")
def cast(op: Emitter, x: Any, dtype: str | None = None) -> Any:
    """A tensor that has the dtype already is returned itself, and so with its mask."""
    x = x if isinstance(x, Complex) else tensor(op, x)
    is_as_wanted = dtype is None or (isinstance(x, Value) and x.dtype == dtype)
    return x if is_as_wanted else raw_op(op, "Cast", x, DstT=dtype)


function("ops.SaturateCast tf.dtypes.saturate_cast")(saturate_cast)
