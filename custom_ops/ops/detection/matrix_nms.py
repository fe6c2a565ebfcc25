"""Paddle's matrix_nms, in which overlaps lower scores instead of removing boxes."""

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import geometry, ranking
from graphferry.custom_ops.ops.detection.suppression import Batch, exact_exp


def _body(
    op: Body,
    boxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    normalized: bool,
    background_label: int,
) -> list[Value]:
    batch = Batch(op, boxes, scores, op.shape("images", "classes", "box_count"), margin=float(not normalized))
    ids = batch.candidates(score_threshold, background_label, nms_top_k)
    candidates = geometry.load_boxes(op, batch.corners(ids), batch.margin)
    starts = ranking.where(op, ranking.among_first(op, batch.row(ids), 1))
    bounds = op.Unsqueeze(op.Concat(starts, op.Shape(ids), axis=0), [1])

    # Rows differ too much in length to be padded into one tensor of pairs.
    def next_row(row: Value, factors: Value) -> list[Value]:
        start, end = bounds[row], bounds[row + 1]
        own = geometry.Boxes(*(op.Slice(part, start, end) for part in candidates))
        decays = _decays(op, own, batch.margin, gaussian_sigma if use_gaussian else None)
        return [op.Concat(factors, decays, axis=0)]

    (factors,) = op.repeat(op.Size(starts), next_row, np.zeros(0, np.float32))
    decayed = factors * batch.scores[ids]
    places = ranking.where(op, decayed > post_threshold)
    places = ranking.best_of_each(op, places, decayed, lambda p: batch.image(ids[p]), keep_top_k)
    return batch.detections(ids[places], decayed[places], batch.box_index(ids[places]))


def _decays(op: Body, boxes: geometry.Boxes, margin: float, sigma: float | None) -> Value:
    """Return the factor for each of a row's scores. Better boxes run down the matrix."""
    better = geometry.Boxes(*(op.Unsqueeze(part, [1]) for part in boxes))
    overlaps = geometry.box_overlap(op, better, boxes, margin)
    counted = op.Trilu(op.Equal(overlaps, overlaps), 1)
    crowded = op.Unsqueeze(op.ReduceMax(op.Where(counted, overlaps, 0.0), [0], keepdims=0), [1])
    if sigma is None:
        one = np.float64(1)
        decays = op.cast(
            (one - op.cast(overlaps, "float64")) / (one - op.cast(crowded, "float64")), "float32"
        )
        return op.ReduceMin(op.Where(counted & (decays < 1.0), decays, 1.0), [0], keepdims=0)
    exponents = (crowded * crowded - overlaps * overlaps) * sigma
    return exact_exp(op, op.ReduceMin(op.Where(counted & (exponents < 0.0), exponents, 0.0), [0], keepdims=0))


MATRIX_NMS = CustomOp(
    name="MatrixNms",
    inputs={"boxes": "float32[images, box_count, 4]", "scores": "float32[images, classes, box_count]"},
    outputs={"detections": "float32[found, 6]", "indices": "int32[found, 1]", "counts": "int32[images]"},
    attributes={
        "score_threshold": 0.0,
        "post_threshold": 0.0,
        "nms_top_k": -1,
        "keep_top_k": -1,
        "use_gaussian": False,
        "gaussian_sigma": 2.0,
        "normalized": True,
        "background_label": 0,
    },
    body=_body,
)
