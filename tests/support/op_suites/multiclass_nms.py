"""Inputs for multiclass NMS, on upright boxes, polygons and regions."""

import numpy as np

from support.op_suites import nms_reference
from support.op_suites.suite import Case, Suite, choose, sometimes_spoil

PLAIN = {
    "score_threshold": 0.1,
    "nms_top_k": -1,
    "keep_top_k": -1,
    "nms_threshold": 0.5,
    "nms_eta": 1.0,
    "normalized": 1,
    "background_label": -1,
}
SELECTION = {
    "score_threshold": [-np.inf, -0.5, 0.0, 0.0, 0.25, 0.25, 0.5, 0.9],
    "nms_top_k": [-1, -1, -1, -7, 0, 1, 5, 12, 20, 1000],
    "keep_top_k": [-1, -1, -1, -7, 0, 1, 4, 10, 25, 1000],
    "normalized": [0, 1],
    "background_label": [-1, -1, 0, 1, 99],
}
SUPPRESSION = {
    "nms_threshold": [-0.1, 0.0, 0.25, 0.3, 1 / 3, 0.5, 0.6, 0.75, 0.9, 1.0, 1.5],
    "nms_eta": [1.0, 1.0, 1.0, 1.0, 2.0, 0.98, 0.9, 0.5, 0.0, -1.0],
}
EMPTY_SIZES = [(0, 2, 3), (2, 0, 3), (2, 3, 0)]


def case(boxes, scores, **attributes):
    return Case([np.asarray(boxes, np.float32), np.asarray(scores, np.float32)], PLAIN | attributes)


def empty(images, classes, box_count, **attributes):
    return case(np.zeros((images, box_count, 4)), np.ones((images, classes, box_count)), **attributes)


def crowd(images, classes, box_count, *, field=12, **attributes):
    """Well-formed boxes with many overlaps, and scores with many ties."""
    rng = np.random.default_rng([images, classes, box_count])
    corner = rng.uniform(0, field, (images, box_count, 2))
    boxes = np.concatenate([corner, corner + rng.uniform(2, 8, corner.shape)], axis=2)
    return case(boxes, rng.random((images, classes, box_count)).round(2), **attributes)


def draw_boxes(rng, *shape):
    corner = rng.uniform(0, rng.choice([2, 6, 20]), (*shape, 2))
    size = rng.uniform(rng.choice([1, 1, 0, -2]), 5, corner.shape)  # from 0, flat boxes; below, inverted ones
    if rng.random() < 0.5:  # On a grid, boxes touch, coincide and overlap by exactly the threshold.
        corner, size = corner.round(), size.round()
    boxes = np.concatenate([corner, corner + size], axis=-1) * rng.choice([1, 1, 1, 0.1, 37.3])
    return sometimes_spoil(rng, boxes)


def draw_polygons(rng, images, count, corners):
    """Stars around a centre, often not convex, that turn either way; squares on a grid; or any 4 points."""
    centres = rng.uniform(0, 6, (images, count, 1, 2))
    if corners == 4 and rng.random() < 0.3:
        points = centres.round() + rng.integers(3, size=(images, count, 1, 1)) * [
            [0, 0],
            [1, 0],
            [1, 1],
            [0, 1],
        ]
    elif corners == 4 and rng.random() < 0.5:
        points = centres + rng.uniform(-3, 3, (images, count, 4, 2))
    else:
        turns = (np.arange(corners) + rng.uniform(0, 0.9, (images, count, corners))) / corners
        angles = 2 * np.pi * turns * rng.choice([-1, 1], (images, count, 1))
        points = centres + np.stack([np.cos(angles), np.sin(angles)], -1) * rng.uniform(
            1, 4, (*turns.shape, 1)
        )
    return points.reshape(images, count, 2 * corners).astype(np.float32)


def draw_scores(rng, *shape):
    return sometimes_spoil(rng, rng.uniform(-0.3, 1, shape).round(rng.choice([0, 1, 7])))


def draw_shared(rng):
    images, classes, count = rng.integers(1, [4, 5, 70])
    if rng.random() < 0.25:
        corners = rng.choice([4, 4, 4, 8, 12, 16])
        count = 1 + count // corners
        boxes = draw_polygons(rng, images, count, corners)
    else:
        boxes = draw_boxes(rng, images, count)
    return Case([boxes, draw_scores(rng, images, classes, count)], choose(rng, **SELECTION, **SUPPRESSION))


def draw_regions(rng):
    counts = np.int32(rng.choice([0, 1, 7, 20, 40], rng.integers(1, 4)))
    shape = counts.sum() + rng.choice([0, 0, 2]), rng.integers(1, 5)
    return Case(
        [draw_boxes(rng, *shape), draw_scores(rng, *shape), counts], choose(rng, **SELECTION, **SUPPRESSION)
    )


def region_crowd(counts, classes, **attributes):
    (boxes, scores), attributes = crowd(sum(counts), 1, classes, **attributes)
    return Case([boxes, scores[:, 0], np.int32(counts)], attributes)


def polygon_crowd(count, **attributes):
    rng = np.random.default_rng(count)
    return case(draw_polygons(rng, 1, count, 4), rng.random((1, 2, count)), **attributes)


def with_threshold_misjudged():
    """Every 61st score is high, so a sample at that step suggests a threshold that too few are above."""
    (boxes, scores), attributes = crowd(1, 1, 2500, score_threshold=-np.inf, nms_top_k=40)
    scores[..., ::61] += np.arange(41)
    return Case([boxes, scores], attributes)


SUITES = [
    Suite(
        "MulticlassNms",
        nms_reference.multiclass_nms,
        draw_shared,
        large=[
            crowd(1, 2, 2200, field=20, score_threshold=-1.0, nms_top_k=300, keep_top_k=150),
            crowd(2, 2, 100, nms_threshold=0.7, nms_eta=0.9, normalized=0, background_label=0),
            crowd(1, 1, 600, field=60, score_threshold=-1.0),
            polygon_crowd(80, nms_threshold=0.2),
            with_threshold_misjudged(),
        ],
        empty=[empty(*sizes, normalized=n, keep_top_k=5) for sizes in EMPTY_SIZES for n in (0, 1)],
        waits=1,
        fixed_sizes=("coordinates",),
    ),
    Suite(
        "RegionNms",
        nms_reference.region_nms,
        draw_regions,
        large=[region_crowd([300, 0, 90], 2, field=30, keep_top_k=280)],
        empty=[region_crowd([], 2), region_crowd([0, 0], 2), region_crowd([2, 1], 0)],
        waits=1,
    ),
]
