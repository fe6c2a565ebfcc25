"""Arithmetic and selection, element by element."""

import functools

from graphferry.exporter.composites.math import bits, complex_maths, elementary
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.elementwise import Binary, ComplexBinary, binary
from graphferry.ir.types import STRING, is_float


def _add(op: Emitter, x: Value, y: Value) -> Value:
    return op.StringConcat(x, y) if x.dtype == STRING else x + y


def _power(op: Emitter, x: Value, y: Value) -> Value:
    if is_float(x.dtype):
        return op.Pow(x, y)
    return elementary.integer_power(op, x, checked(op, y, y >= 0, "integers have no negative powers"))


def _floor_divide(op: Emitter, x: Value, y: Value) -> Value:
    if not is_float(x.dtype):
        return elementary.floor_quotient(op, x, y)
    return op.Floor(elementary.rounded(op, x / y))


def _squared_difference(op: Emitter, x: Value, y: Value) -> Value:
    difference = elementary.rounded(op, x - y)
    return difference * difference


def _squared_distance(op: Emitter, x: Complex, y: Complex) -> Complex:
    return Complex.of(complex_maths.squared_size(complex_maths.subtract(op, x, y)))


def _zero_with(position: int, op_type: str, compute: Binary, on_complex: ComplexBinary) -> None:
    """Register an operator whose result is 0 wherever one of its operands is."""

    def of_complex(op: Emitter, *pair: Complex) -> Complex:
        is_zero = complex_maths.is_zero(op, pair[position])
        return on_complex(op, *pair).map(lambda part: op.Where(is_zero, 0, part))

    binary(
        op_type, lambda op, *pair: op.Where(op.Equal(pair[position], 0), 0, compute(op, *pair)), of_complex
    )


binary("Add AddV2 AssignAdd AssignAddVariableOp", _add, complex_maths.add)
binary("Sub AssignSub AssignSubVariableOp", lambda op, x, y: x - y, complex_maths.subtract)
binary("Mul", lambda op, x, y: x * y, complex_maths.multiply)
binary("Div RealDiv", lambda op, x, y: x / y, complex_maths.divide)
binary("TruncateDiv", lambda op, x, y: elementary.truncate(op, elementary.rounded(op, x / y)))
binary("FloorDiv", _floor_divide)
binary("Mod TruncateMod", elementary.truncated_remainder)
binary("FloorMod", elementary.remainder)
binary("Pow", _power, complex_maths.power)
binary("Maximum", lambda op, x, y: op.Max(x, y))
binary("Minimum", lambda op, x, y: op.Min(x, y))
binary("SquaredDifference", _squared_difference, _squared_distance)
binary("Atan2", lambda op, y, x: elementary.in_float32(op, elementary.atan2, y, x))
binary("NextAfter", bits.next_after)
binary("BiasAddV1", _add, complex_maths.add)
_zero_with(1, "DivNoNan", lambda op, x, y: x / y, complex_maths.divide)
_zero_with(1, "MulNoNan", lambda op, x, y: x * y, complex_maths.multiply)
_zero_with(0, "Xdivy", lambda op, x, y: x / y, complex_maths.divide)
_zero_with(0, "Xlogy", lambda op, x, y: x * op.Log(y), lambda op, x, y: x.product(complex_maths.log(op, y)))
_zero_with(
    0,
    "Xlog1py",
    lambda op, x, y: x * elementary.log1p(op, y),
    lambda op, x, y: x.product(complex_maths.log1p(op, y)),
)


@tf.rule("AddN AccumulateNV2", ignores="shape")
def add_n(op: Emitter, inputs: list[Value | Complex]) -> Value | Complex:
    if reals := [x for x in inputs if isinstance(x, Value)]:
        return sum(reals[1:], reals[0])
    return functools.reduce(functools.partial(complex_maths.add, op), map(Complex.of, inputs))


@tf.rule("BiasAdd")
def bias_add(op: Emitter, x: Value | Complex, bias: Value | Complex, *, data_format: str) -> Value | Complex:
    def add(x: Value, bias: Value) -> Value:
        return x + (with_trailing_axes(op, bias, x.rank - 2) if data_format == "NCHW" else bias)

    if isinstance(x, Value) and isinstance(bias, Value):
        return add(x, bias)
    x, bias = Complex.of(x), Complex.of(bias)
    return Complex(add(x.real, bias.real), add(x.imaginary, bias.imaginary))


@tf.rule("ClipByValue")
def clip(op: Emitter, x: Value, low: Value, high: Value) -> Value:
    return op.Max(op.Min(x, high), low)


@tf.rule("SelectV2")
def select(op: Emitter, condition: Value, x: Value | Complex, y: Value | Complex) -> Value | Complex:
    if isinstance(x, Value) and isinstance(y, Value):
        return op.Where(condition, x, y)
    return complex_maths.where(op, condition, Complex.of(x), Complex.of(y))


@tf.rule("Select")
def select_rows(op: Emitter, condition: Value, x: Value | Complex, y: Value | Complex) -> Value | Complex:
    """The condition lines up with the first axes, not the last."""
    like = x if isinstance(x, Value) else x.real
    if condition.type.shape == () and condition.constant is not None:
        return x if condition.constant else y
    if condition.type.shape is None or (condition.rank == 1 and like.type.shape is None):
        missing = op.Shape(op.Shape(like)) - op.Shape(op.Shape(condition))
        condition = op.reshape(condition, op.Shape(condition), op.Expand(1, missing))
    elif condition.rank == 1:
        condition = with_trailing_axes(op, condition, like.rank - 1)
    return select(op, condition, x, y)
