"""Sequences that lie back to back along a tensor's first axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.lowering import Emitter, Value


@dataclass(frozen=True)
class Sequences:
    """Where each sequence lies: offsets of [0, 2, 5] mean one of two rows, then one of three."""

    op: Emitter
    offsets: Value

    @classmethod
    def of_lengths(cls, op: Emitter, lengths: Value) -> Sequences:
        return cls(op, op.CumSum(op.ints(0, lengths), 0))

    @property
    def starts(self) -> Value:
        return self.op.Slice(self.offsets, [0], [-1])

    @property
    def ends(self) -> Value:
        return self.op.Slice(self.offsets, [1], [2**62])

    @property
    def lengths(self) -> Value:
        return self.ends - self.starts

    @property
    def count(self) -> Value:
        return self.op.size(self.offsets, 0) - 1

    @property
    def total(self) -> Value:
        return self.op.Gather(self.offsets, -1)

    @property
    def longest(self) -> Value:
        return self.op.ReduceMax(self.op.ints(self.lengths, 0), keepdims=0)

    @property
    def segment_ids(self) -> Value:
        """For each row, the number of its sequence."""
        return indexing.segment_ids(self.op, self.lengths)

    @property
    def positions(self) -> Value:
        """For each row, its place in its sequence."""
        return self.op.Range(0, self.total, 1) - self.for_each_row(self.starts)

    def for_each_row(self, x: Value) -> Value:
        """Give each row the slice of `x` that belongs to its sequence."""
        return self.op.Gather(x, self.segment_ids)

    def reduced(self, x: Value, reduction: str = "add", start: float = 0) -> Value:
        return indexing.combine_at(self.op, x, 0, self.segment_ids, self.count, reduction, start)

    def reversed(self, x: Value) -> Value:
        return self.op.Gather(x, self.for_each_row(self.ends) - 1 - self.positions)

    def filtered(self, keep: Value) -> Sequences:
        """Return where the sequences lie once only the rows in `keep` are left."""
        kept_before = Sequences.of_lengths(self.op, self.op.cast(keep, "int64")).offsets
        return Sequences(self.op, self.op.Gather(kept_before, self.offsets))

    def picked(self, x: Value, which: Value) -> tuple[Value, Sequences]:
        """Return the rows of these sequences, in this order, and where they now lie."""
        return runs(self.op, x, self.op.Gather(self.starts, which), self.op.Gather(self.lengths, which))

    def padded(self, x: Value, steps: Value | int, fill: Value | float = 0) -> Value:
        """Return [sequence, step, ...]."""
        step = self.op.Range(0, steps, 1)
        starts, lengths = (self.op.Unsqueeze(vector, [1]) for vector in (self.starts, self.lengths))
        return _rows_or(self.op, x, starts + step, step < lengths, fill)

    def unpadded(self, x: Value) -> Value:
        places = (self.op.Unsqueeze(index, [1]) for index in (self.segment_ids, self.positions))
        return self.op.GatherND(x, self.op.Concat(*places, axis=1))

    def windows(self, x: Value, shifts: Sequence[int], fill: Value | float = 0) -> Value:
        """Return [row, shift, ...]: each row's neighbours, with `fill` beyond the ends of its sequence."""
        places = self.op.Unsqueeze(self.positions, [1]) + self.op.ints(shifts)
        starts, lengths = (self.op.Unsqueeze(self.for_each_row(v), [1]) for v in (self.starts, self.lengths))
        return _rows_or(self.op, x, starts + places, (places >= 0) & (places < lengths), fill)


def runs(op: Emitter, x: Value, starts: Value, lengths: Value) -> tuple[Value, Sequences]:
    """Put these runs of rows back to back."""
    result = Sequences.of_lengths(op, lengths)
    return op.Gather(x, result.for_each_row(starts) + result.positions), result


def _rows_or(op: Emitter, x: Value, rows: Value, is_inside: Value, fill: Value | float) -> Value:
    longer = op.Pad(x, [0, 1], None, [0])  # so that there is always a row to read
    picked = op.Gather(longer, op.Where(is_inside, rows, -1))
    is_zero = not isinstance(fill, Value) and fill == 0
    return picked if is_zero else op.Where(with_trailing_axes(op, is_inside, x.rank - 1), picked, fill)
