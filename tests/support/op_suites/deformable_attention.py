"""Deformable attention."""

import numpy as np

from support.op_suites.suite import Case, Suite


def reference(value, level_shapes, locations, weights):
    """Bilinear sampling is a sum over all pixels, weighted by a tent along each axis."""
    images, queries, heads = weights.shape[:3]
    locations = locations.astype(float)
    attended, start = np.zeros((images, queries, heads, value.shape[3])), 0
    for level, (height, width) in enumerate(level_shapes):
        pixels = value[:, start : start + height * width].reshape(images, height, width, *value.shape[2:])
        start += height * width
        across, down = (
            np.maximum(
                0,
                1 - abs(locations[:, :, :, level, :, axis, None] * size - 0.5 - np.arange(size)),
            )
            for axis, size in enumerate([width, height])
        )
        attended += np.einsum("nqhp,nqhpy,nqhpx,nyxhd->nqhd", weights[:, :, :, level], down, across, pixels)
    return [attended.reshape(images, queries, heads * value.shape[3]).astype(np.float32)]


def case(images, queries, heads, channels, points, level_shapes, rng=None, spread=(-0.3, 1.3)):
    rng = rng or np.random.default_rng(0)
    level_shapes = np.int64(level_shapes)
    value = rng.standard_normal((images, level_shapes.prod(1).sum(), heads, channels), np.float32)
    weights = rng.random((images, queries, heads, len(level_shapes), points), np.float32)
    locations = rng.uniform(*spread, (*weights.shape, 2)).astype(np.float32)
    return Case([value, level_shapes, locations, weights], {})


def draw(rng):
    images, queries, heads, points, levels = rng.integers(1, [3, 6, 4, 5, 4])
    drawn = case(
        images, queries, heads, rng.choice([1, 3, 8, 32, 43]), points, rng.integers(1, 7, (levels, 2)), rng
    )
    locations = drawn.inputs[2]
    on_edges = rng.random(locations.shape) < 0.2
    locations[on_edges] = rng.choice([0, 0.25, 0.5, 1, -1e6, 1e6], on_edges.sum())
    return drawn


SUITES = [
    Suite(
        "DeformableAttention",
        reference,
        draw,
        large=[case(2, 70, 3, channels, 4, [[6, 5], [3, 2]]) for channels in (44, 3)],
        empty=[case(*np.int64([2, 3, 2, 4, 2]) * (np.arange(5) != axis), [[2, 3]]) for axis in range(5)],
        tolerance=2e-5,
        fixed_sizes=("levels",),
    )
]
