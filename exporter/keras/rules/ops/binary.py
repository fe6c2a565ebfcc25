"""Arithmetic, comparisons and selection, element by element."""

import math
from collections.abc import Callable
from typing import Any

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import indexing, slicing
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.functions import alike, applied, function, tensor, wrappers
from graphferry.exporter.keras.precision import widened
from graphferry.exporter.keras.promotion import as_number, promoted
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import is_float

Binary = Callable[[Emitter, Value, Value], Value]

wrappers(
    {
        "tf.bitwise.bitwise_and": "BitwiseAnd x y",
        "tf.bitwise.bitwise_or": "BitwiseOr x y",
        "tf.bitwise.bitwise_xor": "BitwiseXor x y",
        "tf.bitwise.left_shift": "LeftShift x y",
        "tf.bitwise.right_shift": "RightShift x y",
        "tf.math.add": "AddV2 x y",
        "tf.math.add_n": "AddN inputs",
        "tf.math.atan2": "Atan2 y x",
        "tf.math.divide_no_nan": "DivNoNan x y",
        "tf.math.equal": "Equal x y",
        "tf.math.floordiv": "FloorDiv x y",
        "tf.math.floormod": "FloorMod x y",
        "tf.math.greater": "Greater x y",
        "tf.math.greater_equal": "GreaterEqual x y",
        "tf.math.less": "Less x y",
        "tf.math.less_equal": "LessEqual x y",
        "tf.math.logical_and": "LogicalAnd x y",
        "tf.math.logical_or": "LogicalOr x y",
        "tf.math.logical_xor": "NotEqual x y",
        "tf.math.maximum": "Maximum x y",
        "tf.math.minimum": "Minimum x y",
        "tf.math.multiply": "Mul x y",
        "tf.math.multiply_no_nan": "MulNoNan x y",
        "tf.math.not_equal": "NotEqual x y",
        "tf.math.pow": "Pow x y",
        "tf.math.scalar_mul": "Mul scalar x",
        "tf.math.squared_difference": "SquaredDifference x y",
        "tf.math.subtract": "Sub x y",
        "tf.math.xdivy": "Xdivy x y",
        "tf.math.xlog1py": "Xlog1py x y",
        "tf.math.xlogy": "Xlogy x y",
        "tf.realdiv": "RealDiv x y",
        "tf.truncatediv": "TruncateDiv x y",
        "tf.truncatemod": "TruncateMod x y",
        "tf.compat.v1.where": "Select condition x y",
    }
)


@function("tf.math.truediv")
def true_divide(op: Emitter, x: Any, y: Any) -> Any:
    """Integers of 32 bits and more are divided as doubles."""
    if isinstance(x, Complex) or isinstance(y, Complex):
        return applied(op, "RealDiv", x, y)
    x, y = alike(op, x, y)
    dtype = x.dtype if is_float(x.dtype) else "float64" if x.dtype.itemsize >= 4 else "float32"
    return op.cast(x, dtype) / op.cast(y, dtype)


@function("tf.nn.bias_add")
def bias_add(op: Emitter, value: Value, bias: Any, data_format: str | None = None) -> Any:
    is_first = (data_format or "").startswith("NC")
    return applied(op, "BiasAdd", value, bias, data_format="NCHW" if is_first else "NHWC")


def _add(op: Emitter, x: Value, y: Value) -> Value:
    """Keras 3.7 to 3.15 take any `y` with one long axis for a bias, on the first of two axes that it fits."""
    long = [size for size in y.type.shape or () if size != 1]
    is_vector = len(long) == 1 and isinstance(long[0], int) and len(x.type.shape or ()) > 1
    if is_vector and (3, 7) <= keras_version(op) < (3, 16):
        for axis in (x.rank - 1, 1):
            if x.shape[axis] == long[0]:
                return x + along(op, op.Reshape(y, [-1]), axis, x.rank)
    return _raw("AddV2")(op, x, y)


def _floor_divide(op: Emitter, x: Value, y: Value) -> Value:
    """Since 3.16, floats are divided as in Python, where 1 // 0.1 is 9."""
    if not is_float(x.dtype) or keras_version(op) < (3, 16):
        return _raw("FloorDiv")(op, x, y)
    a, b = op.cast(x, widened(x.dtype)), op.cast(y, widened(y.dtype))
    rest = elementary.truncated_remainder(op, a, b)
    is_short = ~op.Equal(rest, 0) & op.Xor(rest < 0, b < 0)
    quotient = op.Round((a - rest) / b - op.cast(is_short, a.dtype))
    return op.cast(op.Where(op.Equal(b, 0), a / b, quotient), x.dtype)


def _raw(op_type: str) -> Binary:
    return lambda op, x, y: raw_op(op, op_type, x, y)


def _despite_nan(op_type: str) -> Binary:
    def compute(op: Emitter, x: Value, y: Value) -> Value:
        best = op.apply(op_type, x, y)
        return op.Where(op.IsNaN(x), y, op.Where(op.IsNaN(y), x, best)) if is_float(x.dtype) else best

    return compute


def _hypot(op: Emitter, x: Value, y: Value) -> Value:
    larger, smaller = op.Max(op.Abs(x), op.Abs(y)), op.Min(op.Abs(x), op.Abs(y))
    ratio = op.Where(op.Equal(larger, smaller), 1, smaller / larger)
    return op.Where(op.IsInf(x) | op.IsInf(y), math.inf, larger * op.Sqrt(1 + ratio * ratio))


def _promoting(table: dict[str, Binary], *, weak: bool = False, to_float: bool = False) -> None:
    def register(names: str, compute: Binary) -> None:
        @function(" ".join(f"ops.{name}" for name in names.split()))
        def rule(op: Emitter, x1: Any, x2: Any) -> Value:
            return compute(op, *promoted(op, x1, x2, weak=weak, to_float=to_float))

    for names, compute in table.items():
        register(names, compute)


_promoting(
    {
        "Add": _add,
        "FloorDivide": _floor_divide,
        "Fmax": _despite_nan("Max"),
        "Fmin": _despite_nan("Min"),
        "Maximum": _raw("Maximum"),
        "Minimum": _raw("Minimum"),
        "Multiply": _raw("Mul"),
        "Power": _raw("Pow"),
        "Subtract": _raw("Sub"),
        "BitwiseLeftShift LeftShift": _raw("LeftShift"),
        "BitwiseRightShift RightShift": _raw("RightShift"),
    },
    weak=True,
)
_promoting({"Divide TrueDivide": _raw("RealDiv"), "DivideNoNan": _raw("DivNoNan")}, weak=True, to_float=True)
_promoting({name: _raw(name) for name in "Equal Greater GreaterEqual Less LessEqual NotEqual".split()})
_promoting({name: _raw(name) for name in "BitwiseAnd BitwiseOr BitwiseXor".split()})
_promoting(
    {
        "Fmod": lambda op, x, y: elementary.truncated_remainder(op, as_number(op, x), as_number(op, y)),
        "LogicalAnd": lambda op, x, y: op.cast(x, "bool") & op.cast(y, "bool"),
        "LogicalOr": lambda op, x, y: op.cast(x, "bool") | op.cast(y, "bool"),
        "LogicalXor": lambda op, x, y: op.Xor(op.cast(x, "bool"), op.cast(y, "bool")),
        "Mod": lambda op, x, y: elementary.remainder(op, as_number(op, x), as_number(op, y)),
    }
)
_promoting(
    {
        "Arctan2": _raw("Atan2"),
        "Copysign": elementary.copy_sign,
        "FloatPower": _raw("Pow"),
        "Heaviside": lambda op, x, y: op.Where(op.Equal(x, 0), y, op.Relu(op.Sign(x))),
        "Hypot": _hypot,
        "Logaddexp": elementary.log_add_exp,
        "Logaddexp2": lambda op, x, y: (
            elementary.log_add_exp(op, x * math.log(2), y * math.log(2)) / math.log(2)
        ),
    },
    to_float=True,
)


@function("ops.Isclose")
def is_close(
    op: Emitter, x1: Any, x2: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Value:
    x, y = promoted(op, x1, x2)
    if not is_float(x.dtype):
        return op.Equal(x, y)
    close = op.Abs(x - y) <= atol + rtol * op.Abs(y)
    if keras_version(op) >= (3, 16):
        close = (close & elementary.is_finite(op, x) & elementary.is_finite(op, y)) | op.Equal(x, y)
    return close | (op.IsNaN(x) & op.IsNaN(y)) if equal_nan else close


@function("ops.IsIn", ignores="assume_unique")
def is_in(op: Emitter, x1: Any, x2: Any, *, invert: bool = False) -> Value:
    x, members = promoted(op, x1, x2)
    found = Over(op, [-1]).any(op.Equal(op.Unsqueeze(x, [-1]), op.Reshape(members, [-1])))
    return ~found if invert else found


@function("ops.Nonzero")
def nonzero(op: Emitter, x: Value) -> list[Value]:
    return slicing.unstack(op, op.cast(indexing.nonzero(op, x), "int32"), 1, x.rank)


@function("ops.Where")
def where(op: Emitter, condition: Any, x1: Any = None, x2: Any = None) -> Value | list[Value]:
    if x1 is None and x2 is None:
        return nonzero(op, condition)
    return op.Where(tensor(op, condition, "bool"), *promoted(op, x1, x2, weak=True))


@function("tf.where")
def tf_where(op: Emitter, condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return raw_op(op, "Where", condition)
    return applied(op, "SelectV2", condition, x, y)
