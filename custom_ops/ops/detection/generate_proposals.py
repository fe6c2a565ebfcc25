"""Paddle's generate_proposals: the best anchors, moved, clipped, filtered and suppressed."""

import math

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import ranking
from graphferry.custom_ops.ops.detection.suppression import Batch, Greedy, exact_exp

_MAX_GROWTH = math.log(1000 / 16)


def _body(
    op: Body,
    scores: Value,
    deltas: Value,
    image_shapes: Value,
    image_scales: Value,
    anchors: Value,
    variances: Value,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_threshold: float,
    nms_eta: float,
    min_size: float,
    pixel_offset: bool,
) -> list[Value]:
    margin, least = float(pixel_offset), max(min_size, 1.0)
    scores = op.reshape(scores, "images", "anchor_count")
    to_rank = op.Where(op.IsNaN(scores), -math.inf, op.Max(scores, np.finfo(np.float32).min))
    count = op.Min(op.size("anchor_count"), ranking.limit(pre_nms_top_n or -1))
    best = op.branch(
        op.size("images") > 0,  # onnxruntime 1.30's TopK divides by the number of rows
        lambda: op.node("TopK", to_rank, op.shape(count), outputs=2)[1],
        lambda: op.filled(op.shape("images", count), 0),
    )
    scores = op.GatherElements(scores, best, axis=1)

    # Each of these is [images, count, 2], with x before y.
    sizes = op.Unsqueeze(op.Gather(image_shapes, [1, 0], axis=1), [1])
    low, high = (
        _clip(op, end, sizes - margin) for end in _decode(op, best, deltas, anchors, variances, margin)
    )
    span = high - low
    if pixel_offset:
        unscaled = span / op.Unsqueeze(image_scales, [1, 2]) + 1.0
        fits = (unscaled >= least) & (low + (span + 1.0) * 0.5 <= sizes)
    else:
        fits = span >= least
    kept = op.And(*op.unstack(fits, 2, axis=2)) & ~op.IsNaN(scores)

    batch = Batch(op, op.Concat(low, high, axis=2), scores, op.shape("images", 1, count), margin=margin)
    ids = ranking.where(op, op.Reshape(kept, [-1]))
    if nms_threshold > 0:
        ids = Greedy(batch, nms_threshold, nms_eta, post_nms_top_n or -1).survivors(ids)
    return _with_placeholders(batch, ids)


def _decode(
    op: Body, best: Value, deltas: Value, anchors: Value, variances: Value, margin: float
) -> list[Value]:
    """Return the near and far corners for the `best` scores, which count by kind and anchors by cell."""
    cells = op.size("height") * op.size("width")
    kind, cell = best / op.Max(cells, 1), best % op.Max(cells, 1)
    places = op.Unsqueeze(kind * cells * 4 + cell, [2]) + op.Range(0, 4, 1) * cells
    deltas = op.reshape(deltas, "images", op.size("anchor_count") * 4)
    deltas = op.Reshape(op.GatherElements(deltas, op.Flatten(places), axis=1), op.Shape(places), allowzero=1)
    anchor = cell * op.size("kinds") + kind

    near, far = op.node("Split", anchors[anchor], outputs=2, num_outputs=2, axis=2)
    shift, growth = op.node("Split", variances[anchor] * deltas, outputs=2, num_outputs=2, axis=2)
    size = far - near + margin
    centre = shift * size + (near + size * 0.5)
    half = exact_exp(op, op.Where(growth > _MAX_GROWTH, _MAX_GROWTH, growth)) * size * 0.5
    return [centre - half, centre + half - margin]


def _clip(op: Body, numbers: Value, end: Value) -> Value:
    numbers = op.Where(end < numbers, end, numbers)
    return op.Where(numbers < 0.0, 0.0, numbers)


def _with_placeholders(batch: Batch, ids: Value) -> list[Value]:
    """Give each image without proposals one of zeros, from a row after the last."""
    op, images = batch.op, batch.image(ids)
    counts = ranking.tally(op, images, batch.images)
    barren = ranking.where(op, op.Equal(counts, 0))
    ids = op.Concat(ids, op.Expand(op.Size(batch.scores), op.Shape(barren)), axis=0)
    ids = ranking.sort(op, ids, by=op.Concat(images, barren, axis=0))
    boxes, scores = op.Pad(batch.boxes, [0, 0, 1, 0])[ids], op.Pad(batch.scores, [0, 1])[ids]
    return [boxes, op.Unsqueeze(scores, [1]), op.cast(op.Max(counts, 1), "int32")]


GENERATE_PROPOSALS = CustomOp(
    name="GenerateProposals",
    inputs={
        "scores": "float32[images, kinds, height, width]",
        "deltas": "float32[images, delta_channels, height, width]",
        "image_shapes": "float32[images, 2]",
        "image_scales": "float32[images]",
        "anchors": "float32[anchor_count, 4]",
        "variances": "float32[anchor_count, 4]",
    },
    outputs={
        "proposals": "float32[found, 4]",
        "proposal_scores": "float32[found, 1]",
        "counts": "int32[images]",
    },
    attributes={
        "pre_nms_top_n": 6000,
        "post_nms_top_n": 1000,
        "nms_threshold": 0.5,
        "nms_eta": 1.0,
        "min_size": 0.1,
        "pixel_offset": False,
    },
    body=_body,
)
