"""Functions that make tensors."""

from typing import Any

from graphferry.exporter.keras.functions import alike, applied, function, tensor
from graphferry.exporter.keras.promotion import promoted
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import is_float


@function("tf.fill")
def fill(op: Emitter, dims: Ints, value: Any) -> Value:
    return op.Expand(tensor(op, value), dims)


@function("ops.FullLike")
def full_like(op: Emitter, x: Any, fill_value: Any, dtype: str | None = None) -> Value:
    x = tensor(op, x)
    return op.Expand(tensor(op, fill_value, dtype or x.dtype), op.Shape(x))


def _filled_with(number: int, name: str, like: str) -> None:
    @function(name)
    def of_shape(op: Emitter, shape: Ints, dtype: str = "float32") -> Value:
        return op.Expand(op.constant(number, dtype), shape)

    @function(like, ignores="optimize")
    def of_tensor(op: Emitter, x: Value, dtype: str | None = None) -> Value:
        return full_like(op, x, number, dtype)


_filled_with(0, "tf.zeros", "ops.EmptyLike ops.ZerosLike tf.zeros_like")
_filled_with(1, "tf.ones", "ops.OnesLike tf.ones_like")


@function("tf.range")
def arange(op: Emitter, start: Any, limit: Any = None, delta: Any = None, dtype: str | None = None) -> Any:
    start, limit = (0, start) if limit is None else (start, limit)
    bounds = promoted(op, start, limit, 1 if delta is None else delta)
    return raw_op(op, "Range", *(tensor(op, bound, dtype) for bound in bounds))


@function("tf.linspace")
def linspace(op: Emitter, start: Any, stop: Any, num: Any) -> Any:
    start, stop = alike(op, start, stop)
    if start.rank or stop.rank or not is_float(start.dtype):
        raise Unsupported("has ends that are not single floats")
    return applied(op, "LinSpace", start, stop, num)


@function("tf.eye")
def eye(
    op: Emitter,
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Ints | None = None,
    dtype: str = "float32",
) -> Value:
    counts = num_rows, num_rows if num_columns is None else num_columns
    rows, columns = (op.Range(0, tensor(op, count, "int64"), 1) for count in counts)
    matrix = op.cast(op.Equal(op.Unsqueeze(rows, [1]), columns), dtype)
    return matrix if batch_shape is None else op.Expand(matrix, op.ints(batch_shape, 1, 1))


@function("tf.random.normal")
def normal(op: Emitter, shape: Ints, mean: Any = 0.0, stddev: Any = 1.0, dtype: str = "float32") -> Value:
    drawn: Value = raw_op(op, "RandomStandardNormal", shape, dtype=dtype)
    return drawn * tensor(op, stddev, dtype) + tensor(op, mean, dtype)


@function("tf.random.uniform")
def uniform(op: Emitter, shape: Ints, minval: Any = 0, maxval: Any = None, dtype: str = "float32") -> Any:
    low, high = tensor(op, minval, dtype), tensor(op, 1 if maxval is None else maxval, dtype)
    if not is_float(low.dtype):
        return applied(op, "RandomUniformInt", shape, low, high)
    return raw_op(op, "RandomUniform", shape, dtype=dtype) * (high - low) + low
