"""Non-maximum suppression, with which many detectors end."""

import math
from typing import Any

from graphferry.exporter.keras.functions import applied, function
from graphferry.exporter.lowering import Emitter, Value


@function("tf.image.non_max_suppression")
def suppress(
    op: Emitter,
    boxes: Value,
    scores: Value,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
) -> Any:
    limits = max_output_size, iou_threshold, score_threshold
    return applied(op, "NonMaxSuppressionV3", boxes, scores, *limits, T_threshold="float32")


@function("tf.image.non_max_suppression_with_scores")
def suppress_softly(
    op: Emitter,
    boxes: Value,
    scores: Value,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
) -> Any:
    limits = max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    return applied(op, "NonMaxSuppressionV5", boxes, scores, *limits)[:2]


@function("tf.image.combined_non_max_suppression")
def suppress_by_class(
    op: Emitter,
    boxes: Value,
    scores: Value,
    max_output_size_per_class: Any,
    max_total_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> Any:
    limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
    options = {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes}
    return applied(op, "CombinedNonMaxSuppression", boxes, scores, *limits, **options)
