"""Products of vectors and matrices."""

from __future__ import annotations

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.composites.tensor.movement import roll
from graphferry.exporter.lowering import Complex, Emitter, Value


def matmul(
    op: Emitter, x: Value | Complex, y: Value | Complex, transpose_x: bool = False, transpose_y: bool = False
) -> Value | Complex:
    def times(x: Value, y: Value) -> Value:
        return (swap_last_axes(op, x) if transpose_x else x) @ (swap_last_axes(op, y) if transpose_y else y)

    return complex_linear.bilinear(times, x, y)


def cross(op: Emitter, x: Value, y: Value, axis: int) -> Value:
    next_x, last_x, next_y, last_y = (roll(op, v, op.ints(-n), [axis]) for v in (x, y) for n in (1, 2))
    return next_x * last_y - last_x * next_y
