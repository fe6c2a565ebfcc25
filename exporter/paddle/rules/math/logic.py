"""Comparisons, logic and bits."""

from graphferry.exporter.composites.math import bits, complex_maths
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Const, Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.elementwise import Binary, binary
from graphferry.ir.types import is_float


def _equal(op: Emitter, x: Value, y: Value) -> Value:
    """Before 3.1, Paddle took floats that are less than 1e-8 apart to be equal."""
    if not is_float(x.dtype) or release(op) >= (3, 1):
        return op.Equal(x, y)
    return op.Equal(x, y) | (op.cast(op.Abs(x - y), "float64") < 1e-8)


def _logic(onnx_type: str) -> Binary:
    return lambda op, x, y: op.several(onnx_type, 1, op.cast(x, "bool"), op.cast(y, "bool"))[0]


def _bitwise(onnx_type: str) -> Binary:
    return lambda op, x, y: op.several(onnx_type if x.dtype == "bool" else f"Bitwise{onnx_type}", 1, x, y)[0]


binary("equal", "equal", _equal, complex_maths.equal)
binary(
    "not_equal",
    "not_equal",
    lambda op, x, y: ~_equal(op, x, y),
    lambda op, x, y: ~complex_maths.equal(op, x, y),
)
binary("less_than", "less_than", lambda op, x, y: x < y)
binary("less_equal", "less_equal", lambda op, x, y: x <= y)
binary("greater_than", "greater_than", lambda op, x, y: x > y)
binary("greater_equal", "greater_equal", lambda op, x, y: x >= y)
for _name in ("and", "or", "xor"):
    binary(f"logical_{_name}", f"logical_{_name}", _logic(_name.capitalize()))
    binary(f"bitwise_{_name}", f"bitwise_{_name}", _bitwise(_name.capitalize()))


@pir.rule("logical_not")
@legacy.rule("logical_not", "X -> Out")
def logical_not(op: Emitter, x: Value) -> Value:
    return ~op.cast(x, "bool")


@pir.rule("bitwise_not")
@legacy.rule("bitwise_not", "X -> Out")
def bitwise_not(op: Emitter, x: Value) -> Value:
    return ~x if x.dtype == "bool" else op.BitwiseNot(x)


def _shift_count(op: Emitter, count: Value) -> tuple[Value, Value]:
    """Return whether the count is less than the width, and a count that is. A negative one is too large."""
    fits = (count >= 0) & (count < bits.width(count.dtype))
    return fits, op.Where(fits, count, bits.width(count.dtype) - 1)


@pir.rule("bitwise_left_shift", ignores="is_arithmetic")
def left_shift(op: Emitter, x: Value, count: Value) -> Value:
    fits, count = _shift_count(op, count)
    return op.Where(fits, bits.shift_left(op, x, count), 0)


@pir.rule("bitwise_right_shift")
def right_shift(op: Emitter, x: Value, count: Value, *, is_arithmetic: bool = True) -> Value:
    fits, count = _shift_count(op, count)
    y = bits.shift_right(op, x, count, arithmetic=is_arithmetic)
    return y if is_arithmetic and x.dtype.kind == "i" else op.Where(fits, y, 0)


@pir.rule("isclose")
@legacy.rule("isclose", "Input, Other, Rtol|rtol, Atol|atol -> Out")
def is_close(
    op: Emitter,
    x: Value,
    y: Value,
    rtol: Const[float] = 1e-5,
    atol: Const[float] = 1e-8,
    *,
    equal_nan: bool = False,
) -> Value:
    x, y = (v if is_float(v.dtype) else op.cast(v, "float64") for v in (x, y))
    gap, allowed = op.Abs(x - y), op.cast(op.Abs(op.cast(y, "float64")) * rtol + atol, x.dtype)
    close = op.Equal(x, y) | (gap <= allowed) | (gap - allowed <= 1e-15)
    return close | (op.IsNaN(x) & op.IsNaN(y)) if equal_nan else close


@pir.rule("allclose")
@legacy.rule("allclose", "Input, Other, Rtol|rtol, Atol|atol -> Out")
def all_close(
    op: Emitter,
    x: Value,
    y: Value,
    rtol: Const[float] = 1e-5,
    atol: Const[float] = 1e-8,
    *,
    equal_nan: bool = False,
) -> Value:
    return Over(op).all(is_close(op, x, y, rtol, atol, equal_nan=equal_nan))


@pir.rule("equal_all")
@legacy.rule("equal_all", "X, Y -> Out", ignores="axis")
def equal_all(op: Emitter, x: Value, y: Value) -> Value:
    """Tensors of different shapes are unequal, so only as many elements are compared as both have."""
    if x.rank != y.rank:
        return op.constant(False)
    count = op.ints(op.Min(op.Size(x), op.Size(y)))
    first, second = (op.Slice(op.Reshape(v, [-1]), [0], count) for v in (x, y))
    return Over(op).all(op.Equal(op.Shape(x), op.Shape(y))) & Over(op).all(_equal(op, first, second))


@legacy.rule("isnan", "X -> Out")
def has_nan(op: Emitter, x: Value) -> Value:
    return op.Reshape(Over(op).any(op.IsNaN(op.cast(x, "float64"))), [1])


@legacy.rule("isinf", "X -> Out")
def has_inf(op: Emitter, x: Value) -> Value:
    return op.Reshape(Over(op).any(op.IsInf(op.cast(x, "float64"))), [1])
