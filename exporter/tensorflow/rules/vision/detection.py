"""Non-maximum suppression."""

import math

import numpy as np

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.emit.control_flow import Results, branch, loop


def _settings(op: Emitter, dtype: str, *scalars: Value) -> list[Value]:
    return [op.Reshape(op.cast(scalar, dtype), [1]) for scalar in scalars]


def _padded(op: Emitter, kept: Value, limit: Value) -> Value:
    return op.reshape(op.Pad(kept, op.ints(0, op.ints(limit) - op.Shape(kept))), limit)


@tf.rule("NonMaxSuppressionV2 NonMaxSuppressionV3")
def suppress(
    op: Emitter,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value | None = None,
) -> Value:
    if score_threshold is None:
        score_threshold = op.constant(np.finfo(scores.dtype).min, scores.dtype)
    selected = op.NonMaxSuppression(
        op.Unsqueeze(op.cast(boxes, "float32"), [0]),
        op.Unsqueeze(op.cast(scores, "float32"), [0, 1]),
        op.ints(limit),
        *_settings(op, "float32", iou_threshold, score_threshold),
    )
    return op.cast(op.Gather(selected, 2, axis=1), "int32")


@tf.rule("NonMaxSuppression")
def suppress_v1(op: Emitter, boxes: Value, scores: Value, limit: Value, *, iou_threshold: float) -> Value:
    return suppress(op, boxes, scores, limit, op.constant(iou_threshold, "float32"))


@tf.rule("NonMaxSuppressionV4")
def suppress_v4(
    op: Emitter,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Value, Value]:
    kept = suppress(op, boxes, scores, limit, iou_threshold, score_threshold)
    return _padded(op, kept, limit) if pad_to_max_output_size else kept, op.cast(op.size(kept, 0), "int32")


@tf.rule("NonMaxSuppressionV5")
def suppress_softly(
    op: Emitter,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    sigma: Value,
    *,
    pad_to_max_output_size: bool,
) -> tuple[Value, ...]:
    if sigma.constant is not None and sigma.constant == 0:
        indices = suppress(op, boxes, scores, limit, iou_threshold, score_threshold)
        kept, count = [indices, op.Gather(scores, indices)], op.size(indices, 0)
    else:
        indices, decayed, count = op.custom(
            "SoftNms",
            op.cast(boxes, "float32"),
            op.cast(scores, "float32"),
            *_settings(op, "int32", limit),
            *_settings(op, "float32", iou_threshold, score_threshold, sigma),
        )
        kept = [op.Slice(x, [0], op.ints(count)) for x in (indices, op.cast(decayed, scores.dtype))]
    return *(_padded(op, x, limit) if pad_to_max_output_size else x for x in kept), op.scalar(count, "int32")


@tf.rule("NonMaxSuppressionWithOverlaps")
def suppress_with_overlaps(
    op: Emitter,
    overlaps: Value,
    scores: Value,
    limit: Value,
    overlap_threshold: Value,
    score_threshold: Value,
) -> Value:
    numbers = op.Range(0, op.size(scores, 0), 1)

    def goes_on(left: Value, kept: Value) -> Value:
        return (op.size(kept, 0) < op.cast(limit, "int64")) & (op.ReduceMax(left) > -math.inf)

    def keep_best(state: Results) -> Results:
        left, kept = state
        best = op.ArgMax(left, keepdims=0)
        is_out = (op.Gather(overlaps, best, axis=1) > overlap_threshold) | op.Equal(numbers, best)
        left, kept = op.Where(is_out, -math.inf, left), op.ints(kept, best)
        return [goes_on(left, kept), left, kept]

    start = op.Where(scores > score_threshold, scores, -math.inf), op.ints()
    _, kept = loop(op, goes_on(*start), start, keep_best)
    return op.cast(kept, "int32")


@tf.rule("CombinedNonMaxSuppression")
def suppress_combined(
    op: Emitter,
    boxes: Value,
    scores: Value,
    class_limit: Value,
    image_limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Value, ...]:
    def detect(slots: Value) -> list[Value]:
        limits, thresholds = _settings(op, "int32", class_limit, slots), (iou_threshold, score_threshold)
        return op.custom("CombinedNms", boxes, scores, *limits, *_settings(op, "float32", *thresholds))

    def with_placeholders() -> list[Value]:
        capacity = op.Min(op.cast(class_limit, "int64"), op.size(scores, 1)) * op.size(scores, 2)
        return _behind_placeholders(op, detect(op.Max(capacity, slots)), capacity, slots)

    slots = op.cast(image_limit, "int64")
    if pad_per_class:
        slots = op.Min(slots, op.cast(class_limit, "int64") * op.size(scores, 2))
    *tables, counts = detect(slots)
    if score_threshold.constant is None or score_threshold.constant < -1:
        tables = [*branch(op, op.ReduceMin(tables[1]) < -1, with_placeholders, lambda: tables)]
    # The op's declaration cannot say that a constant limit fixes their size.
    kept, *others = (op.reshape(x, op.size(x, 0), slots, op.Shape(x, start=2)) for x in tables)
    return op.Clip(kept, 0, 1) if clip_boxes else kept, *others, counts


def _behind_placeholders(op: Emitter, detections: list[Value], capacity: Value, slots: Value) -> list[Value]:
    """TensorFlow sorts each class's unused places with its detections, as class -1 with a score of -1."""
    boxes, scores, labels, counts = detections
    found, slot = op.Unsqueeze(op.cast(counts, "int64"), [1]), op.Range(0, slots, 1)
    ahead = found - op.ReduceSum(op.cast(scores < -1, "int64"), [1])
    is_displaced = (slot >= ahead) & (slot < found)
    source = op.Where(is_displaced, slot - (capacity - found), slot)
    is_placeholder = is_displaced & (source < ahead)
    boxes, scores, labels = (
        op.GatherND(x, op.Unsqueeze(op.Relu(source), [2]), batch_dims=1) for x in (boxes, scores, labels)
    )
    boxes = op.Where(op.Unsqueeze(is_placeholder, [2]), 0, boxes)
    return [boxes, op.Where(is_placeholder, -1, scores), op.Where(is_placeholder, -1, labels)]
