"""Paddle's multiclass NMS, for boxes that all classes share and for regions with a box for each class."""

import math
from typing import Any

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import ranking
from graphferry.custom_ops.ops.detection.suppression import Batch, Greedy
from graphferry.errors import GraphferryError


def _shared_boxes(op: Body, boxes: Value, scores: Value, *, normalized: bool, **limits: Any) -> list[Value]:
    coordinates = op.fixed_size("coordinates")
    if coordinates is None:
        coordinates, is_upright = 4, op.Equal(op.size("coordinates"), 4)
        boxes = op.require(
            is_upright, boxes, otherwise="polygons need their number of coordinates fixed at export"
        )
    if coordinates not in (4, 8, 16, 24, 32):
        raise GraphferryError(
            f"MulticlassNms: a box must have 4 coordinates, or 8, 16, 24 or 32 if it is a polygon, "
            f"not {coordinates}"
        )
    shape = op.shape("images", "classes", "box_count")
    batch = Batch(op, boxes, scores, shape, margin=float(not normalized), coordinates=coordinates)
    ids = _select(batch, **limits)
    ids = ranking.sort(op, ids, by=batch.row(ids))
    return batch.detections(ids, batch.scores[ids], batch.box_index(ids))


def _own_boxes(
    op: Body, boxes: Value, scores: Value, region_counts: Value, *, normalized: bool, **limits: Any
) -> list[Value]:
    """Pad every image to the longest, with scores of NaN, which are never candidates."""
    counts = op.Unsqueeze(ranking.checked_counts(op, region_counts), [1, 2])
    longest, classes = (
        op.ReduceMax(op.Concat(op.Reshape(counts, [-1]), [0], axis=0), keepdims=0),
        op.size("classes"),
    )
    column, label = op.Range(0, longest, 1), op.Unsqueeze(op.Range(0, classes, 1), [1])
    source = (op.CumSum(counts, 0, exclusive=1) + column) * classes + label
    source = op.Where(column < counts, source, op.Size(scores))
    scores = op.Concat(op.Reshape(scores, [-1]), [math.nan], axis=0)[source]
    boxes = op.Pad(op.Reshape(boxes, [-1, 4]), [0, 0, 1, 0])[op.Flatten(source, axis=2)]

    batch = Batch(op, boxes, scores, op.Shape(source), margin=float(not normalized), own_boxes=True)
    ids = _select(batch, **limits)
    ids = ranking.sort(op, ids, by=ids)
    return batch.detections(ids, batch.scores[ids], op.Reshape(source, [-1])[ids])


def _select(
    batch: Batch,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
    background_label: int,
) -> Value:
    ids = batch.candidates(score_threshold, background_label, nms_top_k)
    ids = Greedy(batch, nms_threshold, nms_eta, keep_top_k).survivors(ids)
    return ranking.best_of_each(batch.op, ids, batch.scores, batch.image, keep_top_k)


_ATTRIBUTES = {
    "score_threshold": 0.0,
    "nms_top_k": -1,
    "keep_top_k": -1,
    "nms_threshold": 0.3,
    "nms_eta": 1.0,
    "normalized": True,
    "background_label": 0,
}

MULTICLASS_NMS = CustomOp(
    name="MulticlassNms",
    inputs={
        "boxes": "float32[images, box_count, coordinates]",
        "scores": "float32[images, classes, box_count]",
    },
    outputs={
        "detections": "float32[found, 2 + coordinates]",
        "indices": "int32[found, 1]",
        "counts": "int32[images]",
    },
    attributes=_ATTRIBUTES,
    body=_shared_boxes,
)

REGION_NMS = CustomOp(
    name="RegionNms",
    inputs={
        "boxes": "float32[regions, classes, 4]",
        "scores": "float32[regions, classes]",
        "region_counts": "host int32[images]",
    },
    outputs={"detections": "float32[found, 6]", "indices": "int32[found, 1]", "counts": "int32[images]"},
    attributes=_ATTRIBUTES,
    body=_own_boxes,
)
