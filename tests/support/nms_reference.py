"""Multiclass NMS written the slow and obvious way, in float32 at every step."""

import numpy as np

ZERO = np.float32(0)


def area(boxes, margin):
    left, top, right, bottom = boxes.T
    return np.where((right < left) | (bottom < top), ZERO, (right - left + margin) * (bottom - top + margin))


def overlaps(box, others, margin):
    apart = (others[:, :2] > box[2:]).any(axis=1) | (others[:, 2:] < box[:2]).any(axis=1)
    near = np.where(others[:, :2] > box[:2], others[:, :2], box[:2])
    far = np.where(others[:, 2:] < box[2:], others[:, 2:], box[2:])
    width, height = (far - near + margin).T
    shared = width * height
    return np.where(apart, ZERO, shared / (area(box, margin) + area(others, margin) - shared))


def first(items, limit):
    return items if limit < 0 else items[:limit]


def survivors(boxes, scores, *, score_threshold, nms_top_k, nms_threshold, nms_eta, normalized):
    candidates = sorted(np.flatnonzero(scores > np.float32(score_threshold)), key=lambda box: -scores[box])
    threshold, eta, margin = np.float32([nms_threshold, nms_eta, not normalized])
    kept = []
    for box in first(candidates, nms_top_k):
        if (overlaps(boxes[box], boxes[kept], margin) <= threshold).all():
            kept.append(box)
            if eta < 1 and threshold > 0.5:
                threshold *= eta
    return kept


@np.errstate(all="ignore")
def multiclass_nms(boxes, scores, *, keep_top_k, background_label, **per_class):
    images, classes, box_count = scores.shape
    detections, indices, counts = [], [], []
    for image in range(images):
        found = [
            (label, scores[image, label, box], box)
            for label in range(classes)
            if label != background_label
            for box in survivors(boxes[image], scores[image, label], **per_class)
        ]
        best = first(sorted(found, key=lambda entry: -entry[1]), keep_top_k)
        for label, score, box in sorted(best, key=lambda entry: entry[0]):
            detections.append([label, score, *boxes[image, box]])
            indices.append(image * box_count + box)
        counts.append(len(best))
    return [np.float32(detections).reshape(-1, 6), np.int32(indices).reshape(-1, 1), np.int32(counts)]
