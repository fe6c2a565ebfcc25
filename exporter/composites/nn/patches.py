"""Cutting signals and images into overlapping pieces, and adding those up again."""

from __future__ import annotations

from graphferry.exporter.composites.nn.padding import Window, pad_spatial
from graphferry.exporter.composites.tensor.indexing import combine_at
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.lowering import Emitter, Value


def tap_positions(op: Emitter, length: Value | int, count: Value, hop: int, dilation: int = 1) -> Value:
    """Return the position of each tap (rows) of each piece (columns)."""
    return op.Unsqueeze(op.Range(0, length, 1) * dilation, [1]) + op.Range(0, count, 1) * hop


def piece_count(size: Value, span: int, hop: int) -> Value:
    """Return how many whole pieces fit. It is not positive when none does."""
    return (size + (hop - span)) / hop


def frames(op: Emitter, x: Value, length: int, hop: int, axis: int) -> Value:
    """Cut the first axis into [frames, length], or the last into [length, frames]."""
    count = piece_count(op.size(x, axis), length, hop)
    taps = tap_positions(op, length, count, hop)
    return op.Gather(x, op.Transpose(taps, perm=[1, 0]) if axis == 0 else taps, axis=axis)


def flat_positions(op: Emitter, by_axis: list[Value], sizes: Value) -> Value:
    """Turn each axis's [taps, places] into [all taps, *places], in a flattened image of these sizes."""
    rank = len(by_axis)
    flat = op.constant(0)
    for axis, positions in enumerate(by_axis):
        others = [other for other in range(2 * rank) if other % rank != axis]
        flat = flat * op.Gather(sizes, axis) + (op.Unsqueeze(positions, others) if others else positions)
    return merge_axes(op, flat, 0, rank)


def _positions(op: Emitter, sizes: Value, window: Window) -> Value:
    axes = enumerate(zip(window.kernel, window.spans, window.strides, window.dilations, strict=True))
    by_axis = [
        tap_positions(op, taps, piece_count(op.Gather(sizes, axis), span, stride), stride, dilation)
        for axis, (taps, span, stride, dilation) in axes
    ]
    return flat_positions(op, by_axis, sizes)


def extract(op: Emitter, x: Value, window: Window, fill: float | None = None) -> Value:
    """Return what the window sees, as [images, channels, taps, *places]. The padding holds `fill`, or 0."""
    padded = pad_spatial(op, x, window.computed_pads(op, x), fill)
    positions = _positions(op, op.Shape(padded, start=2), window)
    return op.Gather(merge_axes(op, padded, 2, x.rank), positions, axis=2)


def fold(op: Emitter, patches: Value, window: Window, like: Value) -> Value:
    """Add each tap to the pixel that `extract` would take it from, in an image shaped like `like`."""
    pads, batch_and_channels = window.computed_pads(op, like), op.Shape(like, end=2)
    sizes = op.Shape(like, start=2) + op.ReduceSum(op.Reshape(pads, [2, -1]), [0], keepdims=0)
    positions = op.Reshape(_positions(op, sizes, window), [-1])
    taps = op.reshape(patches, batch_and_channels, op.Size(positions))
    summed = combine_at(op, taps, 2, positions, op.ReduceProd(sizes))
    return pad_spatial(op, op.reshape(summed, batch_and_channels, sizes), -pads)
