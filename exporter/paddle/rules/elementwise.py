"""Arithmetic, comparisons and logic, element by element."""

from collections.abc import Callable

from graphferry.exporter.helpers.layout import with_trailing_axes
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import is_float

Binary = Callable[[Emitter, Value, Value], Value]


def _binary(
    pir_type: str,
    legacy_type: str,
    compute: Binary,
    on_complex: Callable[[Complex, Complex], Complex] | None = None,
) -> None:
    @pir.rule(pir_type)
    @legacy.rule(legacy_type, "X, Y -> Out")
    def rule(op: Emitter, x: Value | Complex, y: Value | Complex, *, axis: int = -1) -> Value | Complex:
        if isinstance(x, Complex) or isinstance(y, Complex):
            if on_complex is None or axis != -1:
                raise Unsupported("takes a complex tensor, which its rule does not handle")
            return on_complex(Complex.of(x), Complex.of(y))
        if x.dtype != y.dtype:
            raise Unsupported(f"mixes {x.dtype} and {y.dtype}", "Cast one of them, and save the model again")
        return compute(op, *_aligned(op, x, y, axis))


def _aligned(op: Emitter, x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """`axis` says where the shorter operand's axes start among the longer one's."""
    if axis == -1 or x.rank == y.rank:
        return x, y
    spare = abs(x.rank - y.rank) - axis
    if axis < 0 or spare < 0:
        raise Unsupported(f"cannot line up ranks {x.rank} and {y.rank} at axis={axis}")
    return (x, with_trailing_axes(op, y, spare)) if x.rank > y.rank else (with_trailing_axes(op, x, spare), y)


def _logic(onnx_type: str) -> Binary:
    return lambda op, x, y: op.several(onnx_type, 1, op.cast(x, "bool"), op.cast(y, "bool"))[0]


_binary(
    "add",
    "elementwise_add",
    lambda op, x, y: x + y,
    lambda x, y: Complex(x.real + y.real, x.imaginary + y.imaginary),
)
_binary(
    "subtract",
    "elementwise_sub",
    lambda op, x, y: x - y,
    lambda x, y: Complex(x.real - y.real, x.imaginary - y.imaginary),
)
_binary("multiply", "elementwise_mul", lambda op, x, y: x * y, Complex.product)
_binary("divide", "elementwise_div", lambda op, x, y: x / y, Complex.quotient)
_binary("maximum", "elementwise_max", lambda op, x, y: op.Max(x, y))
_binary("minimum", "elementwise_min", lambda op, x, y: op.Min(x, y))
_binary("less_than", "less_than", lambda op, x, y: x < y)
_binary("less_equal", "less_equal", lambda op, x, y: x <= y)
_binary("greater_than", "greater_than", lambda op, x, y: x > y)
_binary("greater_equal", "greater_equal", lambda op, x, y: x >= y)
_binary("logical_and", "logical_and", _logic("And"))
_binary("logical_xor", "logical_xor", _logic("Xor"))
_binary("logical_or", "logical_or", _logic("Or"))


def _remainder(op: Emitter, x: Value, y: Value) -> Value:
    """As in Python, it has the sign of `y`."""
    if not is_float(x.dtype):
        return op.Mod(x, y)
    rest = op.Mod(x, y, fmod=1)
    return op.Where(op.Xor(rest < 0, y < 0) & ~op.Equal(rest, 0), rest + y, rest)


def _floor_divide(op: Emitter, x: Value, y: Value) -> Value:
    whole = (x - _remainder(op, x, y)) / y
    return op.Where(op.Equal(y, 0), x / y, op.Round(whole)) if is_float(x.dtype) else whole


def _power(op: Emitter, x: Value, y: Value) -> Value:
    if not is_float(x.dtype) and (y.constant is None or (y.constant < 0).any()):
        raise Unsupported(f"raises {x.dtype} to a power that may be negative")
    return op.Pow(x, y)


_binary("elementwise_pow", "elementwise_pow", _power)
_binary("remainder", "elementwise_mod", _remainder)
_binary("floor_divide", "elementwise_floordiv", _floor_divide)


def _equal(op: Emitter, x: Value, y: Value) -> Value:
    """Before 3.1, Paddle took floats that are less than 1e-8 apart to be equal."""
    if not is_float(x.dtype) or release(op) >= (3, 1):
        return op.Equal(x, y)
    return op.Equal(x, y) | (op.cast(op.Abs(x - y), "float64") < 1e-8)


_binary("equal", "equal", _equal)
_binary("not_equal", "not_equal", lambda op, x, y: ~_equal(op, x, y))


@pir.rule("logical_not")
@legacy.rule("logical_not", "X -> Out")
def logical_not(op: Emitter, x: Value) -> Value:
    return ~op.cast(x, "bool")


@pir.rule("pow")
@legacy.rule("pow", "X, FactorTensor -> Out", y="factor")
def power(op: Emitter, x: Value, tensor: Value | None = None, *, y: float = 1.0) -> Value:
    if not is_float(x.dtype) and (tensor is not None or y < 0 or y % 1):
        raise Unsupported(f"raises {x.dtype} to a power that may not give whole numbers")
    return op.Pow(x, op.constant(y, x.dtype) if tensor is None else op.scalar(tensor, x.dtype))


@pir.rule("where")
@legacy.rule("where", "Condition, X, Y -> Out")
def where(op: Emitter, condition: Value, x: Value, y: Value) -> Value:
    return op.Where(condition, x, y)


@pir.rule("add_n")
@legacy.rule("sum", "X -> Out")
def add_n(op: Emitter, inputs: list[Value]) -> Value:
    return sum(inputs[1:], inputs[0])


@pir.rule("scale")
@legacy.rule("scale", "X, ScaleTensor|scale -> Out")
def scale(
    op: Emitter, x: Value, factor: Value | None = None, *, bias: float = 0.0, bias_after_scale: bool = True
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
    return scale(op, x, bias=value)


@pir.rule("cast")
@legacy.rule("cast", "X -> Out", ignores="in_dtype", dtype="out_dtype")
def cast(op: Emitter, x: Value, *, dtype: Spelling) -> Value:
    return op.cast(x, dtype_of(dtype))


@pir.rule("assign")
@partwise
def assign(op: Emitter, x: Value) -> Value:
    return x
