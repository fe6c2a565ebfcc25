"""Tensor arrays, as ONNX sequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphferry.ir.onnx.emit.control_flow import branch, repeat
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.types import DType


def write(op: Emitter, array: Value, index: Value, x: Value) -> Value:
    """Set one element. The array grows to reach it; copies of `x` fill any gap, which nothing may read."""
    if _is_length(index, array):
        return append(op, array, x)
    index = op.scalar(index, "int64")
    length = length_of(op, array)

    def replaced() -> list[Value]:
        return [op.SequenceErase(op.SequenceInsert(array, x, index), index + 1)]

    def grown() -> Sequence[Value]:
        return repeat(op, index - length, [append(op, array, x)], lambda _, longer: [append(op, longer, x)])

    (written,) = grown() if array.is_empty_array else branch(op, index < length, replaced, grown)
    assert written is not None
    return written


def append(op: Emitter, array: Value, x: Value) -> Value:
    longer = op.SequenceInsert(array, x)
    return replace(longer, type=replace(longer.type, shape=x.type.shape)) if array.is_empty_array else longer


def length_of(op: Emitter, array: Value) -> Value:
    return op.constant(0) if array.is_empty_array else op.SequenceLength(array)


def length_as_vector(op: Emitter, array: Value) -> Value:
    """Return the length with one axis, marked so that a write at that index becomes an append."""
    return replace(op.ints(length_of(op, array)), length_of=array.handle)


def _is_length(index: Value, array: Value) -> bool:
    if array.is_empty_array and index.constant is not None:
        return not index.constant.any()
    return index.length_of is array.handle


def built(op: Emitter, length: Value, dtype: DType, element: Callable[[Value], Value]) -> Value:
    """Return the array of `element(0)`, `element(1)` and so on."""
    empty = op.SequenceEmpty(dtype=dtype)
    array: Value = repeat(op, length, [empty], lambda i, so_far: [append(op, so_far, element(i))])[0]
    return array


def mapped(op: Emitter, array: Value, dtype: DType, change: Callable[[Value], Value]) -> Value:
    return built(op, length_of(op, array), dtype, lambda i: change(op.SequenceAt(array, i)))


def picked(op: Emitter, array: Value, positions: Value) -> Value:
    part = built(op, op.Size(positions), array.dtype, lambda i: op.SequenceAt(array, op.Gather(positions, i)))
    return replace(part, type=array.type)
