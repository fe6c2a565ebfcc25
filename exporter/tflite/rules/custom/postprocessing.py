"""The end of an SSD detector: its boxes are decoded, and the best that do not overlap are kept."""

from __future__ import annotations

import numpy as np

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tflite.dialect import tflite


def _corners(op: Emitter, encodings: Value, anchors: Value, scales: list[float]) -> Value:
    """Both are (y, x, height, width). Any further numbers of an encoding are key points."""
    offsets, growths = op.several(
        "Split", 2, op.Slice(encodings, [0], [4], [1]) / scales, axis=1, num_outputs=2
    )
    centres, sizes = op.several("Split", 2, anchors, axis=1, num_outputs=2)
    centres, halves = offsets * sizes + centres, op.Exp(growths) * 0.5 * sizes
    return op.Concat(centres - halves, centres + halves, axis=1)


def _suppressed(
    op: Emitter, boxes: Value, scores: Value, limit: int, iou: float, least: float
) -> list[Value]:
    """Return the class and the box of each survivor. `scores` has a row for each class."""
    just_below = np.nextafter(np.float32(least), np.float32(-np.inf))  # ONNX drops a score that equals it.
    kept = op.NonMaxSuppression(
        op.Unsqueeze(boxes, [0]), op.Unsqueeze(scores, [0]), [limit], [iou], [float(just_below)]
    )
    return [op.Gather(kept, column, axis=1) for column in (1, 2)]


def _filled(op: Emitter, x: Value, count: int) -> Value:
    padded = op.Pad(op.cast(x, "float32"), op.ints(0, count - op.size(x, 0)), None, [0])
    return op.reshape(padded, 1, count, *([4] if x.rank == 2 else []))


@tflite.rule("TFLite_Detection_PostProcess")
def postprocess(
    op: Emitter,
    encodings: Value,
    scores: Value,
    anchors: Value,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    num_classes: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> tuple[Value, ...]:
    """Return boxes, classes, scores and their count, for one picture. Rows past the count are zeros."""
    boxes = _corners(op, op.Squeeze(encodings, [0]), anchors, [y_scale, x_scale, h_scale, w_scale])
    scores = op.Slice(op.Squeeze(scores, [0]), [-num_classes], [1 << 62], [1])  # less any background
    thresholds = float(nms_iou_threshold), float(nms_score_threshold)
    if use_regular_nms:
        classes, rows = _suppressed(op, boxes, op.Transpose(scores), detections_per_class, *thresholds)
        found = op.Reshape(scores, [-1])[rows * num_classes + classes]
        count = op.Min(op.Shape(rows), [max_detections])
        found, best = op.several("TopK", 2, found, count)
        classes, rows = classes[best], rows[best]
    else:  # Each box competes with its best score, and then gives a row for each of its best classes.
        _, rows = _suppressed(op, boxes, op.Transpose(op.ReduceMax(scores, [1])), max_detections, *thresholds)
        count, each = op.Shape(rows), min(max_classes_per_detection, num_classes)
        found, classes = op.several("TopK", 2, scores[rows], [each])
        rows = op.Tile(op.Unsqueeze(rows, [1]), [1, each])
        if spare := max_classes_per_detection - each:
            found, classes = (op.Pad(x, [0, 0, 0, spare]) for x in (found, classes))
            boxes, rows = op.Pad(boxes, [0, 0, 1, 0]), op.Pad(rows, [0, 0, 0, spare], -1)
        found, classes, rows = (op.Reshape(x, [-1]) for x in (found, classes, rows))
    places = max_detections * max_classes_per_detection
    return *(_filled(op, x, places) for x in (boxes[rows], classes, found)), op.cast(count, "float32")
