"""Overlaps in standard ONNX. They follow src/nms/boxes.h and src/nms/polygons.h step by step."""

import math
from typing import NamedTuple

import numpy as np

from graphferry.custom_ops.body import Body, Value


class Boxes(NamedTuple):
    left: Value
    top: Value
    right: Value
    bottom: Value
    area: Value


def load_boxes(op: Body, corners: Value, margin: float) -> Boxes:
    """Split a matrix with a row for each box into vectors."""
    left, top, right, bottom = op.unstack(op.Transpose(corners, perm=[1, 0]), 4, axis=0)
    area = _area(left, top, right, bottom, margin)
    return Boxes(left, top, right, bottom, op.Where((right < left) | (bottom < top), 0.0, area))


def box_overlap(op: Body, better: Boxes, box: Boxes, margin: float) -> Value:
    """Return the intersection over union. Max and Min would treat NaN differently."""
    apart = (better.left > box.right) | (better.right < box.left)
    apart |= (better.top > box.bottom) | (better.bottom < box.top)
    left = op.Where(box.left < better.left, better.left, box.left)
    top = op.Where(box.top < better.top, better.top, box.top)
    right = op.Where(better.right < box.right, better.right, box.right)
    bottom = op.Where(better.bottom < box.bottom, better.bottom, box.bottom)
    shared = _area(left, top, right, bottom, margin)
    return op.Where(apart, 0.0, shared / (box.area + better.area - shared))


def _area(left: Value, top: Value, right: Value, bottom: Value, margin: float) -> Value:
    width, height = right - left, bottom - top
    return (width + margin) * (height + margin) if margin else width * height


class _Edges(NamedTuple):
    x: Value
    y: Value
    next_x: Value
    next_y: Value

    def height_at(self, at: Value) -> Value:
        return self.y + (at - self.x) * ((self.next_y - self.y) / (self.next_x - self.x))


def polygon_overlap(op: Body, first: Value, second: Value, corners: int) -> Value:
    """Return the intersection over union of each row of `first` with the same row of `second`."""
    # Most pairs are far apart, and their bounds show it cheaply.
    points = [op.Transpose(op.Reshape(p, [-1, corners, 2]), perm=[1, 2, 0]) for p in (first, second)]
    lows, highs = ([reduce(p, [0], keepdims=0) for p in points] for reduce in (op.ReduceMin, op.ReduceMax))
    meet = (lows[0] < highs[1]) & (lows[1] < highs[0])
    near = op.Squeeze(op.NonZero(meet[0] & meet[1]), [0])
    ratios = _overlap_of_edges(op, *(_edges(op, op.Gather(p, near, axis=2), corners) for p in points))
    return op.ScatterElements(op.filled(op.Shape(first, end=1), 0.0), near, ratios)


def _edges(op: Body, points: Value, corners: int) -> _Edges:
    x, y = op.unstack(op.cast(points, "float64"), 2, axis=1)
    following = [*range(1, corners), 0]
    return _Edges(x, y, x[following], y[following])


def _overlap_of_edges(op: Body, a: _Edges, b: _Edges) -> Value:
    zero, noise, infinity = np.array([0, 1e-9, math.inf])
    area_a, area_b = (
        op.Abs(op.ReduceSum(e.x * e.next_y - e.y * e.next_x, [0], keepdims=0)) * np.float64(0.5)
        for e in (a, b)
    )
    a = _Edges(*(op.Unsqueeze(part, [1]) for part in a))
    left = op.Max(op.Min(a.x, a.next_x), op.Min(b.x, b.next_x))
    right = op.Min(op.Max(a.x, a.next_x), op.Max(b.x, b.next_x))
    first, last = a.height_at(left) - b.height_at(left), a.height_at(right) - b.height_at(right)
    heights = op.Where(
        first * last < zero, (first * first + last * last) / op.Abs(first - last), op.Abs(first + last)
    )
    between = heights * (right - left) * (op.Sign(a.next_x - a.x) * op.Sign(b.next_x - b.x))
    shared = op.Abs(op.ReduceSum(op.Where(right > left, between, zero), [0, 1], keepdims=0)) * np.float64(
        0.25
    )
    ratio = shared / (area_a + area_b - shared)
    have_area = (area_a > zero) & (area_a < infinity) & (area_b > zero) & (area_b < infinity)
    return op.cast(op.Where(have_area & ~(op.Abs(ratio) < noise), ratio, zero), "float32")
