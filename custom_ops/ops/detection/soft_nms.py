"""TensorFlow's soft NMS. The outputs are padded with zeros, to `limit` or to the number of boxes."""

import math

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import geometry, ranking
from graphferry.custom_ops.ops.detection.suppression import exact_exp


def _body(
    op: Body,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    sigma: Value,
) -> list[Value]:
    mended, slots = geometry.mended_boxes(op, boxes), op.Min(op.cast(limit[0], "int64"), op.size("box_count"))

    def keep_best(ids: Value, current: Value, kept: Value, kept_scores: Value) -> list[Value]:
        # Decay raises a negative score, but TensorFlow notices only when that box's turn has come.
        best = op.ArgMax(op.Min(current, scores[ids]))
        winner, rivals = (geometry.Boxes(*(part[chosen] for part in mended)) for chosen in (ids[best], ids))
        shared = geometry.box_overlap(op, winner, rivals, margin=0)
        soft = op.Where(shared > 0.0, current * exact_exp(op, -0.5 / sigma * shared * shared), current)
        decayed = op.Where(sigma > 0.0, soft, op.Where(shared > iou_threshold, math.nan, current))
        stays = ranking.where(op, (decayed > score_threshold) & ~op.Equal(ids, ids[best]))
        kept, kept_scores = op.Concat(kept, ids[best], axis=0), op.Concat(kept_scores, current[best], axis=0)
        return [op.Size(stays) > 0, ids[stays], decayed[stays], kept, kept_scores]

    ids = ranking.where(op, scores > score_threshold)
    nobody = op.Slice(ids, [0], [0])
    *_, kept, kept_scores = op.loop(
        slots, op.Size(ids) > 0, keep_best, ids, scores[ids], nobody, scores[nobody]
    )
    padding = op.shape(0, slots - op.Size(kept))
    return [
        op.cast(op.Pad(kept, padding), "int32"),
        op.Pad(kept_scores, padding),
        op.cast(op.Shape(kept), "int32"),
    ]


SOFT_NMS = CustomOp(
    name="SoftNms",
    inputs={
        "boxes": "float32[box_count, 4]",
        "scores": "float32[box_count]",
        "limit": "host int32[1]",
        "iou_threshold": "host float32[1]",
        "score_threshold": "host float32[1]",
        "sigma": "host float32[1]",
    },
    outputs={"indices": "int32[padded]", "kept_scores": "float32[padded]", "count": "int32[1]"},
    body=_body,
)
