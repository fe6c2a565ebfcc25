"""Multiclass NMS written the slow and obvious way, in float32 at every step."""

import itertools

import numpy as np

ZERO = np.float32(0)


def area(boxes, margin):
    left, top, right, bottom = boxes.T
    return np.where((right < left) | (bottom < top), ZERO, (right - left + margin) * (bottom - top + margin))


def overlaps(box, others, margin):
    if len(box) > 4:
        return np.float32([polygon_overlap(box, other) for other in others])
    apart = (others[:, :2] > box[2:]).any(axis=1) | (others[:, 2:] < box[:2]).any(axis=1)
    near = np.where(others[:, :2] > box[:2], others[:, :2], box[:2])
    far = np.where(others[:, 2:] < box[2:], others[:, 2:], box[2:])
    width, height = (far - near + margin).T
    shared = width * height
    return np.where(apart, ZERO, shared / (area(box, margin) + area(others, margin) - shared))


def signed_area(points):
    pairs = zip(points, points[1:] + points[:1], strict=True)
    return sum(a.real * b.imag - a.imag * b.real for a, b in pairs) / 2


def left_part(points, start, end):
    """Cut a polygon of complex numbers down to what lies left of a line."""
    kept = []
    for a, b in zip(points, points[1:] + points[:1], strict=True):
        side_a, side_b = (((p - start) * (end - start).conjugate()).imag for p in (a, b))
        kept += [a] * (side_a >= 0)
        if side_a * side_b < 0:
            kept.append(a + (b - a) * side_a / (side_a - side_b))
    return kept


def simple_parts(points):
    """A quadrilateral whose edges cross is two triangles."""
    for a, b, c, d in (points, points[1:] + points[:1]) if len(points) == 4 else ():
        sides = [signed_area(three) for three in ([c, d, a], [c, d, b], [a, b, c], [a, b, d])]
        if sides[0] * sides[1] < 0 and sides[2] * sides[3] < 0:
            crossing = a + (b - a) * sides[0] / (sides[0] - sides[1])
            return [[a, crossing, d], [crossing, b, c]]
    return [points]


def shared_area(first, second):
    """Clip one polygon by a fan of triangles that add up, with their signs, to the other."""
    shared = 0
    for b, c in itertools.pairwise(second[1:]):
        sign = np.sign(signed_area([second[0], b, c]))
        a, b, c = (second[0], b, c) if sign > 0 else (second[0], c, b)
        shared += sign * signed_area(left_part(left_part(left_part(first, a, b), b, c), c, a))
    return abs(shared)


def polygon_overlap(*polygons):
    polygons = [p.astype(np.float64).view(complex).tolist() for p in polygons]
    shared = sum(itertools.starmap(shared_area, itertools.product(*map(simple_parts, polygons))))
    areas = [abs(signed_area(p)) for p in polygons]
    return np.float32(round(shared / (sum(areas) - shared), 11) if all(areas) else 0)


def first(items, limit):
    return items if limit < 0 else items[:limit]


def greedy(boxes, candidates, threshold, eta, margin):
    threshold, eta, margin = np.float32([threshold, eta, margin])
    kept = []
    for box in candidates:
        if (overlaps(boxes[box], boxes[kept], margin) <= threshold).all():
            kept.append(box)
            if eta < 1 and threshold > 0.5:
                threshold *= eta
    return kept


def ranked(scores, threshold, limit):
    return first(sorted(np.flatnonzero(scores > np.float32(threshold)), key=lambda box: -scores[box]), limit)


def survivors(boxes, scores, *, score_threshold, nms_top_k, nms_threshold, nms_eta, normalized):
    return greedy(boxes, ranked(scores, score_threshold, nms_top_k), nms_threshold, nms_eta, not normalized)


def best_in_image(boxes, scores, *, keep_top_k, background_label, **per_class):
    """Take boxes and scores class by class, and return (label, box) pairs, best first."""
    found = [
        (label, box)
        for label in range(len(scores))
        if label != background_label
        for box in survivors(boxes[label], scores[label], **per_class)
    ]
    return first(sorted(found, key=lambda pair: -scores[pair]), keep_top_k)


def as_outputs(images, width=6):
    """Take, for each image, a list of (index, label, score, *box)."""
    lines = np.array([line for image in images for line in image], float).reshape(-1, 1 + width)
    return [lines[:, 1:].astype(np.float32), lines[:, :1].astype(np.int32), np.int32(list(map(len, images)))]


def multiclass_nms(boxes, scores, **attributes):
    images = []
    for image, (own_boxes, own_scores) in enumerate(zip(boxes, scores, strict=True)):
        best = best_in_image([own_boxes] * len(own_scores), own_scores, **attributes)
        best.sort(key=lambda pair: pair[0])
        images.append([(image * len(own_boxes) + b, c, own_scores[c, b], *own_boxes[b]) for c, b in best])
    return as_outputs(images, 2 + boxes.shape[2])


def region_nms(boxes, scores, region_counts, **attributes):
    images = []
    for start, end in itertools.pairwise([0, *np.cumsum(region_counts)]):
        best = best_in_image(boxes[start:end].swapaxes(0, 1), scores[start:end].T, **attributes)
        best = [(c, start + b) for c, b in sorted(best)]
        images.append([(b * scores.shape[1] + c, c, scores[b, c], *boxes[b, c]) for c, b in best])
    return as_outputs(images)
