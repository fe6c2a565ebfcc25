"""TensorFlow's combined and soft NMS."""

import heapq
import math

import numpy as np

from support.op_suites.suite import Case, Suite, choose, sometimes_spoil


def overlap(*boxes):
    lows, highs = (np.array([pick(box[:2], box[2:]) for box in boxes]) for pick in (np.minimum, np.maximum))
    areas = (highs - lows).prod(1)
    shared = np.maximum(highs.min(0) - lows.max(0), 0).prod()
    return shared / (areas.sum() - shared) if all(0 < area < np.inf for area in areas) else 0


def combined_nms(boxes, scores, class_limit, image_limit, iou_threshold, score_threshold):
    images, count, classes = scores.shape
    boxes = np.broadcast_to(boxes, (images, count, classes, 4))
    table, counts = np.zeros((images, image_limit[0], 6), np.float32), np.zeros(images, np.int32)
    for image in range(images):
        found = []
        for label in range(classes):
            own_boxes, own_scores, kept = boxes[image, :, label], scores[image, :, label], []
            for i in sorted(np.flatnonzero(own_scores > score_threshold), key=lambda i: -own_scores[i]):
                if len(kept) == class_limit[0]:
                    break
                if not any(overlap(own_boxes[i], own_boxes[j]) > iou_threshold[0] for j in kept):
                    kept.append(i)
            found += [[*own_boxes[i], own_scores[i], label] for i in kept]
        best = sorted(found, key=lambda row: -row[4])[: image_limit[0]]
        table[image, : len(best)], counts[image] = np.reshape(best, (-1, 6)), len(best)
    return [table[..., :4], table[..., 4], table[..., 5], counts]


def soft_nms(boxes, scores, limit, iou_threshold, score_threshold, sigma):
    """A queue whose head is kept if it has already met every kept box, and otherwise meets them."""
    queue = sorted((-score, i, 0) for i, score in enumerate(scores) if score > score_threshold[0])
    slots, kept = min(limit[0], len(scores)), {}
    while queue and len(kept) < slots:
        negated, i, met = heapq.heappop(queue)
        score = -negated
        for shared in filter(None, (overlap(boxes[i], boxes[j]) for j in list(kept)[met:])):
            if sigma[0] > 0:
                score *= np.float32(math.exp(np.float32(-0.5) / sigma[0] * shared * shared))
            elif shared > iou_threshold[0]:
                score = np.float32("nan")
        if score >= -negated:
            kept[i] = score
        elif score > score_threshold[0]:
            heapq.heappush(queue, (-score, i, len(kept)))
    padding = [0] * (slots - len(kept))
    return [np.int32([*kept, *padding]), np.float32([*kept.values(), *padding]), np.int32([len(kept)])]


def crowded(rng, boxes_shape, scores_shape, spoil):
    """Corners on a small grid, in any order, and scores with ties."""
    arrays = rng.integers(0, 7, (*boxes_shape, 4)) / 4, rng.integers(-8, 24, scores_shape) / 16
    return [sometimes_spoil(rng, x) if spoil else np.float32(x) for x in arrays]


def combined(images, count, classes, rng=None, shared=True, limits=(5, 20), overlap=0.5, score=0.1):
    own = rng or np.random.default_rng(0)
    inputs = crowded(own, (images, count, 1 if shared else classes), (images, count, classes), rng)
    return Case([*inputs, *np.int32(limits)[:, None], *np.float32([[overlap], [score]])], {})


def soft(count, rng=None, limit=12, overlap=0.5, score=0.1, sigma=0.5):
    inputs = crowded(rng or np.random.default_rng(0), [count], count, rng)
    return Case([*inputs, np.int32([limit]), *np.float32([[overlap], [score], [sigma]])], {})


THRESHOLDS = {"overlap": [0, 0.25, 0.5, 1], "score": [-np.inf, -0.25, 0, 0.5, 2]}


def draw_combined(rng):
    limits = [(1, 9), (3, 4), (100, 50), (0, 3), (4, 0)]
    options = choose(rng, shared=[True, False], limits=limits, **THRESHOLDS)
    return combined(*rng.integers(1, [3, 15, 4]), rng, **options)


def draw_soft(rng):
    options = choose(rng, limit=[0, 1, 5, 100], sigma=[0, 0.05, 0.5, 3], **THRESHOLDS)
    return soft(rng.integers(1, 20), rng, **options)


SUITES = [
    Suite(
        "CombinedNms",
        combined_nms,
        draw_combined,
        large=[combined(2, 150, 2, limits=(20, 30)), combined(2, 90, 2, shared=False, limits=(8, 300))],
        empty=[combined(0, 3, 2), combined(2, 0, 2), combined(2, 3, 0), combined(2, 0, 2, shared=False)],
    ),
    Suite(
        "SoftNms", soft_nms, draw_soft, large=[soft(300), soft(300, sigma=0)], empty=[soft(0)], tolerance=1e-6
    ),
]
