"""Operators that make tensors."""

from graphferry.exporter.composites.math import complex_maths
from graphferry.exporter.lowering import Complex, Emitter, Ints, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, DType, is_float


@tf.rule("Fill")
def fill(op: Emitter, shape: Ints, value: Value | Complex) -> Value | Complex:
    if isinstance(value, Complex):
        return value.map(lambda part: op.Expand(op.scalar(part), shape))
    return op.Expand(op.scalar(value), shape)


def _zero(op: Emitter, dtype: DType) -> Value:
    return op.constant("" if dtype == STRING else 0, dtype)


@tf.rule("Empty", ignores="init")
def empty(op: Emitter, shape: Ints, *, dtype: DType) -> Value | Complex:
    return fill(
        op, shape, complex_maths.cast(op, op.constant(0), dtype) if dtype.kind == "c" else _zero(op, dtype)
    )


@tf.rule("ZerosLike")
@partwise
def zeros_like(op: Emitter, x: Value) -> Value:
    return op.Expand(_zero(op, x.dtype), op.Shape(x))


@tf.rule("OnesLike")
def ones_like(op: Emitter, x: Value | Complex) -> Value | Complex:
    like = x if isinstance(x, Value) else x.real
    ones = op.Expand(op.constant(1, like.dtype), op.Shape(like))
    return ones if isinstance(x, Value) else Complex.of(ones)


@tf.rule("Range")
def arange(op: Emitter, start: Value, limit: Value, delta: Value) -> Value:
    """ONNX's Range adds up float steps, and with them their rounding errors."""
    start, limit, delta = map(op.scalar, (start, limit, delta))
    if not is_float(start.dtype):
        return op.Range(start, limit, delta)
    count = op.cast(op.Ceil(op.Abs((limit - start) / delta)), "int64")
    return start + op.cast(op.Range(0, count, 1), start.dtype) * delta


@tf.rule("LinSpace")
def linspace(op: Emitter, start: Value, stop: Value, count: Value) -> Value:
    count = op.scalar(count, "int64")
    positions, last = op.Range(0, count, 1), op.Max(count - 1, 1)
    step = (stop - start) / op.cast(last, start.dtype)
    return op.Where(positions < last, start + step * op.cast(positions, start.dtype), stop)
