"""Detection post-processing, which custom ops carry out."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.boxes import decoded, given_counts, last_pixels
from graphferry.exporter.paddle.dialects import legacy, pir

_PROPOSAL_SLOTS = (
    "Scores, BboxDeltas, ImShape|ImInfo, Anchors, Variances "
    "-> RpnRois, RpnRoiProbs, RpnRoisNum, RpnRois.lod, RpnRoiProbs.lod"
)
_NEEDS_COUNTS = (
    "is not told how many regions each image has",
    "Save the model again with its `rois_num`, or with a LoD on its boxes",
)
_TOP_N = {"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"}


@pir.rule("multiclass_nms3")
@legacy.rule(
    "multiclass_nms2 multiclass_nms3",
    "BBoxes, Scores, RoisNum, BBoxes.lod -> Out, Index, NmsRoisNum, Out.lod",
)
def multiclass_nms(
    op: Emitter,
    boxes: Value,
    scores: Value,
    region_counts: Value | None = None,
    lod: Value | None = None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
    normalized: bool = True,
    background_label: int = 0,
) -> tuple[Value, ...]:
    if scores.rank == 3:
        name, inputs = "MulticlassNms", [boxes, scores]
    elif (given := given_counts(op, region_counts, lod)) is None:
        raise Unsupported(*_NEEDS_COUNTS)
    else:
        name, inputs = "RegionNms", [boxes, scores, op.cast(given, "int32")]
    results = op.custom(
        name,
        *inputs,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=normalized,
        background_label=background_label,
    )
    return *results, _lod(op, results[2])


@legacy.rule("multiclass_nms", "BBoxes, Scores, _, BBoxes.lod -> Out, Out.lod")
@functools.wraps(multiclass_nms, assigned=())  # for its parameters
def multiclass_nms_v1(op: Emitter, *operands: Any, **attributes: Any) -> tuple[Value, Value]:
    """When it finds nothing, this version returns [[-1]], as one image's."""
    detections, _, _, lod = multiclass_nms(op, *operands, **attributes)
    is_empty = op.Equal(op.Size(detections), 0)
    flat = op.Pad(op.Reshape(detections, [-1]), op.ints(0, is_empty), -1.0)
    lod = op.Slice(
        op.ints(lod, 0, 1), op.ints(op.Where(is_empty, -2, 0)), op.ints(op.Where(is_empty, 2**62, -2))
    )
    return op.Reshape(flat, op.Where(is_empty, op.ints(1, 1), op.Shape(detections))), lod


@pir.rule("matrix_nms")
@legacy.rule("matrix_nms", "BBoxes, Scores -> Out, Index, RoisNum, Out.lod")
def matrix_nms(
    op: Emitter,
    boxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> tuple[Value, ...]:
    results = op.custom(
        "MatrixNms",
        boxes,
        scores,
        score_threshold=score_threshold,
        post_threshold=post_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        use_gaussian=use_gaussian,
        gaussian_sigma=gaussian_sigma,
        normalized=normalized,
        background_label=background_label,
    )
    return *results, _lod(op, results[2])


@pir.rule("nms")
@legacy.rule("nms", "Boxes -> KeepBoxesIdxs", threshold="iou_threshold")
def nms(op: Emitter, boxes: Value, *, threshold: float = 1.0) -> Value:
    """Suppress among boxes that come best first, which ONNX's own operator can."""
    if threshold < 0 or boxes.dtype != "float32":
        raise Unsupported(
            f"needs float32 boxes and a threshold of 0 or more, not {boxes.dtype} and {threshold}"
        )
    # An inverted box overlaps nothing, but ONNX would mend it.
    near, far = op.several("Split", 2, boxes, axis=1, num_outputs=2)
    boxes = op.Where(op.And(*op.several("Split", 2, near < far, axis=1, num_outputs=2)), boxes, 0)
    count = op.size(boxes, 0)
    scores = op.Unsqueeze(op.cast(op.Range(count, 0, -1), "float32"), [0, 1])
    selected = op.NonMaxSuppression(op.Unsqueeze(boxes, [0]), scores, op.ints(count), [min(threshold, 1.0)])
    return op.Gather(selected, 2, axis=1)


def _proposal_rule(*, scaled: bool) -> Callable[..., tuple[Value, ...]]:
    """The first version reads a scale from each image's third column."""

    def generate_proposals(
        op: Emitter,
        scores: Value,
        deltas: Value,
        images: Value,
        anchors: Value,
        variances: Value,
        *,
        pre_nms_top_n: int,
        post_nms_top_n: int,
        nms_thresh: float,
        min_size: float,
        eta: float = 1.0,
        pixel_offset: bool = True,
    ) -> tuple[Value, ...]:
        one = op.constant(1, images.dtype)
        scales = op.Gather(images, 2, axis=1) if scaled else op.Expand(one, op.Shape(images, end=1))
        results = op.custom(
            "GenerateProposals",
            scores,
            deltas,
            op.Slice(images, [0], [2], [1]),
            scales,
            op.Reshape(anchors, [-1, 4]),
            op.Reshape(variances, [-1, 4]),
            pre_nms_top_n=pre_nms_top_n,
            post_nms_top_n=post_nms_top_n,
            nms_threshold=nms_thresh,
            nms_eta=eta,
            min_size=min_size,
            pixel_offset=pixel_offset,
        )
        lod = _lod(op, results[2])
        return *results, lod, lod

    return generate_proposals


pir.rule("generate_proposals")(_proposal_rule(scaled=False))
legacy.rule("generate_proposals_v2", _PROPOSAL_SLOTS, **_TOP_N)(_proposal_rule(scaled=False))
legacy.rule("generate_proposals", _PROPOSAL_SLOTS, **_TOP_N)(_proposal_rule(scaled=True))


@pir.rule("distribute_fpn_proposals")
@legacy.rule(
    "distribute_fpn_proposals",
    "FpnRois, RoisNum, FpnRois.lod -> MultiFpnRois, MultiLevelRoIsNum, RestoreIndex, MultiFpnRois.lod",
)
def distribute_fpn_proposals(
    op: Emitter,
    boxes: Value,
    region_counts: Value | None = None,
    lod: Value | None = None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[Value], list[Value] | None, Value, list[Value] | None]:
    given = given_counts(op, region_counts, lod)  # Only the counts depend on where images end.
    sorted_boxes, positions, counts = op.custom(
        "DistributeFpnProposals",
        boxes,
        op.cast(op.Shape(boxes, end=1) if given is None else given, "int32"),
        min_level=min_level,
        max_level=max_level,
        refer_level=refer_level,
        refer_scale=refer_scale,
        pixel_offset=pixel_offset,
    )
    levels = max_level - min_level + 1
    sizes = op.ReduceSum(op.cast(counts, "int64"), [1], keepdims=0)
    level_counts = None if given is None else [op.Gather(counts, level) for level in range(levels)]
    lods = None if level_counts is None else [_lod(op, own) for own in level_counts]
    return op.several("Split", levels, sorted_boxes, sizes), level_counts, positions, lods


def _order(op: Emitter, keys: Value, *, falling: bool) -> Value:
    """Sort a vector stably, as TopK is specified to."""
    return op.several("TopK", 2, keys, op.Shape(keys), largest=int(falling))[1]


@pir.rule("collect_fpn_proposals")
@legacy.rule(
    "collect_fpn_proposals",
    "MultiLevelRois, MultiLevelScores, MultiLevelRoIsNum, MultiLevelScores.lod "
    "-> FpnRois, RoisNum, FpnRois.lod",
    post_nms_topn="post_nms_topN",
)
def collect_fpn_proposals(
    op: Emitter,
    boxes: list[Value],
    scores: list[Value],
    level_counts: list[Value] | None,
    lods: list[Value] | None,
    *,
    post_nms_topn: int,
) -> tuple[Value, Value, Value]:
    """Keep the best of the whole batch, and list them by image. Of equal scores the last wins."""
    level_counts = level_counts or [Sequences(op, lod).lengths for lod in lods or ()]
    if len(level_counts) != len(boxes):
        raise Unsupported(*_NEEDS_COUNTS)
    flat = op.Concat(*(op.Reshape(level, [-1]) for level in scores), axis=0)
    images = op.Concat(*(indexing.segment_ids(op, op.ints(counts)) for counts in level_counts), axis=0)
    backwards = op.Range(op.Size(flat) - 1, -1, -1)
    best = op.Gather(
        backwards, op.Slice(_order(op, op.Gather(flat, backwards), falling=True), [0], [post_nms_topn])
    )
    images = op.Gather(images, best)
    kept = op.Gather(op.Concat(*boxes, axis=0), op.Gather(best, _order(op, images, falling=False)))
    counts = indexing.count_at(op, images, op.Size(level_counts[0]))
    return kept, op.cast(counts, "int32"), _lod(op, counts)


def _best_of_level(op: Emitter, scores: Value, threshold: float, top_k: int) -> Value:
    """Leave each image's best scores, of any class, and make the rest -inf."""
    flat = op.Flatten(op.Where(scores > threshold, scores, -math.inf), axis=1)
    if top_k >= 0:
        best, places = op.several("TopK", 2, flat, op.Min(op.Shape(flat, start=1), top_k))
        flat = op.ScatterElements(op.Expand(-math.inf, op.Shape(flat)), places, best, axis=1)
    return op.Reshape(flat, op.Shape(scores), allowzero=1)


@legacy.rule("retinanet_detection_output", "BBoxes, Scores, Anchors, ImInfo -> Out, Out.lod")
def retinanet_detection_output(
    op: Emitter,
    deltas: list[Value],
    scores: list[Value],
    anchors: list[Value],
    images: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
) -> tuple[Value, Value]:
    """Labels count from 1, an image's detections come best first, and the last level's threshold is 0."""
    thresholds = [*[score_threshold] * (len(scores) - 1), 0]
    levels = (_best_of_level(op, *pair, nms_top_k) for pair in zip(scores, thresholds, strict=True))
    boxes = decoded(op, op.Concat(*anchors, axis=0), op.Concat(*deltas, axis=1), margin=1)
    scales, limits = op.Gather(images, [[2]], axis=1), op.Unsqueeze(last_pixels(op, images), [1])
    detections, _, _, lod = multiclass_nms(
        op,
        op.Max(op.Min(boxes / scales, limits), 0),
        op.Transpose(op.Concat(*levels, axis=1), perm=[0, 2, 1]),
        score_threshold=-math.inf,
        nms_top_k=-1,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=False,
        background_label=-1,
    )
    by_score = _order(op, op.Gather(detections, 1, axis=1), falling=True)
    by_image = _order(op, op.Gather(Sequences(op, lod).segment_ids, by_score), falling=False)
    return op.Gather(detections, op.Gather(by_score, by_image)) + np.eye(1, 6, dtype="float32"), lod


@pir.rule("yolo_box")
@legacy.rule("yolo_box", "X, ImgSize -> Boxes, Scores")
def yolo_box(
    op: Emitter,
    x: Value,
    image_sizes: Value,
    *,
    anchors: Sequence[int],
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Value, ...]:
    results = op.custom(
        "YoloBox",
        x,
        image_sizes,
        op.constant(np.reshape(anchors, (-1, 2)), "float32"),
        class_num=class_num,
        conf_threshold=conf_thresh,
        downsample_ratio=downsample_ratio,
        clip_bbox=clip_bbox,
        scale_x_y=scale_x_y,
        iou_aware=iou_aware,
        iou_aware_factor=iou_aware_factor,
    )
    return tuple(results)


def _lod(op: Emitter, counts: Value) -> Value:
    return Sequences.of_lengths(op, counts).offsets
