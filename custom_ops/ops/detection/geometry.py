"""Overlaps in standard ONNX. They follow boxes.h and polygons.h in src/detection/nms step by step."""

import math
from typing import NamedTuple

import numpy as np

from graphferry.custom_ops.body import Body, Value

_ZERO, _NOISE, _HALF, _ONE, _INFINITY = map(np.float64, [0, 1e-9, 0.5, 1, math.inf])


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


def mended_boxes(op: Body, corners: Value) -> Boxes:
    """As TensorFlow reads boxes: any two opposite corners will do, and one without area overlaps nothing."""
    x0, y0, x1, y1 = op.unstack(op.Transpose(corners, perm=[1, 0]), 4, axis=0)
    area = op.Abs(_area(x0, y0, x1, y1, margin=0))
    counts = (area > 0.0) & (area < math.inf)
    left, top = (op.Where(counts, op.Min(*pair), math.inf) for pair in [(x0, x1), (y0, y1)])
    right, bottom = (op.Where(counts, op.Max(*pair), -math.inf) for pair in [(x0, x1), (y0, y1)])
    return Boxes(left, top, right, bottom, area)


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


class _Points(NamedTuple):
    """Coordinates as [corners, polygons]."""

    x: Value
    y: Value

    def at(self, corners: list[int]) -> "_Points":
        return _Points(self.x[corners], self.y[corners])

    def minus(self, other: "_Points") -> "_Points":
        return _Points(self.x - other.x, self.y - other.y)

    def cross(self, other: "_Points") -> Value:
        return self.x * other.y - self.y * other.x


class _Edges(NamedTuple):
    start: _Points
    end: _Points

    def height_at(self, x: Value) -> Value:
        run = self.end.minus(self.start)
        return self.start.y + (x - self.start.x) * (run.y / run.x)


def polygon_overlap(op: Body, first: Value, second: Value, corners: int) -> Value:
    """Return the intersection over union of each row of `first` with the same row of `second`."""
    # Most pairs are far apart, and their bounds show it cheaply.
    pair = [op.Transpose(op.Reshape(rows, [-1, corners, 2]), perm=[1, 2, 0]) for rows in (first, second)]
    lows, highs = ([reduce(p, [0], keepdims=0) for p in pair] for reduce in (op.ReduceMin, op.ReduceMax))
    meet = (lows[0] < highs[1]) & (lows[1] < highs[0])
    near = op.Squeeze(op.NonZero(meet[0] & meet[1]), [0])
    polygons = [_Points(*op.unstack(op.cast(op.Gather(p, near, axis=2), "float64"), 2, axis=1)) for p in pair]

    a, b = (op.Abs(op.ReduceSum(p.cross(_edges(p, corners).end), [0], keepdims=0)) * _HALF for p in polygons)
    walks = (_edges(_untwisted(op, p), 6) if corners == 4 else _edges(p, corners) for p in polygons)
    shared = _shared_area(op, *walks)
    ratios, have_area = (
        shared / (a + b - shared),
        (a > _ZERO) & (a < _INFINITY) & (b > _ZERO) & (b < _INFINITY),
    )
    ratios = op.cast(op.Where(have_area & ~(op.Abs(ratios) < _NOISE), ratios, _ZERO), "float32")
    return op.ScatterElements(op.filled(op.Shape(first, end=1), 0.0), near, ratios)


def _edges(points: _Points, corners: int) -> _Edges:
    return _Edges(points, points.at([*range(1, corners), 0]))


def _untwisted(op: Body, corners: _Points) -> _Points:
    """Walk quadrilaterals in six stops: AXCBXD if AB and CD cross at X, and otherwise pausing twice."""
    stops = corners.at([0, 0, 1, 2, 2, 3])
    for first in (0, 1):
        a, b, c, d = (corners.at([(first + i) % 4]) for i in range(4))
        ab, ac, cd = b.minus(a), c.minus(a), d.minus(c)
        along_ab, along_cd = ac.cross(cd) / ab.cross(cd), ac.cross(ab) / ab.cross(cd)
        twisted = (along_ab > _ZERO) & (along_ab < _ONE) & (along_cd > _ZERO) & (along_cd < _ONE)
        x = _Points(a.x + along_ab * ab.x, a.y + along_ab * ab.y)
        walk = (op.Concat(*parts, axis=0) for parts in zip(a, x, c, b, x, d, strict=True))
        stops = _Points(*(op.Where(twisted, new, old) for new, old in zip(walk, stops, strict=True)))
    return stops


def _shared_area(op: Body, a: _Edges, b: _Edges) -> Value:
    a = _Edges(*(_Points(*(op.Unsqueeze(part, [1]) for part in points)) for points in a))
    left = op.Max(op.Min(a.start.x, a.end.x), op.Min(b.start.x, b.end.x))
    right = op.Min(op.Max(a.start.x, a.end.x), op.Max(b.start.x, b.end.x))
    first, last = a.height_at(left) - b.height_at(left), a.height_at(right) - b.height_at(right)
    heights = op.Where(
        first * last < _ZERO, (first * first + last * last) / op.Abs(first - last), op.Abs(first + last)
    )
    between = heights * (right - left) * (op.Sign(a.end.x - a.start.x) * op.Sign(b.end.x - b.start.x))
    total = op.ReduceSum(op.Where(right > left, between, _ZERO), [0, 1], keepdims=0)
    return op.Abs(total) * np.float64(0.25)
