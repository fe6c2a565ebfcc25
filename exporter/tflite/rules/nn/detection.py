"""Non-maximum suppression, whose results are always filled up with zeros.

It differs from TensorFlow's in three ways. An overlap that equals the threshold suppresses. Soft suppression
heeds that threshold too. And only its overlap with itself keeps a box from being chosen again, so one
without an area takes all the places that are left.
"""

import math

from graphferry.exporter.composites.math import bits
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tflite.borrowing import tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.onnx.emit.control_flow import Results, loop


def _overlaps(op: Emitter, first: Value, second: Value) -> Value:
    """Return the intersection over the union of boxes that broadcast. Either corner may come first."""

    def corners(boxes: Value) -> tuple[Value, Value]:
        pair = op.several("Split", 2, boxes, axis=-1, num_outputs=2)
        return op.Min(*pair), op.Max(*pair)

    def area(low: Value, high: Value) -> Value:
        sides = op.Relu(high - low)
        return op.Gather(sides, 0, axis=-1) * op.Gather(sides, 1, axis=-1)

    (low, high), (other_low, other_high) = corners(first), corners(second)
    shared = area(op.Max(low, other_low), op.Min(high, other_high))
    return op.Where(shared > 0, shared / (area(low, high) + area(other_low, other_high) - shared), 0)


def _places(op: Emitter, scores: Value, limit: Value, score_threshold: Value) -> Value:
    candidates = op.ReduceSum(op.cast(scores > score_threshold, "int64"), keepdims=0)
    return op.Min(candidates, op.scalar(limit, "int64"))


def _padded(op: Emitter, kept: Value, limit: Value) -> Value:
    return op.reshape(op.Pad(kept, op.ints(0, op.ints(limit) - op.Shape(kept))), limit)


def _hard(
    op: Emitter, boxes: Value, scores: Value, limit: Value, iou_threshold: Value, score_threshold: Value
) -> Value:
    just_below = op.Clip(bits.next_after(op, iou_threshold, op.constant(0, "float32")), 0, 1)
    places = _places(op, scores, limit, score_threshold)
    places = op.Where(iou_threshold > 0, places, op.Min(places, 1))  # even no overlap reaches 0
    kept = tf_op(op, "NonMaxSuppressionV3", boxes, scores, places, just_below, score_threshold)
    chosen = op.Gather(boxes, kept)
    comes_again = _overlaps(op, chosen, chosen) < iou_threshold
    first_again = op.ArgMax(op.ints(comes_again, 1), keepdims=0)
    count = op.Where(first_again < op.size(kept, 0), places, first_again)
    return op.Gather(kept, op.Min(op.Range(0, count, 1), first_again))


def _soft(
    op: Emitter,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    sigma: Value,
) -> tuple[Value, Value]:
    places, scale = _places(op, scores, limit, score_threshold), op.Where(sigma > 0, -0.5 / sigma, 0)

    def keep_best(state: Results) -> Results:
        left, kept, kept_scores = state
        # Decay raises a negative score, but the kernel notices only when that box's turn has come.
        best = op.ArgMax(op.Min(left, scores))
        kept, kept_scores = op.ints(kept, best), op.Concat(kept_scores, op.Gather(left, best), axis=0)
        shared = _overlaps(op, op.Gather(boxes, best), boxes)
        left = left * op.Exp(scale * shared * shared)
        left = op.Where((shared < iou_threshold) & (left > score_threshold), left, -math.inf)
        goes_on = (op.size(kept, 0) < places) & (op.ReduceMax(left, keepdims=0) > -math.inf)
        return [goes_on, left, kept, kept_scores]

    start = op.Where(scores > score_threshold, scores, -math.inf), op.ints(), op.Slice(scores, [0], [0])
    _, kept, kept_scores = loop(op, places > 0, start, keep_best)
    return op.cast(kept, "int32"), kept_scores


@tflite.rule("NON_MAX_SUPPRESSION_V4")
def suppress(
    op: Emitter, boxes: Value, scores: Value, limit: Value, iou_threshold: Value, score_threshold: Value
) -> tuple[Value, Value]:
    kept = _hard(op, boxes, scores, limit, iou_threshold, score_threshold)
    return _padded(op, kept, limit), op.cast(op.size(kept, 0), "int32")


@tflite.rule("NON_MAX_SUPPRESSION_V5")
def suppress_softly(
    op: Emitter,
    boxes: Value,
    scores: Value,
    limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
    sigma: Value,
) -> tuple[Value, Value, Value]:
    if sigma.constant == 0:
        kept = _hard(op, boxes, scores, limit, iou_threshold, score_threshold)
        kept_scores = op.Gather(scores, kept)
    else:
        kept, kept_scores = _soft(op, boxes, scores, limit, iou_threshold, score_threshold, sigma)
    return _padded(op, kept, limit), _padded(op, kept_scores, limit), op.cast(op.size(kept, 0), "int32")
