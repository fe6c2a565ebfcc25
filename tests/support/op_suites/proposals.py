"""Making region proposals, and sorting them by level."""

import itertools

import numpy as np

from support.op_suites.multiclass_nms import draw_boxes
from support.op_suites.nms_reference import area, greedy
from support.op_suites.suite import Case, Suite, choose, sometimes_spoil

PLAIN = {
    "pre_nms_top_n": 0,
    "post_nms_top_n": 0,
    "nms_threshold": 0.7,
    "nms_eta": 1.0,
    "min_size": 0.0,
    "pixel_offset": 0,
}
PYRAMID = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224, "pixel_offset": 0}


def decoded(deltas, anchors, size, margin):
    sides = anchors[:, 2:] - anchors[:, :2] + margin
    centres = deltas[:, :2] * sides + (anchors[:, :2] + sides / 2)
    halves = (
        np.float32(np.exp(np.minimum(deltas[:, 2:], np.float32(np.log(1000 / 16))), dtype=float)) * sides / 2
    )
    corners = np.hstack([centres - halves, centres + halves - margin])
    return np.maximum(np.minimum(corners, np.tile(size, 2) - margin), 0)


def proposed(
    scores,
    boxes,
    size,
    scale,
    *,
    pre_nms_top_n,
    post_nms_top_n,
    nms_threshold,
    nms_eta,
    min_size,
    pixel_offset,
):
    spans = boxes[:, 2:] - boxes[:, :2]
    fits = (spans / scale + 1 if pixel_offset else spans) >= np.float32(max(min_size, 1))
    if pixel_offset:
        fits &= boxes[:, :2] + (spans + 1) / 2 <= size
    ranked = sorted(np.flatnonzero(~np.isnan(scores)), key=lambda box: -scores[box])
    kept = [box for box in ranked[: pre_nms_top_n if pre_nms_top_n > 0 else None] if fits[box].all()]
    if nms_threshold > 0:
        kept = greedy(boxes, kept, nms_threshold, nms_eta, pixel_offset)
        kept = kept[: post_nms_top_n if post_nms_top_n > 0 else None]
    return [[*boxes[box], scores[box]] for box in kept] or [[0] * 5]


def generate_proposals(scores, deltas, image_shapes, image_scales, anchors, variances, **attributes):
    _, kinds, height, width = scores.shape
    anchors, variances = (
        x.reshape(height * width, kinds, 4).swapaxes(0, 1).reshape(-1, 4) for x in (anchors, variances)
    )
    images = []
    for own_scores, own_deltas, size, scale in zip(
        scores, deltas, image_shapes[:, ::-1], image_scales, strict=True
    ):
        moves = variances * own_deltas.reshape(kinds, 4, height * width).swapaxes(1, 2).reshape(-1, 4)
        boxes = decoded(moves, anchors, size, np.float32(attributes["pixel_offset"]))
        images.append(proposed(own_scores.ravel(), boxes, size, scale, **attributes))
    lines = np.float32([line for image in images for line in image]).reshape(-1, 5)
    return [lines[:, :4], lines[:, 4:], np.int32(list(map(len, images)))]


def network(images, kinds, height, width, rng=None, **attributes):
    rng = rng or np.random.default_rng(0)
    corners = rng.uniform(-5, 30, (kinds * height * width, 2))
    inputs = [
        rng.random((images, kinds, height, width)),
        rng.normal(0, 0.5, (images, 4 * kinds, height, width)),
        rng.choice([0.5, 20, 31.5, 40, 40, 40], (images, 2)),
        rng.choice([1, 0.5, 1.7], images),
        np.hstack([corners, corners + rng.uniform(0, 20, corners.shape)]),
        rng.choice([0.1, 1, 1, 9], (len(corners), 4)),
    ]
    return Case([x.astype(np.float32) for x in inputs], PLAIN | attributes)


def draw_network(rng):
    attributes = choose(
        rng,
        pre_nms_top_n=[0, -1, 1, 10, 30, 1000],
        post_nms_top_n=[0, -1, 1, 5, 1000],
        nms_threshold=[0.0, -1.0, 0.1, 0.3, 0.7, 0.7, 1.5],
        nms_eta=[1.0, 1.0, 0.9],
        min_size=[0.0, 0.1, 4.0, 12.0],
        pixel_offset=[0, 1],
    )
    (scores, deltas, *rest), attributes = network(*rng.integers(1, [4, 4, 6, 6]), rng, **attributes)
    scores = sometimes_spoil(rng, scores.round(rng.choice([1, 7, 7])))
    return Case([scores, sometimes_spoil(rng, deltas, [np.nan, np.inf, -np.inf]), *rest], attributes)


def distribute(boxes, region_counts, *, min_level, max_level, refer_level, refer_scale, pixel_offset):
    boxes = boxes[: region_counts.sum()]
    ratios = np.sqrt(area(boxes, np.float32(pixel_offset))) / np.float32(refer_scale) + np.float32(1e-6)
    levels = np.floor(np.log2(ratios.astype(float)).astype(np.float32) + refer_level)
    levels = np.where(np.isfinite(levels), levels, min_level).clip(min_level, max_level)
    order = np.argsort(levels, kind="stable")
    spans = list(itertools.pairwise([0, *np.cumsum(region_counts)]))
    counts = [[np.sum(levels[a:b] == level) for a, b in spans] for level in range(min_level, max_level + 1)]
    return [boxes[order], np.argsort(order).astype(np.int32)[:, None], np.int32(counts)]


def regions(counts, rng=None, spare=0, **attributes):
    """Many are squares whose sides lie on the borders between levels, or just short of them."""
    rng = rng or np.random.default_rng(0)
    attributes = PYRAMID | attributes
    boxes = draw_boxes(rng, sum(counts) + spare)
    scaled = rng.random(len(boxes)) < 0.8
    sides = attributes["refer_scale"] * 2.0 ** rng.integers(-3, 4, scaled.sum())
    sides *= 1 - rng.choice([0, 0, 2e-7, 5e-7, 1e-6, 2e-6, 0.3], len(sides))
    boxes[scaled] = np.outer(sides - attributes["pixel_offset"], [0, 0, 1, 1])
    return Case([boxes, np.int32(counts)], attributes)


def draw_regions(rng):
    pyramid = choose(
        rng,
        min_level=[0, 2, 3],
        max_level=[3, 5, 7],
        refer_level=[1, 4],
        refer_scale=[224, 7],
        pixel_offset=[0, 1],
    )
    return regions(rng.choice([0, 1, 9, 40], rng.integers(1, 4)), rng, rng.choice([0, 0, 3]), **pyramid)


SUITES = [
    Suite(
        "GenerateProposals",
        generate_proposals,
        draw_network,
        large=[
            network(2, 3, 30, 30, pre_nms_top_n=100, post_nms_top_n=40),
            network(1, 2, 20, 20, pixel_offset=1, nms_threshold=0.9),
        ],
        empty=[network(*sizes) for sizes in [(0, 2, 3, 3), (2, 0, 3, 3), (2, 2, 0, 3)]],
        waits=1,
    ),
    Suite(
        "DistributeFpnProposals",
        distribute,
        draw_regions,
        large=[regions([700, 0, 300])],
        empty=[regions([]), regions([0, 0]), regions([0], spare=2)],
    ),
]
