"""Comparisons, logic and bits."""

from graphferry.exporter.composites.math import bits, complex_maths
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.elementwise import binary, unary


def _cannot_broadcast(x: Value, y: Value) -> bool:
    pairs = zip(reversed(x.type.shape or ()), reversed(y.type.shape or ()), strict=False)
    return any(isinstance(a, int) and isinstance(b, int) and len({a, b} - {1}) > 1 for a, b in pairs)


@tf.rule("Equal")
def equal(op: Emitter, x: Value | Complex, y: Value | Complex, *, incompatible_shape_error: bool) -> Value:
    """Sizes that turn out not to broadcast only when the model runs fail the run."""
    first, second = (z if isinstance(z, Value) else z.real for z in (x, y))
    if not incompatible_shape_error and _cannot_broadcast(first, second):
        return op.constant(False)
    return op.Equal(x, y) if isinstance(x, Value) else complex_maths.equal(op, x, Complex.of(y))


@tf.rule("NotEqual")
def not_equal(
    op: Emitter, x: Value | Complex, y: Value | Complex, *, incompatible_shape_error: bool
) -> Value:
    return ~equal(op, x, y, incompatible_shape_error=incompatible_shape_error)


@tf.rule("ApproximateEqual")
def approximately_equal(op: Emitter, x: Value, y: Value, *, tolerance: float) -> Value:
    return op.Abs(x - y) <= tolerance


def _shift_count(op: Emitter, count: Value) -> Value:
    return op.Clip(count, 0, bits.width(count.dtype) - 1)


binary("Less", lambda op, x, y: x < y)
binary("LessEqual", lambda op, x, y: x <= y)
binary("Greater", lambda op, x, y: x > y)
binary("GreaterEqual", lambda op, x, y: x >= y)
binary("LogicalAnd", lambda op, x, y: x & y)
binary("LogicalOr", lambda op, x, y: x | y)
binary("BitwiseAnd", lambda op, x, y: op.BitwiseAnd(x, y))
binary("BitwiseOr", lambda op, x, y: op.BitwiseOr(x, y))
binary("BitwiseXor", lambda op, x, y: op.BitwiseXor(x, y))
binary("LeftShift", lambda op, x, count: bits.shift_left(op, x, _shift_count(op, count)))
binary("RightShift", lambda op, x, count: bits.shift_right(op, x, _shift_count(op, count)))
unary("LogicalNot", lambda op, x: ~x)
unary("Invert", lambda op, x: op.BitwiseNot(x))
unary("PopulationCount", lambda op, x: op.cast(bits.population_count(op, x), "uint8"))
