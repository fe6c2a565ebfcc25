"""Lines of text, one whole step after another. Each interpolation is a matrix of weights."""

import math

import numpy as np

from support.op_suites.suite import Case, Suite, choose, sometimes_spoil


def cubic_weights(positions, size):
    pixels = np.arange(-3, size + 3)
    t = abs(np.clip(positions, -1, size)[..., None] - pixels)
    weights = np.select(
        [t < 1, t < 2], [1.25 * t**3 - 2.25 * t**2 + 1, -0.75 * (t**3 - 5 * t**2 + 8 * t - 4)]
    )
    return weights @ np.eye(size)[np.clip(pixels, 0, size - 1)]


def linear_weights(count, size):
    positions = np.clip((np.arange(count) + 0.5) * size / count - 0.5, 0, size - 1)
    return np.maximum(0, 1 - abs(positions[:, None] - np.arange(size)))


def straightened(picture, box):
    sides = np.linalg.norm(box - np.roll(box, -1, 0), axis=1)
    width, height = (max(1, int(sides[start::2].max())) for start in (0, 1))
    equations = []
    for (u, v), (x, y) in zip([(0, 0), (width, 0), (width, height), (0, height)], box, strict=True):
        equations += [[u, v, 1, 0, 0, 0, -u * x, -v * x], [0, 0, 0, u, v, 1, -u * y, -v * y]]
    matrix = np.append(np.linalg.solve(equations, box.ravel()), 1).reshape(3, 3)
    v, u = np.mgrid[:height, :width]
    x, y, depth = np.tensordot(matrix, [u, v, np.ones_like(u)], 1)
    down, across = cubic_weights(y / depth, picture.shape[0]), cubic_weights(x / depth, picture.shape[1])
    return np.einsum("rcxk,rcx->rck", np.tensordot(down, picture, 1), across).clip(0, 255)


def reference(picture, boxes, upside_down, size, scale, shift, *, stretch, reverse_channels):
    lines = np.zeros((len(boxes), 3, *size), np.float32)
    for line, box, flip in zip(lines, boxes.astype(float), upside_down, strict=True):
        if not picture.size or not np.isfinite(box).all():
            continue
        crop = straightened(picture[..., ::-1] if reverse_channels else picture, box)
        crop = np.rot90(crop, (crop.shape[0] >= 1.5 * crop.shape[1]) + 2 * flip)
        height, width, _ = crop.shape
        filled = size[1] if stretch else min(size[1], math.ceil(size[0] * (width / height)))
        resized = linear_weights(size[0], height) @ crop.transpose(2, 0, 1) @ linear_weights(filled, width).T
        line[..., :filled] = resized * scale[:, None, None] + shift[:, None, None]
    return [lines]


def case(shape, count, size, rng=None, stretch=0, reverse_channels=0):
    """Upright boxes on the grid and turned ones in perspective, of which some reach outside the picture."""
    rng = rng or np.random.default_rng(0)
    sides = rng.integers(1, 14, (count, 1, 2))
    boxes = (sides * [[0, 0], [1, 0], [1, 1], [0, 1]]).astype(float)
    for box, side in zip(boxes[::2], sides[::2], strict=True):
        cos, sin = np.cos(angle := rng.uniform(-1, 1)), np.sin(angle)
        box[:] = (box + rng.uniform(-0.1, 0.1, (4, 2)) * side) @ [[cos, sin], [-sin, cos]]
    boxes = sometimes_spoil(rng, boxes + rng.integers(-3, 9, (count, 1, 2)), [np.nan, np.inf])
    inputs = [
        rng.integers(256, size=(*shape, 3), dtype=np.uint8),
        boxes,
        rng.random(count) < 0.5,
        np.int64(size),
    ]
    normalisation = [np.float32([0.01, 0.02, 0.005]), np.float32([-1, -2, 0.5])]
    return Case(inputs + normalisation, {"stretch": stretch, "reverse_channels": reverse_channels})


def draw(rng):
    attributes = choose(rng, stretch=[0, 1], reverse_channels=[0, 1])
    return case(rng.integers(1, 16, 2), rng.integers(1, 4), rng.integers(1, [9, 20]), rng, **attributes)


SUITES = [
    Suite(
        "CropLines",
        reference,
        draw,
        large=[case((20, 24), 5, (6, 21), reverse_channels=1), case((20, 24), 2, (16, 9), stretch=1)],
        empty=[case((4, 4), 0, (2, 3)), case((0, 4), 2, (2, 3)), case((4, 0), 2, (2, 3), stretch=1)],
        tolerance=2e-5,
    )
]
