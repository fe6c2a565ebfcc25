"""From a detector's outputs for one picture to its detections. The outputs' types tell which form it has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable
from graphferry.pipelines.pictures import Picture, as_float32
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import bind

# PicoDet's predictor has these, whatever the file says.
_CANDIDATES_BY_LEVEL, _CANDIDATES_BY_CLASS, _KEPT_BY_CLASS = 1000, 200, 100


@dataclass(frozen=True)
class Detections:
    box: Variable  # float32 [K, 4], in the original picture's pixels
    index: Variable  # int64 [K]
    score: Variable  # float32 [K]
    mask: Variable | None = None  # [K, height, width], of about that picture's size

    def where(self, is_kept: Variable) -> Detections:
        kept = ir.ops.non_zero(is_kept)[0]
        mask = None if self.mask is None else self.mask[kept]
        return Detections(self.box[kept], self.index[kept], self.score[kept], mask)


@dataclass(frozen=True)
class Run:
    """A model's run on one picture."""

    picture: Picture
    outputs: Sequence[Variable]
    knows_scale: bool  # If not, its boxes are in the resized picture's pixels.

    @property
    def scale_of_boxes(self) -> Variable:
        return scale_factor(self.picture)[[1, 0, 1, 0]]


def im_shape(picture: Picture) -> Variable:
    return as_float32(picture.original_size if picture.content_size is None else picture.content_size)


def scale_factor(picture: Picture) -> Variable:
    return ir.constant([1, 1], "float32") if picture.scale is None else as_float32(picture.scale)


def detections(run: Run, config: Setting, threshold: Variable) -> Detections:
    """Return those that pass the threshold."""
    forms = [(_rank(x), is_float(x.dtype)) for x in run.outputs]
    if forms[0] == (2, True) or (len(forms) <= 3 and forms.count((2, True)) == 1):
        others = list(run.outputs[:3])
        table = others.pop(forms.index((2, True)))
        count = next((x for x in others if _rank(x) != 3), None)
        found = _from_table(table, count, next((x for x in others if _rank(x) == 3), None))
    elif len(forms) == 4 and forms.count((1, True)) == 1 and (3, False) in forms:
        at = forms.index((1, True))  # The order differs by release, but the classes precede the scores.
        mask = ir.ops.slice(run.outputs[forms.index((3, False))], [0, 0], run.picture.original_size, [1, 2])
        return _from_masks(run.outputs[at - 1], run.outputs[at], mask, threshold)
    elif forms == [(3, True)] * 2 and (run.outputs[0].shape or ())[2] == 4:
        found = _from_candidates(run, config)
    elif set(forms) == {(3, True)} and len(forms) == 2 * len(config.get("fpn_stride", list[int], ())):
        found = _from_levels(run, config, threshold)
    else:
        raise GraphferryError(
            f"the model's outputs are {', '.join(str(x.type) for x in run.outputs)}, which are not "
            "detections that we know: export it from PaddleDetection with its post-processing"
        )
    return found.where((found.score > threshold) & (found.index >= 0))


def _rank(x: Variable) -> int | None:
    return None if x.shape is None else x.rank


def _from_table(table: Variable, count: Variable | None = None, mask: Variable | None = None) -> Detections:
    """The usual form: a row of class, score and box for each detection."""
    width = (table.shape or ())[1]
    if isinstance(width, int) and width != 6:
        what = "rotated boxes" if width == 10 else f"detections of {width} values each"
        raise GraphferryError(f"the model gives {what}, for which there is no pipeline")
    if count is not None:
        if is_float(count.dtype):
            raise GraphferryError(f"the model gives {count.type} beside its boxes, and not a count of them")
        table = table[: ir.ops.reshape(count, [-1])[0]]  # In place of no rows, old models give a stand-in.
    table = as_float32(
        ir.ops.reshape(table, ir.ops.concat(ir.ops.shape(table, end=1), [6], axis=0), allowzero=1)
    )
    return Detections(table[:, 2:], ir.ops.cast(table[:, 0], to="int64"), table[:, 1], mask)


def _from_masks(index: Variable, score: Variable, mask: Variable, threshold: Variable) -> Detections:
    """SOLOv2 gives no boxes, so each is its mask's bounds. Its predictors keep a score at the threshold."""
    kept = ir.ops.non_zero(score >= threshold)[0]
    mask = mask[kept]
    left, right = _bounds(ir.ops.reduce_max(mask, [1], keepdims=0))
    top, bottom = _bounds(ir.ops.reduce_max(mask, [2], keepdims=0))
    box = as_float32(ir.ops.concat(left, top, right, bottom, axis=1))
    return Detections(box, ir.ops.cast(index[kept], to="int64"), as_float32(score[kept]), mask)


def _bounds(lines: Variable) -> tuple[Variable, Variable]:
    """Return where each row's marks start and end, or zeros if it has none."""
    is_marked = ir.ops.cast(lines, to="bool")
    length = ir.ops.shape(lines)[1]
    positions = ir.ops.range(0, length, 1)
    end = ir.ops.reduce_max(ir.ops.where(is_marked, positions + 1, 0), [1])
    start = ir.ops.reduce_min(ir.ops.where(is_marked, positions, length), [1])
    return ir.ops.min(start, end), end


def _from_candidates(run: Run, config: Setting) -> Detections:
    """An export without NMS: boxes [1, M, 4] and scores [1, classes, M]."""
    if "NMS" not in config:
        raise GraphferryError(
            "the model was exported without NMS: export it with that, or add its settings to the YAML "
            "file, such as `NMS: {score_threshold: 0.01, nms_threshold: 0.6, keep_top_k: 100}`"
        )
    boxes, scores = map(as_float32, run.outputs)
    if not run.knows_scale:
        boxes = boxes / run.scale_of_boxes
    return _from_table(bind(multiclass_nms, config["NMS"])(boxes, scores))


def multiclass_nms(
    boxes: Variable,
    scores: Variable,
    *,
    name: Literal["MultiClassNMS"] = "MultiClassNMS",
    score_threshold: float = 0.05,
    nms_top_k: int = -1,
    keep_top_k: int = 100,
    nms_threshold: float = 0.5,
    normalized: bool = True,
    nms_eta: float = 1.0,
) -> Variable:
    table, _, _ = ir.ops.multiclass_nms(
        boxes,
        scores,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=normalized,
        background_label=-1,
    )
    return table


def _from_levels(run: Run, config: Setting, threshold: Variable) -> Detections:
    """PicoDet without post-processing: each level's scores [1, cells, classes], then its distributions."""
    strides = config["fpn_stride"].read(list[int])
    if min(strides) < 1:
        raise config["fpn_stride"].error("a stride must be positive")
    outputs = [as_float32(output[0]) for output in run.outputs]
    level_boxes, level_scores = [], []
    for stride, scores, distributions in zip(strides, outputs, outputs[len(strides) :], strict=False):
        _, best = _at_most(_CANDIDATES_BY_LEVEL, ir.ops.reduce_max(scores, [1], keepdims=0))
        columns = (run.picture.size[1] + (stride - 1)) / stride
        level_boxes.append(_decoded_boxes(best, columns, distributions[best]) * stride)
        level_scores.append(scores[best])
    boxes = ir.ops.concat(level_boxes, axis=0)
    scores = ir.ops.transpose(ir.ops.concat(level_scores, axis=0))

    leading, _ = _at_most(_CANDIDATES_BY_CLASS, scores)
    candidates = ir.ops.where(scores >= leading[:, -1:], scores, -np.inf)
    overlap = config["NMS"]["nms_threshold"].read(float)
    if not 0 <= overlap <= 1:
        raise config["NMS"]["nms_threshold"].error("it must be from 0 to 1")
    kept = ir.ops.non_max_suppression(
        boxes[None], candidates[None], [_KEPT_BY_CLASS], [overlap], threshold[None]
    )
    found = Detections(boxes[kept[:, 2]], kept[:, 1], ir.ops.gather_nd(scores, kept[:, 1:]))
    return replace(found, box=clipped(found.box, im_shape(run.picture)) / run.scale_of_boxes)


def _at_most(count: int, scores: Variable) -> tuple[Variable, ...]:
    return ir.ops.top_k(scores, ir.ops.min(ir.ops.shape(scores, start=-1), count))


def _decoded_boxes(cells: Variable, columns: Variable, distributions: Variable) -> Variable:
    """Each side lies from the cell's centre by the mean of a distribution. The unit is a cell."""
    x, y = ir.ops.mod(cells, columns)[:, None], (cells / columns)[:, None]
    centres = as_float32(ir.ops.concat(x, y, x, y, axis=1)) + 0.5
    weights = ir.ops.softmax(ir.ops.reshape(distributions, [0, 4, -1]), axis=2)
    steps = as_float32(ir.ops.range(0, ir.ops.shape(weights)[2], 1))
    return centres + ir.ops.reduce_sum(weights * steps, [2], keepdims=0) * [-1, -1, 1, 1]


def clipped(box: Variable, size: Variable) -> Variable:
    return ir.ops.min(ir.ops.max(box, 0), as_float32(size)[[1, 0, 1, 0]])
