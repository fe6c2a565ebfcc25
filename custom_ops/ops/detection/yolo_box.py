"""Paddle's yolo_box, which turns the output of a YOLO head into boxes and class scores."""

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.errors import GraphferryError


def _body(
    op: Body,
    x: Value,
    image_sizes: Value,
    anchors: Value,
    *,
    class_num: int,
    conf_threshold: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> list[Value]:
    """Until the end, tensors are [images, anchors, channels, cells]."""
    if class_num <= 0 or downsample_ratio <= 0:
        raise GraphferryError("YoloBox: class_num and downsample_ratio must be positive")
    count, width, cells = op.size("anchor_count"), op.size("width"), op.size("height") * op.size("width")
    if iou_aware:
        iou, x = op.node("Split", x, op.shape(count, count * (5 + class_num)), outputs=2, axis=1)
    x = op.reshape(x, "images", count, 5 + class_num, cells)
    offsets, growths, objectness, logits = op.node("Split", x, [2, 2, 1, class_num], outputs=4, axis=2)
    confidence = _exact_sigmoid(op, objectness)
    if iou_aware:
        iou = _exact_sigmoid(op, op.reshape(iou, "images", count, 1, cells))
        confidence = op.Pow(confidence, 1 - iou_aware_factor) * op.Pow(iou, iou_aware_factor)

    cell = op.Unsqueeze(op.Range(0, cells, 1), [0])
    places = op.cast(op.Concat(cell % op.Max(width, 1), cell / op.Max(width, 1), axis=0), "float32")
    grid = op.Unsqueeze(op.cast(op.shape("width", "height"), "float32"), [1])
    size = op.Unsqueeze(op.cast(op.Gather(image_sizes, [1, 0], axis=1), "float32"), [1, 3])
    bias = (np.float32(scale_x_y) - 1) / 2
    centre = (places + _exact_sigmoid(op, offsets) * scale_x_y - bias) * size / grid
    half = op.Exp(growths) * op.Unsqueeze(anchors, [2]) * size / (grid * float(downsample_ratio)) * 0.5
    low, high = centre - half, centre + half
    if clip_bbox:
        low, high = op.Where(low > 0.0, low, 0.0), op.Where(high < size - 1.0, high, size - 1.0)

    def by_cell(values: Value, channels: int) -> Value:
        return op.reshape(op.Transpose(values, perm=[0, 1, 3, 2]), "images", count * cells, channels)

    confidence = op.reshape(confidence, "images", count * cells, 1)
    boxes, scores = (
        by_cell(op.Concat(low, high, axis=2), 4),
        op.Sigmoid(by_cell(logits, class_num)) * confidence,
    )
    return [op.Where(confidence < conf_threshold, 0.0, values) for values in (boxes, scores)]


def _exact_sigmoid(op: Body, x: Value) -> Value:
    """onnxruntime's Sigmoid has no correct digit near 0, which a power or a large image would show."""
    return op.Reciprocal(op.Exp(-x) + 1.0)


YOLO_BOX = CustomOp(
    name="YoloBox",
    inputs={
        "x": "float32[images, channels, height, width]",
        "image_sizes": "int32[images, 2]",
        "anchors": "float32[anchor_count, 2]",
    },
    outputs={
        "boxes": "float32[images, anchor_count * height * width, 4]",
        "scores": "float32[images, anchor_count * height * width, class_num]",
    },
    attributes={
        "class_num": 1,
        "conf_threshold": 0.01,
        "downsample_ratio": 32,
        "clip_bbox": True,
        "scale_x_y": 1.0,
        "iou_aware": False,
        "iou_aware_factor": 0.5,
    },
    body=_body,
    row_axis="images",
)
