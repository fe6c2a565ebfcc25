"""Run a layer on only the steps that a mask keeps.

The native operators take a length for each row, but a mask may have holes, or padding in front. So each row's
kept steps are moved to its start, and their outputs are moved back afterwards.
"""

from __future__ import annotations

from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value


class Packing:
    """Sequences come and go as [steps, rows, width]."""

    def __init__(self, op: Emitter, flags: Value) -> None:
        """`flags` is bool[steps, rows]."""
        self._op = op
        self._flags = op.Transpose(flags, perm=[1, 0])
        self._is_kept = op.cast(self._flags, "int64")
        self._kept_so_far = op.CumSum(self._is_kept, 1)
        self._lengths = self._at_last_step(self._kept_so_far)

    @property
    def lengths(self) -> Value:
        return self._op.cast(self._op.Squeeze(self._lengths, [1]), "int32")

    @property
    def has_steps(self) -> Value:
        """bool[rows, 1]"""
        return self._lengths > 0

    @property
    def keeps_last_step(self) -> Value:
        """bool[rows, 1]"""
        return self._at_last_step(self._is_kept) > 0

    def _at_last_step(self, counts: Value) -> Value:
        """It is 0 where there are no steps."""
        return self._op.Slice(self._op.Pad(counts, [0, 1, 0, 0]), [-1], [2**62], [1])

    def packed(self, x: Value) -> Value:
        op = self._op
        steps = op.Expand(op.Range(0, op.size(self._flags, 1), 1), op.Shape(self._flags))
        places = op.Where(self._flags, self._kept_so_far - 1, self._lengths + steps - self._kept_so_far)
        order = op.ScatterElements(places, places, steps, axis=1)
        return self._picked(self._swapped(x), order)

    def with_zeros(self, y: Value) -> Value:
        """Unpack, with zeros at the masked steps."""
        return self._picked(self._after(None, y), self._kept_so_far * self._is_kept)

    def with_repeats(self, y: Value, first: Value | None) -> Value:
        """Unpack, so that a masked step repeats the one before. Before them all is `first`, or zeros."""
        return self._picked(self._after(first, y), self._kept_so_far)

    def _after(self, first: Value | None, y: Value) -> Value:
        op = self._op
        if first is None:
            return op.Pad(self._swapped(y), [0, 1, 0, 0, 0, 0])
        return op.Concat(op.Unsqueeze(first, [1]), self._swapped(y), axis=1)

    def _picked(self, by_row: Value, steps: Value) -> Value:
        return self._swapped(self._op.GatherND(by_row, self._op.Unsqueeze(steps, [2]), batch_dims=1))

    def _swapped(self, x: Value) -> Value:
        return self._op.Transpose(x, perm=[1, 0, 2])
