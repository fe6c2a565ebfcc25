"""Pooling over regions of any size, and finding where their maxima lie."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.nn.patches import flat_positions, piece_count
from graphferry.exporter.composites.tensor.layout import along, merge_axes, with_trailing_axes
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import lowest


class Ranges(NamedTuple):
    """Where each region starts and ends along one spatial axis. What lies outside the image is left out."""

    starts: Value
    ends: Value

    def clipped(self, op: Emitter, size: Value) -> Ranges:
        return Ranges(op.Max(self.starts, 0), op.Min(self.ends, size))

    def positions(self, op: Emitter) -> tuple[Value, Value]:
        """Return [regions, taps], and which taps count. A short region repeats its last element."""
        starts, ends = (op.Unsqueeze(bounds, [1]) for bounds in self)
        positions = starts + op.Range(0, op.Max(op.ReduceMax(ends - starts, keepdims=0), 1), 1)
        return op.Max(op.Min(positions, ends - 1), 0), positions < ends


def adaptive(op: Emitter, x: Value, counts: Value) -> list[Ranges]:
    """Of m regions along an axis of size n, region i runs from floor(i n / m) to ceil((i + 1) n / m)."""
    ranges = []
    for axis in range(2, x.rank):
        size, count = op.size(x, axis), op.Gather(counts, axis - 2)
        steps = op.Range(0, count, 1)
        ranges.append(Ranges(steps * size / count, ((steps + 1) * size + (count - 1)) / count))
    return ranges


def sliding(op: Emitter, x: Value, window: Window) -> list[Ranges]:
    """Return the regions of a window that is not dilated."""
    pads, ranges = window.computed_pads(op, x), []
    for i, (taps, stride) in enumerate(zip(window.kernel, window.strides, strict=True)):
        before, after = op.Gather(pads, i), op.Gather(pads, x.rank - 2 + i)
        starts = (
            op.Range(0, piece_count(op.size(x, i + 2) + before + after, taps, stride), 1) * stride - before
        )
        ranges.append(Ranges(starts, starts + taps))
    return ranges


def pool(op: Emitter, x: Value, ranges: Sequence[Ranges], *, average: bool) -> Value:
    """No maximum is below the lowest finite number, and integer averages are truncated."""
    area = op.constant(1)
    for axis, stated in enumerate(ranges, 2):
        inside = stated.clipped(op, op.size(x, axis))
        positions, counts = inside.positions(op)
        taps = op.Gather(x, positions, axis=axis)
        taps = op.Where(
            with_trailing_axes(op, counts, x.rank - axis - 1), taps, 0 if average else lowest(x.dtype)
        )
        x = (op.ReduceSum if average else op.ReduceMax)(taps, [axis + 1], keepdims=0)
        area = area * along(op, inside.ends - inside.starts, axis, x.rank)
    return x / op.cast(area, x.dtype) if average else op.Max(x, lowest(x.dtype))


def places_of_maxima(op: Emitter, x: Value, ranges: Sequence[Ranges]) -> Value:
    """Return where in its flattened image each region's first maximum lies, or -1 if the region is empty."""
    inside = [stated.clipped(op, op.size(x, axis)) for axis, stated in enumerate(ranges, 2)]
    by_axis = [op.Transpose(one.positions(op)[0], perm=[1, 0]) for one in inside]
    positions = flat_positions(op, by_axis, op.Shape(x, start=2))
    best = op.ArgMax(op.Gather(merge_axes(op, x, 2, x.rank), positions, axis=2), axis=2, keepdims=0)
    counts = op.Shape(positions, start=1)
    total = op.ReduceProd(counts, keepdims=0)
    places = op.Gather(op.Reshape(positions, [-1]), best * total + op.reshape(op.Range(0, total, 1), counts))
    is_filled = (along(op, one.starts < one.ends, axis, x.rank) for axis, one in enumerate(inside, 2))
    return op.Where(functools.reduce(Value.__and__, is_filled), places, -1)


def unpool(op: Emitter, x: Value, places: Value, sizes: Value, reduction: str = "none") -> Value:
    """Put each value at its place in a flattened image of zeros, which then takes these sizes."""
    batch_and_channels = op.Shape(x, end=2)
    blank = op.Expand(op.constant(0, x.dtype), op.ints(batch_and_channels, op.ReduceProd(sizes)))
    places, values = merge_axes(op, places, 2, x.rank), merge_axes(op, x, 2, x.rank)
    return op.reshape(
        op.ScatterElements(blank, places, values, axis=2, reduction=reduction), batch_and_channels, sizes
    )
