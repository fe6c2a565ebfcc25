"""Reading and writing the diagonals of the last two axes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphferry.exporter.composites.tensor.indexing import scatter_slices
from graphferry.exporter.composites.tensor.layout import merge_axes, with_size
from graphferry.exporter.lowering import Emitter, Value


@dataclass(frozen=True)
class Band:
    """Neighbouring diagonals. Several are packed as rows of one length, the highest first."""

    low: int = 0  # 0 is the main diagonal, and those above it are positive
    high: int = 0
    right_above: bool = False  # whether a short diagonal above the main one is padded at its start
    right_below: bool = False

    @property
    def is_single(self) -> bool:
        return self.low == self.high

    def read(self, op: Emitter, x: Value, padding: Value | None = None) -> Value:
        flat = merge_axes(op, x, x.rank - 2, x.rank)
        return op.Gather(self._with_spare(op, flat, padding), self._positions(op, x), axis=-1)

    def write(self, op: Emitter, x: Value, diagonals: Value) -> Value:
        flat, positions = merge_axes(op, x, x.rank - 2, x.rank), op.Reshape(self._positions(op, x), [-1])
        updates = op.reshape(diagonals, op.Shape(x, end=-2), op.Shape(positions))
        y = scatter_slices(op, self._with_spare(op, flat), x.rank - 2, positions, updates)
        y = y if self.is_single else op.Slice(y, [0], [-1], [-1])
        return op.reshape(y, op.Shape(x))

    def _with_spare(self, op: Emitter, flat: Value, padding: Value | None = None) -> Value:
        """Append the element that the padding of short diagonals is read from and written to."""
        if self.is_single:
            return flat
        padding = op.cast(op.constant(0), flat.dtype) if padding is None else padding
        return op.Concat(flat, op.Expand(padding, with_size(op, flat, flat.rank - 1, 1)), axis=-1)

    def _positions(self, op: Emitter, x: Value) -> Value:
        """Return where in a flat matrix each packed element lies."""
        rows, columns = op.size(x, -2), op.size(x, -1)
        longest = op.Max(op.Min(rows + min(self.high, 0), columns - max(self.low, 0)), 0)
        steps = op.Range(0, longest, 1)
        if self.is_single:
            return steps * (columns + 1) + (columns * -self.low if self.low < 0 else self.low)
        offsets = np.arange(self.high, self.low - 1, -1)[:, None]
        top, left = np.maximum(-offsets, 0), np.maximum(offsets, 0)
        lengths = op.Min(rows - top, columns - left)
        is_right = (offsets >= 0) & self.right_above | (offsets <= 0) & self.right_below
        steps = steps - op.Where(is_right, longest - lengths, 0)
        positions = (steps + top) * columns + steps + left
        return op.Where((steps >= 0) & (steps < lengths), positions, rows * columns)


def embed(op: Emitter, diagonal: Value, offset: int, padding: Value) -> Value:
    """Make a square matrix around each vector of the last axis."""
    side = op.size(diagonal, -1) + abs(offset)
    blank = op.Expand(padding, op.ints(op.Shape(diagonal, end=-1), side, side))
    return Band(offset, offset).write(op, blank, diagonal)
