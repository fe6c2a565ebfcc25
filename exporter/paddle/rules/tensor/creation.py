"""Operators that make tensors."""

import math
from collections.abc import Sequence

import numpy as np

from graphferry.exporter.composites.math import complex_maths
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.axes import with_batch_size
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import DType, is_float

_FLOAT32 = 5


def _filled(op: Emitter, shape: Value, value: Value, dtype: DType) -> Value | Complex:
    element = complex_maths.cast(op, op.scalar(value), dtype)
    return (
        element.map(lambda part: op.Expand(part, shape))
        if isinstance(element, Complex)
        else op.Expand(element, shape)
    )


@pir.rule("full")
def full(
    op: Emitter, overwritten: Value | None = None, *, shape: Ints, value: Value, dtype: Spelling
) -> Value | Complex:
    return _filled(op, shape, value, dtype_of(dtype))


@pir.rule("full_int_array")
def full_int_array(op: Emitter, *, value: Ints, dtype: Spelling) -> Value:
    return op.cast(value, dtype_of(dtype))


@pir.rule("full_with_tensor")
def full_with_tensor(op: Emitter, value: Value, shape: Ints, *, dtype: Spelling) -> Value | Complex:
    return _filled(op, shape, value, dtype_of(dtype))


def _exact(op: Emitter, value: float, text: str) -> Value:
    """The text is exact, where `value` has been through float32."""
    try:
        value = int(text) if text.lstrip("-").isdigit() else float(text or value)
    except ValueError:
        raise Unsupported(f"has the str_value {text!r:.40}, which is not a number") from None
    return op.constant(value, "int64" if isinstance(value, int) and abs(value) < 2**63 else "float64")


@legacy.rule("fill_constant", "ShapeTensor|ShapeTensorList|shape, ValueTensor -> Out")
def fill_constant(
    op: Emitter,
    shape: Ints,
    tensor: Value | None = None,
    *,
    value: float = 0.0,
    str_value: str = "",
    dtype: Spelling = _FLOAT32,
) -> Value | Complex:
    return _filled(op, shape, _exact(op, value, str_value) if tensor is None else tensor, dtype_of(dtype))


@pir.rule("full_batch_size_like")
@legacy.rule("fill_constant_batch_size_like", "Input -> Out")
def full_batch_size_like(
    op: Emitter,
    like: Value,
    *,
    shape: Sequence[int],
    value: float = 0.0,
    str_value: str = "",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    dtype: Spelling = _FLOAT32,
) -> Value | Complex:
    sizes = with_batch_size(op, shape, like, input_dim_idx, output_dim_idx)
    return _filled(op, sizes, _exact(op, value, str_value), dtype_of(dtype))


@pir.rule("empty")
@legacy.rule("empty", "ShapeTensor|ShapeTensorList|shape -> Out")
def empty(op: Emitter, shape: Ints, *, dtype: Spelling = _FLOAT32) -> Value | Complex:
    return _filled(op, shape, op.constant(0), dtype_of(dtype))


@pir.rule("assign_value")
@legacy.rule("assign_value", "_ -> Out")
def assign_value(
    op: Emitter,
    overwritten: Value | None = None,
    *,
    shape: Sequence[int],
    dtype: Spelling,
    values: Sequence[float] = (),
    bool_values: Sequence[int] = (),
    fp32_values: Sequence[float] = (),
    fp64_values: Sequence[float] = (),
    int32_values: Sequence[int] = (),
    int64_values: Sequence[int] = (),
) -> Value:
    elements = values or bool_values or fp32_values or fp64_values or int32_values or int64_values
    if len(elements) != math.prod(shape):
        raise Unsupported(f"has {len(elements)} values for the shape {list(shape)}")
    return op.weight("constant", np.array(elements).astype(dtype_of(dtype)).reshape(shape))


@pir.rule("full_like empty_like fill")
@legacy.rule("fill_any_like fill_any fill_zeros_like fill_zeros_like2", "X, value -> Out")
def full_like(
    op: Emitter, x: Value | Complex, value: Value | None = None, *, dtype: Spelling = None
) -> Value | Complex:
    like, usual = (
        (x, x.dtype) if isinstance(x, Value) else (x.real, np.result_type(x.real.dtype, "complex64"))
    )
    return _filled(op, op.Shape(like), op.constant(0) if value is None else value, dtype_of(dtype, usual))


@pir.rule("arange")
@legacy.rule("range", "Start, End, Step -> Out")
def arange(op: Emitter, start: Value, end: Value, step: Value, *, dtype: Spelling = None) -> Value:
    wanted = dtype_of(dtype, start.dtype)
    if not any(is_float(x.dtype) for x in (start, end, step)):
        return op.cast(op.Range(*(op.scalar(x, "int64") for x in (start, end, step))), wanted)
    if not is_float(wanted) and any(
        x.constant is None or x.constant % 1 for x in (start, step) if is_float(x.dtype)
    ):
        raise Unsupported(f"counts in {wanted} by steps that may not be whole numbers")
    return op.cast(
        op.Range(
            *(op.scalar(x, start.dtype if is_float(start.dtype) else "float64") for x in (start, end, step))
        ),
        wanted,
    )


@pir.rule("range_v2")
def closed_range(op: Emitter, start: Value, end: Value, step: Value, *, dtype: Spelling = None) -> Value:
    start, end, step = (op.scalar(x, dtype_of(dtype, start.dtype)) for x in (start, end, step))
    return start + op.cast(op.Range(0, op.cast((end - start) / step + 1, "int64"), 1), start.dtype) * step


def _evenly_spaced(op: Emitter, start: Value, stop: Value, number: Value, dtype: DType) -> Value:
    """In float64. Each half counts from its own end, so that both ends are exact."""
    start, stop, count = op.scalar(start, dtype), op.scalar(stop, dtype), op.scalar(number, "int64")
    last, positions = op.cast(op.Max(count - 1, 1), "float64"), op.Range(0, count, 1)
    step, steps = op.cast(stop - start, "float64") / last, op.cast(positions, "float64")
    rising, falling = (
        op.cast(start, "float64") + step * steps,
        op.cast(stop, "float64") - step * (last - steps),
    )
    return op.Where(positions < op.Max(count / 2, 1), rising, falling)


@pir.rule("linspace")
@legacy.rule("linspace", "Start, Stop, Num -> Out")
def linspace(op: Emitter, start: Value, stop: Value, number: Value, *, dtype: Spelling = None) -> Value:
    wanted = dtype_of(dtype, start.dtype)
    return op.cast(_evenly_spaced(op, start, stop, number, wanted), wanted)


@pir.rule("logspace")
@legacy.rule("logspace", "Start, Stop, Num, Base -> Out")
def logspace(op: Emitter, start: Value, stop: Value, number: Value, base: Value, *, dtype: Spelling) -> Value:
    wanted = dtype_of(dtype)
    exponents = _evenly_spaced(op, start, stop, number, wanted)
    return op.cast(op.Pow(op.cast(op.scalar(base, wanted), "float64"), exponents), wanted)


@pir.rule("eye")
@legacy.rule("eye", "num_rows, num_columns -> Out")
def eye(
    op: Emitter, rows: Value, columns: Value | None = None, *, dtype: Spelling = _FLOAT32
) -> Value | Complex:
    rows, columns = (
        op.scalar(rows, "int64"),
        op.constant(-1) if columns is None else op.scalar(columns, "int64"),
    )
    is_diagonal = op.Equal(
        op.Unsqueeze(op.Range(0, rows, 1), [1]), op.Range(0, op.Where(columns < 0, rows, columns), 1)
    )
    return complex_maths.cast(op, is_diagonal, dtype_of(dtype))


@pir.rule("tril_indices")
@legacy.rule("tril_indices", "-> out")
def tril_indices(op: Emitter, *, rows: int, cols: int, offset: int = 0, dtype: Spelling = "int64") -> Value:
    return op.weight("constant", np.array(np.tril_indices(rows, offset, cols), dtype_of(dtype)))


@pir.rule("triu_indices")
@legacy.rule("triu_indices", "-> out")
def triu_indices(op: Emitter, *, row: int, col: int, offset: int = 0, dtype: Spelling = "int64") -> Value:
    return op.weight("constant", np.array(np.triu_indices(row, offset, col), dtype_of(dtype)))


@pir.rule("meshgrid")
@legacy.rule("meshgrid", "X -> Out")
def meshgrid(op: Emitter, inputs: list[Value]) -> list[Value]:
    shape = op.ints(*(op.Size(x) for x in inputs))
    axes = range(len(inputs))
    return [
        op.Expand(op.Reshape(x, [-1 if a == axis else 1 for a in axes]), shape)
        for axis, x in enumerate(inputs)
    ]
