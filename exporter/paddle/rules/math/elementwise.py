"""Arithmetic, element by element."""

from graphferry.exporter.composites.math import bits, complex_maths, elementary
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.exporter.paddle.elementwise import Binary, binary
from graphferry.ir.types import is_float


def _floor_divide(op: Emitter, x: Value, y: Value) -> Value:
    if not is_float(x.dtype):
        return elementary.floor_quotient(op, x, y)
    return op.Where(op.Equal(y, 0), x / y, op.Round((x - elementary.remainder(op, x, y)) / y))


def _power(op: Emitter, x: Value, y: Value) -> Value:
    """Paddle raises integers as float64s, so a negative power is cut to a whole number."""
    return (
        op.Pow(x, y)
        if is_float(x.dtype)
        else op.cast(op.Pow(op.cast(x, "float64"), op.cast(y, "float64")), x.dtype)
    )


def _heaviside(op: Emitter, x: Value, y: Value) -> Value:
    if release(op) < (3, 1) and x.rank < y.rank:  # which put the operand of higher rank first
        x, y = y, x
    return op.Where(op.Equal(x, 0), y, op.cast(x > 0, x.dtype))


def _ignoring_nan(onnx_type: str) -> Binary:
    def compute(op: Emitter, x: Value, y: Value) -> Value:
        if is_float(x.dtype):
            x, y = op.Where(op.IsNaN(x), y, x), op.Where(op.IsNaN(y), x, y)
        return op.several(onnx_type, 1, x, y)[0]

    return compute


binary("add", "elementwise_add grad_add", lambda op, x, y: x + y, complex_maths.add)
binary("subtract", "elementwise_sub minus", lambda op, x, y: x - y, complex_maths.subtract)
binary("multiply", "elementwise_mul", lambda op, x, y: x * y, complex_maths.multiply)
binary("divide", "elementwise_div", lambda op, x, y: x / y, complex_maths.divide)
binary("trunc_divide", "", lambda op, x, y: elementary.truncate(op, x / y))
binary("floor_divide", "elementwise_floordiv", _floor_divide)
binary("remainder", "elementwise_mod", elementary.remainder)
binary("elementwise_pow", "elementwise_pow", _power, complex_maths.power)
binary("maximum", "elementwise_max", lambda op, x, y: op.Max(x, y))
binary("minimum", "elementwise_min", lambda op, x, y: op.Min(x, y))
binary("fmax", "elementwise_fmax", _ignoring_nan("Max"))
binary("fmin", "elementwise_fmin", _ignoring_nan("Min"))
binary("heaviside", "elementwise_heaviside", _heaviside)
binary("copysign", "", elementary.copy_sign)


@pir.rule("nextafter")
@legacy.rule("nextafter", "x, y -> out")
def next_after(op: Emitter, x: Value, towards: Value) -> Value:
    return bits.next_after(op, x, towards)


@pir.rule("lerp")
@legacy.rule("lerp", "X, Y, Weight -> Out")
def lerp(op: Emitter, x: Value, y: Value, weight: Value) -> Value:
    return x + op.cast(weight, x.dtype) * (y - x)


@pir.rule("pow")
@legacy.rule("pow", "X, FactorTensor -> Out", y="factor")
def power(op: Emitter, x: Value | Complex, tensor: Value | None = None, *, y: float = 1.0) -> Value | Complex:
    exponent = op.constant(y, "float64") if tensor is None else op.scalar(tensor)
    if isinstance(x, Complex):
        return complex_maths.power(op, x, Complex.of(exponent))
    if is_float(x.dtype):
        return op.Pow(x, op.cast(exponent, x.dtype))
    if tensor is not None or y < 0 or y % 1:
        raise Unsupported(f"raises {x.dtype} to a power that may not give whole numbers")
    return elementary.integer_power(op, x, op.cast(exponent, x.dtype))


@pir.rule("where")
@legacy.rule("where", "Condition, X, Y -> Out")
def where(op: Emitter, condition: Value, x: Value | Complex, y: Value | Complex) -> Value | Complex:
    if isinstance(x, Value) and isinstance(y, Value):
        return op.Where(condition, x, y)
    return complex_maths.where(op, condition, Complex.of(x), Complex.of(y))


@pir.rule("add_n")
@legacy.rule("sum", "X -> Out")
def add_n(op: Emitter, inputs: list[Value]) -> Value:
    return sum(inputs[1:], inputs[0])


@pir.rule("scale")
@legacy.rule("scale", "X, ScaleTensor|scale -> Out")
def scale(
    op: Emitter,
    x: Value | Complex,
    factor: Value | None = None,
    *,
    bias: float = 0.0,
    bias_after_scale: bool = True,
) -> Value | Complex:
    if isinstance(x, Complex):
        return Complex(_scaled(op, x.real, factor, bias, bias_after_scale), _scaled(op, x.imaginary, factor))
    return _scaled(op, x, factor, bias, bias_after_scale)


def _scaled(
    op: Emitter, x: Value, factor: Value | None, bias: float = 0.0, bias_after_scale: bool = True
) -> Value:
    # Both numbers take the dtype of x first, so integers are scaled exactly, by a truncated factor.
    factor = op.scalar(op.constant(1) if factor is None else factor, x.dtype)
    shift = op.cast(op.constant(bias, "float64"), x.dtype)
    y = x + shift if bias and not bias_after_scale else x
    y = y if factor.constant == 1 else y * factor
    return y + shift if bias and bias_after_scale else y


@pir.rule("increment")
@legacy.rule("increment", "X -> Out", value="step")
def increment(op: Emitter, x: Value, *, value: float = 1.0) -> Value:
    return _scaled(op, x, None, value)


@pir.rule("cast")
@legacy.rule("cast transfer_dtype", "X -> Out", ignores="in_dtype", dtype="out_dtype")
def cast(op: Emitter, x: Value | Complex, *, dtype: Spelling) -> Value | Complex:
    return complex_maths.cast(op, x, dtype_of(dtype))


@pir.rule("assign")
@partwise
def assign(op: Emitter, x: Value) -> Value:
    return x
