"""MulticlassNms: Paddle's multiclass_nms3 for boxes that all classes share.

The standard body works on lists of ids, which index the flattened scores. A row is the scores of one
class in one image.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import onnx
from onnx import TensorProto

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp, Shape

_LAYOUT = "expected boxes [images, boxes, 4] and scores [images, classes, boxes]"
_NO_LIMIT = 2**62
_EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class _Settings:
    score_threshold: float = 0.0
    nms_top_k: int = -1
    keep_top_k: int = -1
    nms_threshold: float = 0.3
    nms_eta: float = 1.0
    normalized: int = 1
    background_label: int = 0

    def __post_init__(self) -> None:
        for name in ("score_threshold", "nms_threshold", "nms_eta"):
            if math.isnan(getattr(self, name)):
                raise ValueError(f"{name} must be a number, not NaN")
        if self.normalized not in (0, 1):
            raise ValueError("normalized must be 0 or 1")

    @property
    def adaptive(self) -> bool:
        return self.nms_eta < 1 and self.nms_threshold > 0.5


def _output_shapes(boxes: Shape, scores: Shape, **attributes: Any) -> list[Shape]:
    _Settings(**attributes)
    got = f"got boxes {list(boxes)} and scores {list(scores)}"
    if len(boxes) != 3 or len(scores) != 3 or _differ(boxes[0], scores[0]) or _differ(boxes[1], scores[2]):
        raise ValueError(f"{_LAYOUT}; {got}")
    if _differ(boxes[2], 4):
        raise ValueError(f"a box must have 4 coordinates (polygons are not supported); {got}")
    images = scores[0] if isinstance(scores[0], int) or boxes[0] is None else boxes[0]
    return [(None, 6), (None, 1), (images,)]


def _differ(a: int | str | None, b: int | str | None) -> bool:
    return isinstance(a, int) and isinstance(b, int) and a != b


def _standard_body(boxes: Shape, scores: Shape, **attributes: Any) -> onnx.FunctionProto:
    _output_shapes(boxes, scores, **attributes)
    return _Writer(_Settings(**attributes)).function()


class _Boxes(NamedTuple):
    left: Value
    top: Value
    right: Value
    bottom: Value
    area: Value


class _Writer:
    def __init__(self, settings: _Settings) -> None:
        self.settings = settings
        self.margin = 0.0 if settings.normalized else 1.0
        self.op = op = Body("boxes", "scores")
        self.batched_boxes, scores = op.inputs

        shape = op.Shape(scores)
        agree = op.all(op.Equal(op.Shape(self.batched_boxes), op.Concat(shape[[0, 2]], [4], axis=0)))
        self.shape = op.require(agree, shape, otherwise=_LAYOUT)
        divisors = op.Max(self.shape, 1)
        self.classes, self.row_size = divisors[1], divisors[2]
        self.image_size = self.classes * self.row_size
        self.scores = op.Reshape(scores, [-1])
        self.boxes = op.Reshape(self.batched_boxes, [-1, 4])

    def function(self) -> onnx.FunctionProto:
        op, settings = self.op, self.settings
        ids = op.Squeeze(op.NonZero(self.scores > float(settings.score_threshold)), [0])
        if settings.background_label >= 0:
            ids = op.Compress(ids, ~op.Equal(self.label(ids), settings.background_label), axis=0)
        ids = self.survivors(self.best_of_each(ids, self.row_size, settings.nms_top_k))
        ids = self.best_of_each(ids, self.image_size, settings.keep_top_k)
        ids = self.sort(ids, by=ids / self.row_size)

        box = self.box_index(ids)
        label = op.Cast(self.label(ids), to=TensorProto.FLOAT)
        columns = [op.Unsqueeze(label, [1]), op.Unsqueeze(self.scores[ids], [1]), self.boxes[box]]
        zeros, ones = op.filled(self.shape[[0]], 0), op.filled(op.Shape(ids), 1)
        counts = op.ScatterElements(zeros, ids / self.image_size, ones, reduction="add")
        return op.function(
            "MulticlassNms",
            detections=op.Concat(*columns, axis=1),
            indices=op.Cast(op.Unsqueeze(box, [1]), to=TensorProto.INT32),
            counts=op.Cast(counts, to=TensorProto.INT32),
        )

    def survivors(self, ids: Value) -> Value:
        """Suppress among candidates that come row by row, best first. Tied survivors stay in order."""
        op, settings = self.op, self.settings
        if self.margin or settings.adaptive or not 0 <= settings.nms_threshold <= 1:
            return self.suppress_in_loop(ids)
        # ONNX's own op is faster, but mends inverted boxes and never suppresses one without area.
        area = self.load(self.box_index(ids)).area
        ordinary = op.all((area > 0.0) & (area < math.inf)) & (op.Size(ids) < _EXACT_IN_FLOAT32)
        return op.branch(ordinary, lambda: self.suppress_with_onnx(ids), lambda: self.suppress_in_loop(ids))

    def suppress_with_onnx(self, ids: Value) -> Value:
        op, settings = self.op, self.settings
        # Places in the queue stand in for scores, because ONNX leaves the order of ties open.
        priority = op.Cast(op.Range(op.Size(ids), 0, -1), to=TensorProto.FLOAT)
        scores = op.ScatterElements(op.filled(op.Shape(self.scores), 0.0), ids, priority)
        selected = op.NonMaxSuppression(
            self.batched_boxes,
            op.Reshape(scores, self.shape, allowzero=1),
            op.Unsqueeze(op.Min(self.row_size, _limit(settings.keep_top_k)), [0]),
            [float(settings.nms_threshold)],
            [0.0],
        )
        image, label, box = (op.Gather(selected, column, axis=1) for column in range(3))
        return image * self.image_size + label * self.row_size + box

    def suppress_in_loop(self, ids: Value) -> Value:
        """In each turn, the best candidate left in every row survives and suppresses its rivals."""
        op, settings = self.op, self.settings

        def turn(ids: Value, worst: Value, threshold: Value, survivors: Value) -> list[Value]:
            wins = self.among_first(ids / self.row_size, 1)
            winners = op.Compress(ids, wins, axis=0)
            own_winner = op.CumSum(op.Cast(wins, to=TensorProto.INT64), 0) - 1
            kept = self.load(self.box_index(winners)[own_winner])
            overlap = self.overlap(kept, self.load(self.box_index(ids)))
            if settings.adaptive:  # An overlap that was allowed earlier may no longer be.
                threshold = op.Where(threshold > 0.5, threshold * float(settings.nms_eta), threshold)
            worst = op.Where(overlap <= worst, worst, overlap)  # keeps a NaN, which suppresses
            stays = (worst <= threshold) & ~wins
            ids, worst = op.Compress(ids, stays, axis=0), op.Compress(worst, stays, axis=0)
            return [op.Size(ids) > 0, ids, worst, threshold, op.Concat(survivors, winners, axis=0)]

        worst, nobody = op.filled(op.Shape(ids), -math.inf), op.Slice(ids, [0], [0])
        state = ids, worst, float(settings.nms_threshold), nobody
        *_, survivors = op.loop(_limit(settings.keep_top_k), op.Size(ids) > 0, turn, *state)
        return self.sort(survivors, by=survivors)

    def overlap(self, kept: _Boxes, box: _Boxes) -> Value:
        """Follow `suppresses` in src/boxes.h step by step: Max and Min would treat NaN differently."""
        op = self.op
        apart = (kept.left > box.right) | (kept.right < box.left)
        apart |= (kept.top > box.bottom) | (kept.bottom < box.top)
        left = op.Where(box.left < kept.left, kept.left, box.left)
        top = op.Where(box.top < kept.top, kept.top, box.top)
        right = op.Where(kept.right < box.right, kept.right, box.right)
        bottom = op.Where(kept.bottom < box.bottom, kept.bottom, box.bottom)
        shared = self.area(left, top, right, bottom)
        return op.Where(apart, 0.0, shared / (box.area + kept.area - shared))

    def load(self, indices: Value) -> _Boxes:
        op = self.op
        columns = op.node("Split", op.Transpose(self.boxes[indices], perm=[1, 0]), outputs=4, num_outputs=4)
        left, top, right, bottom = (op.Squeeze(column, [0]) for column in columns)
        inverted = (right < left) | (bottom < top)
        return _Boxes(left, top, right, bottom, op.Where(inverted, 0.0, self.area(left, top, right, bottom)))

    def area(self, left: Value, top: Value, right: Value, bottom: Value) -> Value:
        return (right - left + self.margin) * (bottom - top + self.margin)

    def best_of_each(self, ids: Value, group_size: Value, count: int) -> Value:
        """Order by row or by image, and then by falling score; keep `count` of each, if not negative."""
        ids = self.sort(ids, by=self.scores[ids], descending=True)
        ids = self.sort(ids, by=ids / group_size)
        return ids if count < 0 else self.op.Compress(ids, self.among_first(ids / group_size, count), axis=0)

    def among_first(self, groups: Value, count: int) -> Value:
        """Mark the first `count` of each run of equal numbers."""
        op = self.op
        earlier = op.Range(0, op.Size(groups), 1) - count
        return (earlier < 0) | (op.GatherElements(groups, op.Max(earlier, 0)) < groups)

    def sort(self, ids: Value, by: Value, descending: bool = False) -> Value:
        """Sort stably, as TopK is specified to."""
        _, order = self.op.node("TopK", by, self.op.Shape(ids), outputs=2, largest=int(descending))
        return self.op.GatherElements(ids, order)

    def label(self, ids: Value) -> Value:
        return ids / self.row_size % self.classes

    def box_index(self, ids: Value) -> Value:
        return ids / self.image_size * self.row_size + ids % self.row_size


def _limit(top_k: int) -> int:
    return _NO_LIMIT if top_k < 0 else top_k


MULTICLASS_NMS = CustomOp(
    name="MulticlassNms",
    inputs={"boxes": "float32", "scores": "float32"},
    outputs={"detections": "float32", "indices": "int32", "counts": "int32"},
    attributes=vars(_Settings()),
    output_shapes=_output_shapes,
    standard_body=_standard_body,
)
