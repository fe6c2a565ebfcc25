"""Decoding a YOLO head."""

import numpy as np

from support.op_suites.suite import Case, Suite, choose

PLAIN = {
    "conf_threshold": 0.3,
    "downsample_ratio": 32,
    "clip_bbox": 1,
    "scale_x_y": 1.0,
    "iou_aware": 0,
    "iou_aware_factor": 0.5,
}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def reference(
    x,
    image_sizes,
    anchors,
    *,
    class_num,
    conf_threshold,
    downsample_ratio,
    clip_bbox,
    scale_x_y,
    iou_aware,
    iou_aware_factor,
):
    images, _, height, width = x.shape
    boxes, scores = (np.zeros((images, len(anchors), height, width, n), np.float32) for n in (4, class_num))
    grid = np.array([width, height])
    for cell in np.ndindex(boxes.shape[:4]):
        image, anchor, row, column = cell
        channels = x[image, :, row, column].astype(float)
        own = channels[len(anchors) * iou_aware :].reshape(len(anchors), 5 + class_num)[anchor]
        confidence = sigmoid(own[4])
        if iou_aware:
            confidence = confidence ** (1 - iou_aware_factor) * sigmoid(channels[anchor]) ** iou_aware_factor
        if confidence < conf_threshold:
            continue
        size = image_sizes[image, ::-1]
        centre = (np.array([column, row]) + (sigmoid(own[:2]) - 0.5) * scale_x_y + 0.5) / grid * size
        half = np.exp(own[2:4]) * anchors[anchor] / (downsample_ratio * grid) * size / 2
        low, high = centre - half, centre + half
        boxes[cell] = [*np.fmax(low, 0), *np.fmin(high, size - 1)] if clip_bbox else [*low, *high]
        scores[cell] = confidence * sigmoid(own[5:])
    return [y.reshape(images, len(anchors) * height * width, y.shape[-1]) for y in (boxes, scores)]


def head(images, anchors, height, width, class_num, rng=None, **attributes):
    """Images are small, or a corner near 0 would be the difference of two large numbers."""
    rng = rng or np.random.default_rng(0)
    attributes = PLAIN | {"class_num": class_num} | attributes
    x = rng.standard_normal(
        (images, anchors * (5 + class_num + attributes["iou_aware"]), height, width), np.float32
    )
    sizes = rng.integers(5, 20, (images, 2), np.int32)
    return Case([x, sizes, rng.integers(5, 60, (anchors, 2)).astype(np.float32)], attributes)


def draw(rng):
    attributes = choose(
        rng,
        conf_threshold=[0.0, 0.01, 0.4, 2.0],
        downsample_ratio=[8, 32],
        clip_bbox=[0, 1],
        scale_x_y=[1.0, 1.05, 2.0],
        iou_aware=[0, 1],
        iou_aware_factor=[0.0, 0.4, 1.0],
    )
    drawn = head(*rng.integers(1, [3, 4, 5, 5, 12]).tolist(), rng, **attributes)
    if rng.random() < 0.3:
        x = drawn.inputs[0]
        spoilt = rng.random(x.shape) < 0.1
        x[spoilt] = rng.choice([np.nan, np.inf, -np.inf, 30, -30], spoilt.sum())
    return drawn


SUITES = [
    Suite(
        "YoloBox",
        reference,
        draw,
        large=[head(2, 2, 9, 11, 40, iou_aware=1), head(1, 2, 17, 17, 3, conf_threshold=0.85)],
        empty=[head(*sizes, 2) for sizes in [(0, 2, 3, 3), (2, 0, 3, 3), (2, 2, 3, 0)]],
        tolerance=1e-5,
    )
]
