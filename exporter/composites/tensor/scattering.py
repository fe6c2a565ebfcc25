"""Writing into a copy of a tensor."""

from __future__ import annotations

from collections.abc import Callable

from graphferry.exporter.composites.tensor.indexing import gather_nd, numbered, scatter_slices, worst_value
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import is_float


def assign(op: Emitter, x: Value, depth: int, select: Callable[[Value], Value], value: Value) -> Value:
    """Write `value`, broadcast, over the part of `x` that `select` cuts from the first `depth` axes."""
    positions, row = select(numbered(op, op.Shape(x, end=depth))), op.Shape(x, start=depth)
    updates = op.Expand(value, op.ints(op.Shape(positions), row))
    rows = op.ScatterND(
        merge_axes(op, x, 0, depth),
        op.Reshape(positions, [-1, 1]),
        op.reshape(updates, op.Size(positions), row),
    )
    return op.reshape(rows, op.Shape(x))


def scatter_nd(
    op: Emitter, x: Value, coordinates: Value, depth: int, updates: Value, reduction: str = "none"
) -> Value:
    """Combine `updates` into `x`, at coordinates that each cover the first `depth` axes."""
    # Looking the positions up checks each coordinate against its own axis, as arithmetic would not.
    positions = op.Reshape(gather_nd(op, numbered(op, op.Shape(x, end=depth)), coordinates), [-1])
    updates = op.reshape(updates, op.Shape(positions), op.Shape(x, start=depth))

    def write(rows: Value, updates: Value) -> Value:
        return scatter_slices(op, rows, 0, positions, updates, reduction)

    rows = despite_nan(op, merge_axes(op, x, 0, depth), updates, reduction, write)
    return op.reshape(rows, op.Shape(x))


def despite_nan(
    op: Emitter, x: Value, updates: Value, reduction: str, write: Callable[[Value, Value], Value]
) -> Value:
    """Call `write(x, updates)` so that, in a maximum or minimum, no NaN replaces a value or is replaced."""
    if reduction not in ("max", "min") or not is_float(x.dtype):
        return write(x, updates)
    numbers = op.Where(op.IsNaN(updates), worst_value(x.dtype, of_maximum=reduction == "max"), updates)
    return op.Where(op.IsNaN(x), x, write(x, numbers))
