"""Resizing images with ONNX's Resize, or by copying pixels. Other filters are in `resampling`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from graphferry.exporter.lowering import Emitter, Value


def _resize(op: Emitter, x: Value, sizes: Value, scales: Value | None, **attributes: object) -> Value:
    if scales is not None:
        return op.Resize(x, None, op.Concat([1.0, 1.0], op.cast(scales, "float32"), axis=0), **attributes)
    return op.Resize(x, None, None, op.ints(op.Shape(x, end=2), sizes), **attributes)


def linear(op: Emitter, x: Value, sizes: Value, scales: Value | None, coordinates: str) -> Value:
    """Resize the spatial axes to `sizes`. `scales`, if given, led to those and set the coordinates."""
    return _resize(op, x, sizes, scales, mode="linear", coordinate_transformation_mode=coordinates)


def scaled_sizes(op: Emitter, x: Value, scales: Value) -> Value:
    return op.cast(op.cast(op.Shape(x, start=2), scales.dtype) * scales, "int64")


def repeat_pixels(op: Emitter, x: Value, factors: Value) -> Value:
    rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return _resize(op, x, factors, factors, mode="nearest", **rounding)


def are_powers_of_two(scales: Value | None) -> bool:
    """Whether dividing by these scales is exact, so that every framework picks the same pixels."""
    known = None if scales is None else scales.constant
    return known is not None and all(scale >= 1 and math.log2(scale).is_integer() for scale in known.tolist())


def nearest(op: Emitter, x: Value, sources: Sequence[Value]) -> Value:
    """Copy pixels. For each spatial axis, `sources` holds their positions, before rounding down.

    Where a position falls exactly between two pixels, rounding picks one, and ONNX's Resize does not
    round as the frameworks do. So the caller repeats its framework's arithmetic, and we gather.
    """
    indices = [
        op.Min(op.cast(source, "int64"), op.size(x, axis) - 1) for axis, source in enumerate(sources, 2)
    ]
    factors = [_repeats(index, size) for index, size in zip(indices, x.shape[2:], strict=True)]
    if all(factors) and are_powers_of_two(op.constant(factors, "float32")):
        return repeat_pixels(op, x, op.constant(factors, "float32"))
    # The last axis is the slow one, so it goes first, while x is small.
    for axis, index in reversed(list(enumerate(indices, 2))):
        x = op.Gather(x, index, axis=axis)
    return x


def _repeats(index: Value, size: object) -> int:
    """Return n if `index` names each of `size` pixels n times in a row, and otherwise 0."""
    if index.constant is None or not isinstance(size, int) or size == 0:
        return 0
    count = len(index.constant) // size
    return count if np.array_equal(index.constant, np.repeat(np.arange(size), count)) else 0
