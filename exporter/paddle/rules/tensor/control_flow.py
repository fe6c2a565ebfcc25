"""Tensor arrays, and the other operators that branches and loops use."""

import functools

from graphferry.exporter.composites.tensor import tensor_arrays
from graphferry.exporter.lowering import Complex, Emitter, Ints, Value
from graphferry.exporter.paddle.axes import slice_with_steps
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of

_BOUNDS = "Input, StartsTensor|StartsTensorList|starts, EndsTensor|EndsTensorList|ends"


@pir.rule("assign_out")
def overwrite(op: Emitter, x: Value | Complex, target: object | None) -> Value | Complex:
    return x


@pir.rule("is_empty")
@legacy.rule("is_empty", "X -> Out")
def is_empty(op: Emitter, x: Value) -> Value:
    return op.Equal(op.Size(x), 0)


@pir.rule("create_array")
@legacy.rule("create_array", " -> Out")
def create_array(op: Emitter, *, dtype: Spelling) -> Value:
    return op.SequenceEmpty(dtype=dtype_of(dtype))


@pir.rule("create_array_like")
def create_array_like(op: Emitter, array: Value, *, val: float = 0.0) -> Value:
    fill = op.cast(op.constant(val), array.dtype)
    return tensor_arrays.mapped(op, array, array.dtype, lambda x: op.Expand(fill, op.Shape(x)))


@pir.rule("array_length")
@legacy.rule("lod_array_length", "X -> Out")
def array_length(op: Emitter, array: Value) -> Value:
    return tensor_arrays.length_as_vector(op, array)


@pir.rule("array_read")
@legacy.rule("read_from_array", "X, I -> Out")
def array_read(op: Emitter, array: Value, index: Value) -> Value:
    return op.SequenceAt(array, op.scalar(index, "int64"))


@pir.rule("array_write")
@legacy.rule("write_to_array", "Array, X, I -> Out")
def array_write(op: Emitter, array: Value, x: Value, index: Value) -> Value:
    return tensor_arrays.write(op, array, index, x)


@pir.rule("array_pop")
def array_pop(op: Emitter, array: Value, *, index: int = -1) -> tuple[Value, Value]:
    return op.SequenceErase(array, index), op.SequenceAt(array, index)


@pir.rule("array_to_tensor")
@legacy.rule("tensor_array_to_tensor", "X -> Out, OutIndex")
def array_to_tensor(
    op: Emitter, array: Value, *, axis: int = 0, use_stack: bool = False
) -> tuple[Value, Value]:
    """The second result is each element's size along `axis`."""
    joined = op.ConcatFromSequence(array, axis=axis, new_axis=int(use_stack))
    size = functools.partial(op.size, axis=axis)
    sizes = tensor_arrays.mapped(op, array, dtype_of("int64"), size)
    return joined, op.cast(op.ConcatFromSequence(sizes, axis=0, new_axis=1), "int32")


@pir.rule("slice_array_dense")
@legacy.rule("slice_array_dense", f"{_BOUNDS} -> Out", ignores="axes decrease_axis infer_flags")
def array_element(op: Emitter, array: Value, start: Ints) -> Value:
    return op.SequenceAt(array, op.scalar(op.Max(start, -op.SequenceLength(array))))


@pir.rule("slice_array")
@legacy.rule(
    "slice_array",
    f"{_BOUNDS}, StridesTensor|StridesTensorList|strides -> Out",
    ignores="axes decrease_axis infer_flags",
)
def slice_array(op: Emitter, array: Value, start: Ints, end: Ints, step: Ints | None = None) -> Value:
    positions = op.Range(0, op.SequenceLength(array), 1)
    if step is None:  # The last element alone is saved as the slice from -1 to 0.
        end, step = op.Where(op.Equal(start, -1) & op.Equal(end, 0), 2**62, end), op.ints(1)
    return tensor_arrays.picked(op, array, slice_with_steps(op, positions, start, end, step, axes=[0]))
