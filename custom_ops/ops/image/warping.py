"""Crops and projective transforms of channels-last images, computed as src/image/warping/op.h does."""

import math
from collections.abc import Callable
from enum import IntEnum

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp


class Border(IntEnum):
    """What ProjectiveTransform finds outside an image."""

    CONSTANT, REFLECT, WRAP, NEAREST = range(4)


class _Pixels:
    """Reads at positions of shape [pictures, rows, columns]. What lies outside is the fill value."""

    def __init__(self, op: Body, x: Value, image: Value, fill_value: Value) -> None:
        self.op, self.image = op, op.Unsqueeze(image, [1, 2])
        self.height, self.width = (op.cast(op.size(name), "float32") for name in ("height", "width"))
        pixels = op.reshape(x, op.size("images") * op.size("height") * op.size("width"), "channels")
        self.table = op.Pad(pixels, [0, 0, 1, 0], fill_value[0])

    def at(self, y: Value, x: Value) -> Value:
        op = self.op
        inside = (y >= 0.0) & (y < self.height) & (x >= 0.0) & (x < self.width)
        index = (self.image * op.size("height") + op.cast(y, "int64")) * op.size("width") + op.cast(
            x, "int64"
        )
        return self.table[op.Where(inside, index, -1)]

    def nearest(self, y: Value, x: Value) -> Value:
        op = self.op
        away = (
            op.Where(op.Equal(op.Abs(p - op.Round(p)), 0.5), p + op.Sign(p) * 0.5, op.Round(p))
            for p in (y, x)
        )
        return self.at(*away)

    def blend(
        self, y: Value, x: Value, above: Callable[[Value], Value], mix: Callable[[Value, Value, Value], Value]
    ) -> Value:
        """`above` gives the pixel after a position, and `mix(low, high, position)` the value there."""
        op = self.op
        top, bottom = (
            mix(self.at(row, op.Floor(x)), self.at(row, above(x)), op.Unsqueeze(x, [-1]))
            for row in (op.Floor(y), above(y))
        )
        return mix(top, bottom, op.Unsqueeze(y, [-1]))


def _steps(op: Body, count: Value) -> Value:
    return op.cast(op.Range(0, op.cast(count, "int64"), 1), "float32")


def _crop_and_resize(
    op: Body, x: Value, boxes: Value, box_images: Value, size: Value, fill_value: Value, *, nearest: bool
) -> Value:
    image = op.cast(box_images, "int64")
    has_image = (image >= 0) & (image < op.size("images"))
    pixels = _Pixels(op, x, image, fill_value)

    def positions(axis: int, extent: Value) -> Value:
        start, end = (op.Gather(boxes, [axis + corner], axis=1) for corner in (0, 2))
        last, gaps = extent - 1.0, op.cast(size[axis], "float32") - 1.0
        spread = start * last + _steps(op, size[axis]) * ((end - start) * last / gaps)
        own = op.Where(gaps > 0.0, spread, 0.5 * (start + end) * last)
        return op.Where((own >= 0.0) & (own <= last) & op.Unsqueeze(has_image, [1]), own, -1.0)

    down, across = (
        op.Unsqueeze(positions(0, pixels.height), [2]),
        op.Unsqueeze(positions(1, pixels.width), [1]),
    )
    if nearest:
        crops = pixels.nearest(down, across)
    else:
        crops = pixels.blend(
            down, across, op.Ceil, lambda low, high, p: low + (high - low) * (p - op.Floor(p))
        )
    outside = op.Where(op.Unsqueeze(has_image, [1, 2, 3]), fill_value, math.nan)
    return op.Where(op.Unsqueeze((down < 0.0) | (across < 0.0), [3]), outside, crops)


def _brought_inside(op: Body, position: Value, size: Value, border: Border) -> Value:
    def truncated(x: Value) -> Value:
        return op.Where(x < 0.0, op.Ceil(x), op.Floor(x))

    if border is Border.CONSTANT:
        return position
    last, moved = size - 1.0, position
    if border is Border.REFLECT:
        rest = position - 2.0 * size * truncated(position / (2.0 * size))
        before = op.Where(rest < -size, rest + 2.0 * size, -rest - 1.0)
        moved = op.Where(position < 0.0, before, op.Where(rest >= size, 2.0 * size - rest - 1.0, rest))
    if border is Border.WRAP:
        moved = position - size * (truncated(position / last) - op.cast(position < 0.0, "float32"))
    moved = op.Where(((position < 0.0) | (position > last)) & (size > 1.0), moved, position)
    return op.Where(moved < 0.0, 0.0, op.Where(moved > last, last, moved))


def _projective_transform(
    op: Body, x: Value, transforms: Value, size: Value, fill_value: Value, *, nearest: bool, border: int
) -> Value:
    pixels = _Pixels(op, x, op.Range(0, op.size("images"), 1), fill_value)
    t = op.unstack(op.Unsqueeze(transforms, [2, 3]), 8, axis=1)
    row, column = op.Unsqueeze(_steps(op, size[0]), [1]), _steps(op, size[1])
    depth = t[6] * column + t[7] * row + 1.0
    across = _brought_inside(op, (t[0] * column + t[1] * row + t[2]) / depth, pixels.width, Border(border))
    down = _brought_inside(op, (t[3] * column + t[4] * row + t[5]) / depth, pixels.height, Border(border))

    def mix(low: Value, high: Value, position: Value) -> Value:
        return (op.Floor(position) + 1.0 - position) * low + (position - op.Floor(position)) * high

    y = (
        pixels.nearest(down, across)
        if nearest
        else pixels.blend(down, across, lambda p: op.Floor(p) + 1.0, mix)
    )
    return op.Where(op.Unsqueeze(op.Equal(depth, 0.0), [3]), fill_value, y)


_IMAGES = "float32[images, height, width, channels]"
_PICTURES = {"size": "host int32[2]", "fill_value": "host float32[1]"}

CROP_AND_RESIZE = CustomOp(
    name="CropAndResize",
    inputs={"x": _IMAGES, "boxes": "float32[box_count, 4]", "box_images": "int32[box_count]", **_PICTURES},
    outputs={"y": "float32[box_count, rows, columns, channels]"},
    attributes={"nearest": False},
    body=_crop_and_resize,
)

PROJECTIVE_TRANSFORM = CustomOp(
    name="ProjectiveTransform",
    inputs={"x": _IMAGES, "transforms": "float32[images, 8]", **_PICTURES},
    outputs={"y": "float32[images, rows, columns, channels]"},
    attributes={"nearest": False, "border": 0},
    body=_projective_transform,
    row_axis="images",
)
