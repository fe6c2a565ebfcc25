"""Tensors that are given by the coordinates of their values: an int64 matrix, with a row for each value."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ordering import Distinct, unique
from graphferry.exporter.lowering import Emitter, Unsupported, Value


def distinct(op: Emitter, coordinates: Value) -> Distinct:
    """Rows are compared whole, so the shape may be too large for positions in it to fit int64."""
    return unique(op, coordinates, 0, is_sorted=True)


def stable_order(op: Emitter, keys: Value) -> Value:
    padded = op.ints(keys, 2**63 - 1)  # TopK takes no empty vector
    return op.Slice(op.several("TopK", 2, padded, op.Shape(padded), largest=0)[1], [0], op.Shape(keys))


def in_order(op: Emitter, coordinates: Value, values: Value) -> tuple[Value, Value]:
    order = stable_order(op, distinct(op, coordinates).inverse)
    return op.Gather(coordinates, order), op.Gather(values, order)


def rises(op: Emitter, vector: Value) -> Value:
    return op.Slice(vector, [0], [-1]) < op.Slice(vector, [1], [2**62])


def sizes_of(op: Emitter, shape: Value, coordinates: Value | None = None) -> list[Value]:
    """Return the sizes in a shape vector one by one. Either tensor may tell how many there are."""
    known = (x.type.shape[-1] for x in (shape, coordinates) if x is not None and x.type.shape)
    rank = next((size for size in known if isinstance(size, int)), None)
    if rank is None:
        raise Unsupported(
            "needs to know its sparse tensor's rank", "Fix the length of its dense shape:  --shape NAME=2"
        )
    return [op.Gather(op.cast(shape, "int64"), axis) for axis in range(rank)]


def product(op: Emitter, sizes: Sequence[Value]) -> Value:
    return functools.reduce(op.Mul, sizes) if sizes else op.constant(1)


def column(op: Emitter, coordinates: Value, axis: int) -> Value:
    return op.Gather(coordinates, axis, axis=1)


def within(op: Emitter, coordinates: Value, sizes: Sequence[Value]) -> Value:
    inside = (coordinates >= 0) & (coordinates < op.ints(*sizes))
    return checked(op, coordinates, inside, "an index lies outside the dense shape")


def raveled(op: Emitter, coordinates: Value, sizes: Sequence[Value]) -> Value:
    """Return the row-major position of each value."""
    if not sizes:
        return op.Expand(0, op.Shape(coordinates, end=1))
    positions = column(op, coordinates, 0)
    for axis in range(1, len(sizes)):
        positions = positions * sizes[axis] + column(op, coordinates, axis)
    return positions


def unraveled(op: Emitter, positions: Value, sizes: Sequence[Value]) -> Value:
    if not sizes:
        return op.Expand(0, op.ints(op.Shape(positions), 0))
    later: list[Value] = []
    for size in reversed(sizes[1:]):
        divisor = op.Max(size, 1)  # onnxruntime refuses to divide even no numbers by 0
        later.insert(0, op.Mod(positions, divisor))
        positions /= divisor
    return stack(op, [positions, *later], 1)
