"""Operators that make tensors."""

import math
from collections.abc import Sequence

import numpy as np

from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import is_float

_FLOAT32 = 5


def _filled(op: Emitter, shape: Value, value: Value, dtype: Spelling) -> Value:
    return op.Expand(op.scalar(value, dtype_of(dtype)), shape)


@pir.rule("full")
def full(op: Emitter, *, shape: Ints, value: Value, dtype: Spelling) -> Value:
    return _filled(op, shape, value, dtype)


@pir.rule("full_int_array")
def full_int_array(op: Emitter, *, value: Ints, dtype: Spelling) -> Value:
    return op.cast(value, dtype_of(dtype))


@pir.rule("full_with_tensor")
def full_with_tensor(op: Emitter, value: Value, shape: Ints, *, dtype: Spelling) -> Value:
    return _filled(op, shape, value, dtype)


@legacy.rule("fill_constant", "ShapeTensor|ShapeTensorList|shape, ValueTensor -> Out")
def fill_constant(
    op: Emitter,
    shape: Ints,
    tensor: Value | None = None,
    *,
    value: float = 0.0,
    str_value: str = "",
    dtype: Spelling = _FLOAT32,
) -> Value:
    if tensor is None:
        try:  # The text is exact, where `value` has been through float32.
            value = int(str_value) if str_value.lstrip("-").isdigit() else float(str_value or value)
        except ValueError:
            raise Unsupported(f"has the str_value {str_value!r:.40}, which is not a number") from None
        tensor = op.constant(value, "int64" if isinstance(value, int) and abs(value) < 2**63 else "float64")
    return _filled(op, shape, tensor, dtype)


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


@pir.rule("full_like")
@legacy.rule("fill_any_like", "X, value -> Out")
def full_like(op: Emitter, x: Value, value: Value | None = None, *, dtype: Spelling = None) -> Value:
    return op.Expand(
        op.scalar(op.constant(0) if value is None else value, dtype_of(dtype, x.dtype)), op.Shape(x)
    )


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


@pir.rule("meshgrid")
@legacy.rule("meshgrid", "X -> Out")
def meshgrid(op: Emitter, inputs: list[Value]) -> list[Value]:
    shape = op.ints(*(op.Size(x) for x in inputs))
    axes = range(len(inputs))
    return [
        op.Expand(op.Reshape(x, [-1 if a == axis else 1 for a in axes]), shape)
        for axis, x in enumerate(inputs)
    ]
