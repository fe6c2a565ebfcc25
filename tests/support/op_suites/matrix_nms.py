"""Matrix NMS."""

import numpy as np

from support.op_suites import multiclass_nms as greedy
from support.op_suites.nms_reference import as_outputs, first, overlaps, ranked
from support.op_suites.suite import Case, Suite, choose

DECAY = {"post_threshold": 0.05, "use_gaussian": 0, "gaussian_sigma": 2.0}


def decayed_scores(boxes, scores, *, score_threshold, nms_top_k, normalized, use_gaussian, gaussian_sigma):
    candidates, crowded = ranked(scores, score_threshold, nms_top_k), np.float32([])
    for rank, box in enumerate(candidates):
        shared = overlaps(boxes[box], boxes[candidates[:rank]], np.float32(not normalized))
        if use_gaussian:
            decays = np.float32(np.exp((crowded**2 - shared**2) * np.float32(gaussian_sigma), dtype=float))
        else:
            decays = np.float32((1 - shared.astype(float)) / (1 - crowded.astype(float)))
        yield box, np.fmin.reduce(decays, initial=1) * scores[box]
        crowded = np.append(crowded, np.fmax.reduce(shared, initial=0))


def reference(boxes, scores, *, post_threshold, keep_top_k, background_label, **per_class):
    images = []
    for image, (own_boxes, own_scores) in enumerate(zip(boxes, scores, strict=True)):
        found = [
            (image * len(own_boxes) + box, label, score, *own_boxes[box])
            for label, row in enumerate(own_scores)
            if label != background_label
            for box, score in decayed_scores(own_boxes, row, **per_class)
            if score > np.float32(post_threshold)
        ]
        images.append(first(sorted(found, key=lambda line: -line[2]), keep_top_k))
    return as_outputs(images)


def decaying(greedy_case, **attributes):
    inputs, given = greedy_case
    return Case(inputs, {name: given[name] for name in greedy.SELECTION} | DECAY | attributes)


def draw(rng):
    images, classes, count = rng.integers(1, [4, 5, 40])
    inputs = [greedy.draw_boxes(rng, images, count), greedy.draw_scores(rng, images, classes, count)]
    decay = {
        "post_threshold": [-1.0, 0.0, 0.11, 0.31],
        "use_gaussian": [0, 1],
        "gaussian_sigma": [2.0, 0.5, -1.0],
    }
    return Case(inputs, choose(rng, **greedy.SELECTION, **decay))


SUITES = [
    Suite(
        "MatrixNms",
        reference,
        draw,
        large=[
            decaying(greedy.crowd(2, 2, 2100, field=60, nms_top_k=300, keep_top_k=280)),
            decaying(greedy.crowd(1, 3, 100, background_label=1), use_gaussian=1),
        ],
        empty=[decaying(greedy.empty(*sizes)) for sizes in greedy.EMPTY_SIZES],
        waits=1,
    )
]
