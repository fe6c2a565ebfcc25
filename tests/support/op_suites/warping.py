"""Crops and projective transforms, a pixel at a time. Positions are float32, and blends float64."""

import itertools
import math

import numpy as np

from support.op_suites.suite import Case, Suite, choose

CONSTANT, REFLECT, WRAP, NEAREST = range(4)


def sample(image, y, x, fill, nearest):
    """Bilinear sampling is a sum over all pixels, weighted by a tent along each axis."""
    if nearest:
        y, x = (math.copysign(math.floor(abs(float(p)) + 0.5), p) for p in (y, x))
    down, across = (
        np.maximum(0, 1 - abs(np.arange(n) - p)) for p, n in zip((y, x), image.shape, strict=False)
    )
    return fill + np.einsum("y,x,yxc->c", down, across, image.astype(float) - fill)


def crop_and_resize(x, boxes, box_images, size, fill_value, *, nearest):
    crops = np.full((len(boxes), *size, x.shape[3]), fill_value[0])
    lasts = np.float32(x.shape[1:3]) - 1
    for crop, box, image in zip(crops, boxes, box_images, strict=True):
        if not 0 <= image < len(x):
            crop[:] = np.nan
            continue
        for place in itertools.product(*map(range, size)):
            spread = box[:2] * lasts + np.float32(place) * (
                (box[2:] - box[:2]) * lasts / np.float32(size - 1)
            )
            position = np.where(size > 1, spread, (box[:2] + box[2:]) / 2 * lasts)
            if np.all((position >= 0) & (position <= lasts)):
                crop[place] = sample(x[image], *position, fill_value[0], nearest)
    return [crops]


def brought_inside(position, size, border):
    if border == CONSTANT or 0 <= position <= size - 1:
        return position
    if border == REFLECT:
        rest = (position + 0.5) % (2 * size)
        position = min(rest, 2 * size - rest) - 0.5
    if border == WRAP and size > 1:
        position -= size * (int(position / np.float32(size - 1)) - int(position < 0))
    return min(max(position, 0), size - 1)


def projective_transform(x, transforms, size, fill_value, *, nearest, border):
    y = np.full((len(x), *size, x.shape[3]), fill_value[0])
    for picture, image, t in zip(y, x, transforms, strict=True):
        for row, column in itertools.product(*map(range, size)):
            across, down, depth = (a * column + b * row + c for a, b, c in np.float32([*t, 1]).reshape(3, 3))
            if depth != 0 and image.size:
                pairs = zip((down, across), image.shape, strict=False)
                position = (brought_inside(p / depth, n, border) for p, n in pairs)
                picture[row, column] = sample(image, *position, fill_value[0], nearest)
    return [y]


def crops(shape, count, size, rng=None, nearest=0):
    rng = rng or np.random.default_rng(0)
    boxes = np.where(
        rng.random((count, 4)) < 0.5, rng.choice([0, 0.5, 1], (count, 4)), rng.uniform(-0.2, 1.2, (count, 4))
    )
    images = np.where(
        rng.random(count) < 0.1, rng.choice([-1, shape[0]]), rng.integers(shape[0] or 1, size=count)
    )
    inputs = [rng.standard_normal(shape, np.float32), np.float32(boxes), np.int32(images)]
    return Case([*inputs, np.int32(size), np.float32([-2.5])], {"nearest": nearest})


def warps(shape, size, rng=None, nearest=0, border=CONSTANT):
    """Multiples of 1/8 put many samples on pixels, and halfway between them."""
    rng = rng or np.random.default_rng(0)
    transforms = rng.integers(-12, 13, (shape[0], 8)) / 8 * [1, 1, 8, 1, 1, 8, 0, 0]
    transforms[:, 6:] = rng.choice([0, 0, 0.125, -0.25], (shape[0], 2))
    inputs = [rng.standard_normal(shape, np.float32), np.float32(transforms)]
    return Case([*inputs, np.int32(size), np.float32([1.5])], {"nearest": nearest, "border": border})


def draw_shape(rng):
    return (*rng.integers(1, [3, 7, 7]), rng.choice([1, 3, 11]))


def draw_crops(rng):
    return crops(
        draw_shape(rng), rng.integers(1, 4), rng.integers(1, 5, 2), rng, **choose(rng, nearest=[0, 1])
    )


def draw_warps(rng):
    return warps(draw_shape(rng), rng.integers(1, 6, 2), rng, **choose(rng, nearest=[0, 1], border=range(4)))


EMPTY = [(0, 2, 2, 3), (2, 0, 2, 3), (2, 2, 2, 0)]
SUITES = [
    Suite(
        "CropAndResize",
        crop_and_resize,
        draw_crops,
        large=[crops((2, 9, 7, 10), 5, (4, 5)), crops((2, 9, 7, 3), 5, (6, 5), nearest=1)],
        empty=[crops((2, 2, 2, 3), 0, (2, 2)), *(crops(shape, 2, (2, 2)) for shape in EMPTY)],
        tolerance=2e-5,
    ),
    Suite(
        "ProjectiveTransform",
        projective_transform,
        draw_warps,
        large=[warps((2, 9, 7, 10), (6, 8), border=REFLECT), warps((2, 9, 7, 3), (9, 8), nearest=1)],
        empty=[warps(shape, (2, 2), border=NEAREST) for shape in EMPTY],
        tolerance=2e-5,
    ),
]
