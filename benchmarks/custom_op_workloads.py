"""Synthetic inputs of the sizes that real models have, for timing the custom ops. It needs only NumPy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Workload(NamedTuple):
    op: str
    title: str
    inputs: list[NDArray[Any]]
    attributes: dict[str, Any]


def _floats(*arrays: Any) -> list[NDArray[Any]]:
    return [np.ascontiguousarray(array, np.float32) for array in arrays]


def _titled(title: str, changes: dict[str, Any]) -> str:
    return title + "".join(f", `{name}={value}`" for name, value in changes.items())


def _boxes(rng: np.random.Generator, *shape: int) -> NDArray[Any]:
    """Boxes gather around 40 objects."""
    centres, sizes = rng.uniform(0, 640, (40, 2)), rng.uniform(20, 200, (40, 2))
    owner = rng.integers(40, size=shape)
    corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)[owner]
    return corners + rng.uniform(-0.2, 0.2, corners.shape) * np.tile(sizes, 2)[owner]


def _selection(share: float) -> dict[str, Any]:
    limits = {"nms_top_k": 1000, "keep_top_k": 300, "normalized": 1, "background_label": -1}
    return {"score_threshold": 1 - share, **limits}


_GREEDY = {"nms_threshold": 0.6, "nms_eta": 1.0}


def nms(images: int, classes: int, count: int, candidates: int, **changes: float) -> Workload:
    rng = np.random.default_rng(0)
    inputs = _floats(_boxes(rng, images, count), rng.random((images, classes, count)))
    title = _titled(f"{images} x {classes} x {count}, {candidates} candidates", changes)
    return Workload(
        "MulticlassNms", title, inputs, _selection(candidates / classes / count) | _GREEDY | changes
    )


def polygon_nms(classes: int, count: int, candidates: int) -> Workload:
    op, title, (boxes, scores), attributes = nms(1, classes, count, candidates)
    corners = boxes[..., [0, 1, 2, 1, 2, 3, 0, 3]].reshape(1, count, 4, 2) @ [[0.8, 0.6], [-0.6, 0.8]]
    return Workload(op, f"{title}, quadrilaterals", _floats(corners.reshape(1, count, 8), scores), attributes)


def region_nms(images: int, classes: int, count: int, candidates: int) -> Workload:
    rng = np.random.default_rng(0)
    inputs = _floats(_boxes(rng, images * count, classes), rng.random((images * count, classes)))
    title = f"{images} x {classes} x {count}, {candidates} candidates"
    attributes = _selection(candidates / classes / count) | _GREEDY
    return Workload("RegionNms", title, [*inputs, np.full(images, count, np.int32)], attributes)


def matrix_nms(images: int, classes: int, count: int, candidates: int, **changes: float) -> Workload:
    _, title, inputs, _ = nms(images, classes, count, candidates, **changes)
    decay = {
        "nms_top_k": 400,
        "keep_top_k": 100,
        "post_threshold": 0.01,
        "use_gaussian": 0,
        "gaussian_sigma": 2.0,
    }
    return Workload("MatrixNms", title, inputs, _selection(candidates / classes / count) | decay | changes)


def combined_nms(images: int, classes: int, count: int, candidates: int) -> Workload:
    _, title, (boxes, scores), attributes = nms(images, classes, count, candidates)
    limits, thresholds = [np.full(1, 100, np.int32)] * 2, _floats([0.6], [attributes["score_threshold"]])
    return Workload("CombinedNms", title, [*_floats(boxes[:, :, None], scores.mT), *limits, *thresholds], {})


def soft_nms(count: int, limit: int) -> Workload:
    _, _, (boxes, scores), _ = nms(1, 1, count, count)
    inputs = [boxes[0], scores[0, 0], np.full(1, limit, np.int32), *_floats([1], [0.05], [0.25])]
    return Workload("SoftNms", f"{count} boxes, {limit} kept", inputs, {})


def crops(side: int, channels: int, count: int, size: int) -> Workload:
    rng = np.random.default_rng(0)
    x, boxes = _floats(rng.random((1, side, side, channels)), _boxes(rng, count).clip(1, 639) / 640)
    inputs = [x, boxes, np.zeros(count, np.int32), np.full(2, size, np.int32), *_floats([0])]
    title = f"{count} crops of {size} x {size} from {side} x {side} x {channels}"
    return Workload("CropAndResize", title, inputs, {"nearest": 0})


def rotation(images: int, side: int) -> Workload:
    x = np.random.default_rng(0).random((images, side, side, 3))
    inputs = _floats(x, [[0.8, -0.6, 0.4 * side, 0.6, 0.8, -0.2 * side, 0, 0]] * images)
    inputs += [np.full(2, side, np.int32), *_floats([0])]
    return Workload(
        "ProjectiveTransform", f"{images} x {side} x {side} x 3", inputs, {"nearest": 0, "border": 0}
    )


def proposals(anchors: int, height: int, width: int, before: int, **changes: float) -> Workload:
    rng = np.random.default_rng(0)
    stride, count = 800 / height, anchors * height * width
    centres = stride * np.stack(np.meshgrid(range(width), range(height)), axis=-1)[:, :, None]
    halves = stride * rng.uniform(2, 6, (anchors, 2))
    inputs = _floats(
        rng.permutation(count).reshape(1, anchors, height, width) / count,
        rng.normal(0, 0.2, (1, 4 * anchors, height, width)),
        [[800, width * stride]],
        [1],
        np.concatenate([centres - halves, centres + halves], axis=-1).reshape(-1, 4),
        np.ones((count, 4)),
    )
    attributes = {"pre_nms_top_n": before, "post_nms_top_n": 1000, "nms_threshold": 0.7, "nms_eta": 1.0}
    attributes |= {"min_size": 0.0, "pixel_offset": 0}
    title = _titled(f"{anchors} x {height} x {width}, {before} cut to 1000", changes)
    return Workload("GenerateProposals", title, inputs, attributes | changes)


def distribution(images: int, count: int) -> Workload:
    inputs = [
        *_floats(3 * _boxes(np.random.default_rng(0), images * count)),
        np.full(images, count, np.int32),
    ]
    attributes = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224, "pixel_offset": 0}
    return Workload("DistributeFpnProposals", f"{images} x {count} regions", inputs, attributes)


def yolo(side: int, conf_threshold: float) -> Workload:
    x = np.random.default_rng(0).standard_normal((1, 3 * 85, side, side), np.float32)
    inputs = [x, np.int32([[608, 608]]), *_floats([[10, 13], [16, 30], [33, 23]])]
    attributes = {"class_num": 80, "conf_threshold": conf_threshold, "downsample_ratio": 608 // side}
    attributes |= {"clip_bbox": 1, "scale_x_y": 1.0, "iou_aware": 0, "iou_aware_factor": 0.5}
    share = np.mean(1 / (1 + np.exp(-x[:, 4::85])) >= conf_threshold)
    return Workload("YoloBox", f"3 x {side} x {side}, 80 classes, {share:.0%} confident", inputs, attributes)


def viterbi(sequences: int, steps: int, tags: int) -> Workload:
    rng = np.random.default_rng(0)
    inputs = _floats(rng.normal(size=(sequences, steps, tags)), rng.normal(size=(tags, tags)))
    title = f"{sequences} x {steps} steps, {tags} tags"
    return Workload("ViterbiDecode", title, [*inputs, np.full(sequences, steps)], {"include_bos_eos_tag": 1})


def attention(queries: int, sides: list[int]) -> Workload:
    rng = np.random.default_rng(0)
    samples = (1, queries, 8, len(sides), 4)
    value, locations, weights = _floats(
        rng.normal(size=(1, sum(side * side for side in sides), 8, 32)),
        rng.random((1, queries, 1, 1, 1, 2)) + rng.normal(0, 0.05, (*samples, 2)),
        rng.random(samples) / (2 * len(sides)),
    )
    inputs = [value, np.int64([[side, side] for side in sides]), locations, weights]
    return Workload("DeformableAttention", f"{queries} queries, {len(sides)} levels, 8 x 32", inputs, {})


def linear_algebra(matrices: int, order: int) -> Iterator[Workload]:
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(matrices, order, order))
    square, sides = _floats(factors @ factors.mT / order + np.eye(order), factors)
    title = f"{matrices} x {order} x {order}"
    yield Workload("Inverse", title, [square], {})
    yield Workload("Cholesky", title, [square], {"upper": 0})
    yield Workload("TriangularSolve", title, [square, sides], {"upper": 0, "unitriangular": 0})


def decompositions(matrices: int, order: int) -> Iterator[Workload]:
    x = np.random.default_rng(0).normal(size=(matrices, order, order))
    for op, attributes in {"Lu": {}, "Qr": {"full": 0}, "Svd": {}}.items():
        yield Workload(op, f"{matrices} x {order} x {order}", [x], attributes)


def text_lines(side: int, count: int) -> Workload:
    """Lines of 300 by 50 pixels, turned by 16 degrees."""
    rng = np.random.default_rng(0)
    boxes = rng.integers(20, side - 300, (count, 1, 2)) + np.array([[0, 0], [288, 84], [274, 132], [-14, 48]])
    picture = rng.integers(256, size=(side, side, 3), dtype=np.uint8)
    inputs = [picture, *_floats(boxes), np.zeros(count, bool), np.array([50, 300])]
    inputs += _floats([1 / 255] * 3, [-0.5] * 3)
    return Workload("CropLines", f"{count} lines of 50 x 300", inputs, {"stretch": 0, "reverse_channels": 0})


def workloads() -> Iterator[Workload]:
    yield nms(1, 3, 100, 10)
    for candidates in (650, 5000, 65000):
        yield nms(1, 80, 8400, candidates)
    yield nms(8, 80, 8400, 5000)
    yield nms(1, 1, 8400, 5000)
    yield nms(1, 1, 8400, 5000, nms_top_k=-1, keep_top_k=-1)
    yield nms(1, 80, 8400, 5000, normalized=0)
    yield polygon_nms(15, 8400, 5000)
    yield region_nms(2, 80, 1000, 5000)
    yield matrix_nms(1, 80, 8400, 5000)
    yield matrix_nms(1, 80, 8400, 65000, use_gaussian=1)
    yield combined_nms(1, 80, 8400, 5000)
    yield combined_nms(1, 80, 8400, 65000)
    yield soft_nms(5000, 100)
    yield crops(64, 256, 100, 14)
    yield crops(640, 3, 16, 112)
    yield rotation(8, 224)
    yield text_lines(960, 32)
    yield proposals(3, 200, 304, 1000)
    yield proposals(15, 50, 76, 6000)
    yield proposals(15, 50, 76, 6000, pixel_offset=1)
    yield distribution(2, 1000)
    yield yolo(76, 0.005)
    yield yolo(76, 0.9)
    yield viterbi(1, 64, 7)
    yield viterbi(32, 128, 57)
    yield attention(300, [80, 40, 20])
    yield attention(8500, [80, 40, 20, 10])
    yield from sorted(
        (w for sizes in [(1000, 4), (16, 64), (1, 512)] for w in linear_algebra(*sizes)), key=lambda w: w.op
    )
    yield from sorted(
        (w for sizes in [(1000, 4), (4, 64)] for w in decompositions(*sizes)), key=lambda w: w.op
    )
