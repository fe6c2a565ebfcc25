"""Resampling one axis after another: each new pixel is a weighted sum of old ones.

Positions are float32, and are computed in the frameworks' own order, because some kernels jump.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from graphferry.exporter.composites.tensor.indexing import combine_at
from graphferry.exporter.composites.tensor.layout import merge_axes, with_trailing_axes
from graphferry.exporter.lowering import Emitter, Value


class Kernel(NamedTuple):
    radius: float
    weigh: Callable[[Emitter, Value], Value]  # of a distance, which is not negative


class Taps(NamedTuple):
    """For one axis, both [new pixels, taps]."""

    sources: Value
    weights: Value


def _cubic(b: float, c: float, op: Emitter, x: Value) -> Value:
    """Mitchell and Netravali's family."""
    near = ((2 - 1.5 * b - c) * x + (2 * b + c - 3)) * x * x + (1 - b / 3)
    far = (((-b / 6 - c) * x + (b + 5 * c)) * x - (2 * b + 8 * c)) * x + (4 * b / 3 + 4 * c)
    return op.Where(x < 1, near, op.Where(x < 2, far, 0))


def lanczos(radius: int) -> Kernel:
    def weigh(op: Emitter, x: Value) -> Value:
        angle = x * math.pi
        wave = radius * op.Sin(angle) * op.Sin(angle / radius) / (angle * angle)
        return op.Where(x > radius, 0, op.Where(x <= 1e-3, 1, wave))

    return Kernel(radius, weigh)


BOX = Kernel(1, lambda op, x: (op.Sign(0.5 - x) + 1) / 2)
TRIANGLE = Kernel(1, lambda op, x: op.Relu(1 - x))
GAUSSIAN = Kernel(1.5, lambda op, x: op.Where(x < 1.5, op.Exp(-2 * x * x), 0))
KEYS_CUBIC = Kernel(2, functools.partial(_cubic, 0, 0.5))
SHARP_CUBIC = Kernel(2, functools.partial(_cubic, 0, 0.75))
MITCHELL_CUBIC = Kernel(2, functools.partial(_cubic, 1 / 3, 1 / 3))


def around(op: Emitter, points: Value, size: Value, kernel: Kernel, *, repeat_edges: bool = True) -> Taps:
    """Interpolate at `points`, where pixel i lies at i. Without `repeat_edges`, the inner taps make up for
    those outside."""
    points, radius = op.Unsqueeze(points, [1]), math.ceil(kernel.radius)
    pixels = op.Floor(points) + list(range(1 - radius, 1 + radius))
    weights, sources = kernel.weigh(op, op.Abs(pixels - points)), op.cast(pixels, "int64")
    inside = _clamped(op, sources, size)
    return Taps(
        inside, weights if repeat_edges else _normalized(op, op.Where(op.Equal(sources, inside), weights, 0))
    )


def filtered(op: Emitter, centres: Value, size: Value, kernel: Kernel, stretch: Value) -> Taps:
    """Weigh the pixels near `centres`, where pixel i lies at i + 1/2, with a kernel widened by `stretch`."""
    centres, reach = op.Unsqueeze(centres, [1]), stretch * kernel.radius
    first, last = (
        _clamped(op, op.cast(bound, "int64"), size)
        for bound in (op.Ceil(centres - reach - 0.5), op.Floor(centres + reach - 0.5))
    )
    sources = first + op.Range(0, op.ReduceMax(last - first, keepdims=0) + 1, 1)
    distances = op.Abs((op.cast(sources, "float32") + 0.5 - centres) * op.Reciprocal(stretch))
    return Taps(
        op.Min(sources, last), _normalized(op, op.Where(sources <= last, kernel.weigh(op, distances), 0))
    )


def covered(op: Emitter, count: Value, step: Value, size: Value) -> Taps:
    """Average what `count` pixels of width `step` cover. Past the end, the last pixel repeats."""
    steps = op.Unsqueeze(op.cast(op.Range(0, count, 1), "float32"), [1])
    starts, ends = steps * step, (steps + 1) * step
    pixels = op.Floor(starts) + op.Range(0.0, op.ReduceMax(op.Ceil(ends) - op.Floor(starts), keepdims=0), 1.0)
    shares = op.Relu(op.Min(pixels + 1, ends) - op.Max(pixels, starts)) / step
    return Taps(_clamped(op, op.cast(pixels, "int64"), size), shares)


def _clamped(op: Emitter, positions: Value, size: Value) -> Value:
    return op.Max(op.Min(positions, size - 1), 0)


def _normalized(op: Emitter, weights: Value) -> Value:
    total = op.ReduceSum(weights, [1])
    return op.Where(op.Abs(total) < 1000 * float(np.finfo("float32").tiny), 0, weights / total)


def resample(op: Emitter, x: Value, by_axis: Sequence[Taps]) -> Value:
    for axis, taps in enumerate(by_axis, 2):
        weighted = op.Gather(x, taps.sources, axis=axis) * _weights(op, taps, x, axis)
        x = op.ReduceSum(weighted, [axis + 1], keepdims=0)
    return x


def resample_transposed(op: Emitter, y: Value, by_axis: Sequence[Taps], sizes: Value) -> Value:
    """Return the gradient of `resample` for an image of these sizes, given that of its result."""
    for axis, taps in enumerate(by_axis, 2):
        shares = merge_axes(op, op.Unsqueeze(y, [axis + 1]) * _weights(op, taps, y, axis), axis, axis + 2)
        y = combine_at(op, shares, axis, op.Reshape(taps.sources, [-1]), op.Gather(sizes, axis - 2))
    return y


def _weights(op: Emitter, taps: Taps, x: Value, axis: int) -> Value:
    return with_trailing_axes(op, op.cast(taps.weights, x.dtype), x.rank - 1 - axis)
