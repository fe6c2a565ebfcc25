"""Inputs for multiclass NMS: seeded draws that crowd the corners of its definition."""

from typing import NamedTuple

import numpy as np

PLAIN = {
    "score_threshold": 0.1,
    "nms_top_k": -1,
    "keep_top_k": -1,
    "nms_threshold": 0.5,
    "nms_eta": 1.0,
    "normalized": 1,
    "background_label": -1,
}
ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, 3e38]


class Case(NamedTuple):
    inputs: list[np.ndarray]
    attributes: dict[str, int | float]


def case(boxes, scores, **attributes):
    return Case([np.asarray(boxes, np.float32), np.asarray(scores, np.float32)], PLAIN | attributes)


def empty(images, classes, box_count):
    return case(np.zeros((images, box_count, 4)), np.ones((images, classes, box_count)))


def crowd(images, classes, box_count, *, field=12, **attributes):
    """Well-formed boxes with many overlaps, and scores with many ties."""
    rng = np.random.default_rng([images, classes, box_count])
    corner = rng.uniform(0, field, (images, box_count, 2))
    boxes = np.concatenate([corner, corner + rng.uniform(2, 8, corner.shape)], axis=2)
    return case(boxes, rng.random((images, classes, box_count)).round(2), **attributes)


def draw_attributes(rng):
    choices = {
        "score_threshold": [-np.inf, -0.5, 0.0, 0.0, 0.25, 0.25, 0.5, 0.9],
        "nms_top_k": [-1, -1, -1, -7, 0, 1, 5, 12, 20, 1000],
        "keep_top_k": [-1, -1, -1, -7, 0, 1, 4, 10, 25, 1000],
        "nms_threshold": [-0.1, 0.0, 0.25, 0.3, 1 / 3, 0.5, 0.6, 0.75, 0.9, 1.0, 1.5],
        "nms_eta": [1.0, 1.0, 1.0, 1.0, 2.0, 0.98, 0.9, 0.5, 0.0, -1.0],
        "normalized": [0, 1],
        "background_label": [-1, -1, 0, 1, 99],
    }
    return {name: rng.choice(values).item() for name, values in choices.items()}


def draw_inputs(rng, max_boxes=70):
    images, classes, box_count = rng.integers(1, [4, 5, max_boxes])
    corner = rng.uniform(0, rng.choice([2, 6, 20]), (images, box_count, 2))
    size = rng.uniform(rng.choice([1, 1, 0, -2]), 5, corner.shape)  # from 0, flat boxes; below, inverted ones
    if rng.random() < 0.5:  # On a grid, boxes touch, coincide and overlap by exactly the threshold.
        corner, size = corner.round(), size.round()
    boxes = np.concatenate([corner, corner + size], axis=2) * rng.choice([1, 1, 1, 0.1, 37.3])
    scores = rng.uniform(-0.3, 1, (images, classes, box_count)).round(rng.choice([0, 1, 7]))
    for array in (boxes, scores):
        if rng.random() < 0.2:
            spoilt = rng.random(array.shape) < 0.1
            array[spoilt] = rng.choice(ODD_NUMBERS, spoilt.sum())
    return [boxes.astype(np.float32), scores.astype(np.float32)]


def draw(seed, max_boxes=70):
    rng = np.random.default_rng(seed)
    return Case(draw_inputs(rng, max_boxes), draw_attributes(rng))
