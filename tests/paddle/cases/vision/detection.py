import numpy as np
import paddle
from paddle.vision import ops

from support.draws import legacy_only


def _boxes(d, *shape, side=1.0, least=0.2):
    def make(full):
        corner = d.random.uniform(0, 1, (*full[:-1], 2))
        return (
            np.round(np.concatenate([corner, corner + d.random.uniform(least, 1, corner.shape)], -1) * 64)
            / 64
            * side
        )

    return d.tensor(make, *shape, 4, dtype="float32")


def _distinct(d, *shape):
    """Scores without ties, whose order Paddle leaves open in some operators."""
    return d.tensor(lambda full: d.random.permutation(np.prod(full)) / np.prod(full), *shape, dtype="float32")


def _selection(d):
    return {
        "score_threshold": d.float(0, 0.5),
        "nms_top_k": d.pick(-1, 5),
        "keep_top_k": d.pick(-1, 7),
        "background_label": d.pick(-1, 0, 1),
        "normalized": d.flag(),
    }


def _greedy(d):
    return _selection(d) | {"nms_threshold": d.float(0.2, 0.8), "nms_eta": d.pick(1.0, 0.8)}


def _multiclass_nms3(d, boxes, scores, counts=None):
    given = _greedy(d)
    if d.pir:
        names = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
        return paddle._C_ops.multiclass_nms3(boxes, scores, counts, *map(given.get, names.split()))
    inputs = {"BBoxes": boxes, "Scores": scores} | ({} if counts is None else {"RoisNum": counts})
    return d.legacy_op(
        "multiclass_nms3", inputs, {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"}, **given
    )


def multiclass_nms3(d):
    images, count = d.size(), d.size(8, 12)
    return _multiclass_nms3(d, _boxes(d, images, count, side=4), d.floats(images, 3, count, low=0, high=1))


def multiclass_nms3_of_quadrilaterals(d):
    def make(shape):
        angles = d.random.uniform(0, 6, (*shape[:2], 1)) + np.arange(4) * np.pi / 2
        return d.random.uniform(0, 1, (*shape[:2], 1, 2)) + np.stack([np.cos(angles), np.sin(angles) / 2], -1)

    images = d.size()
    return _multiclass_nms3(d, d.tensor(make, images, 8, 8, dtype="float32"), _distinct(d, images, 2, 8))


def multiclass_nms3_of_regions(d):
    return _multiclass_nms3(
        d, _boxes(d, 12, 3, side=4), d.floats(12, 3, low=0, high=1), d.fed([7, 0, 5], "int32")
    )


@legacy_only
def older_multiclass_nms(d):
    images = d.size()
    inputs, given = {"BBoxes": _boxes(d, images, 8), "Scores": _distinct(d, images, 2, 8)}, _greedy(d)
    return (
        *d.legacy_op("multiclass_nms2", inputs, {"Out": "float32", "Index": "int32"}, **given),
        *d.legacy_op("multiclass_nms", inputs, {"Out": "float32"}, **given),
        *d.legacy_op("multiclass_nms", inputs, {"Out": "float32"}, **given | {"score_threshold": 2.0}),
    )


@legacy_only
def first_multiclass_nms_with_an_index(d):
    """Some builds of Paddle 1 gave this version the output that later made the second."""
    images, d.keeps_extras = d.size(), True
    inputs = {"BBoxes": _boxes(d, images, 8), "Scores": _distinct(d, images, 2, 8)}
    given = _greedy(d) | d.each({}, {}, {"score_threshold": 2.0})
    results = d.legacy_op("multiclass_nms2", inputs, {"Out": "float32", "Index": "int32"}, **given)
    results[0].op.desc.set_type("multiclass_nms")
    return results


first_multiclass_nms_with_an_index.draws = 3


def matrix_nms(d):
    images, count = d.size(), d.size(8, 12)
    decay = {
        "post_threshold": d.float(0, 0.3),
        "use_gaussian": d.each(True, False),
        "gaussian_sigma": d.float(1, 3),
    }
    boxes, scores = _boxes(d, images, count, side=4), _distinct(d, images, 3, count)
    return ops.matrix_nms(boxes, scores, **_selection(d), **decay, return_index=True)


def nms(d):
    return ops.nms(_boxes(d, d.size(20, 30), least=-0.1), d.float(0.1, 0.4))


def _network(d, columns, images):
    sizes = d.tensor(
        lambda s: d.random.choice([0.5, 1.5], s) * [30, 24, 1][:columns], images, columns, dtype="float32"
    )
    deltas, variances = d.floats(images, 8, 3, 2, low=-1, high=1), d.floats(3, 2, 2, 4, low=0.1, high=1)
    return _distinct(d, images, 2, 3, 2), deltas, sizes, _boxes(d, 3, 2, 2, side=16), variances


def generate_proposals(d):
    limits = d.pick(0, 9), d.pick(0, 4), d.float(0.2, 0.7), d.float(0, 6), d.pick(1.0, 0.7)
    return ops.generate_proposals(
        *_network(d, 2, d.size()), *limits, pixel_offset=d.each(True, False), return_rois_num=True
    )


@legacy_only
def older_generate_proposals(d):
    inputs = dict(
        zip(["Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances"], _network(d, 3, d.size()), strict=True)
    )
    outputs = {"RpnRois": "float32", "RpnRoiProbs": "float32", "RpnRoisNum": "int32"}
    limits = {"pre_nms_topN": 10, "post_nms_topN": 6, "nms_thresh": 0.6, "min_size": 8.0, "eta": 1.0}
    return d.legacy_op("generate_proposals", inputs, outputs, **limits)


def distribute_fpn_proposals(d):
    boxes, counts = _boxes(d, 14, side=300, least=0.05), d.fed([9, 5], "int32")
    levels, positions, level_counts = ops.distribute_fpn_proposals(
        boxes, 2, d.pick(4, 5), 4, d.pick(224, 100), d.flag(), counts
    )
    return *levels, positions, *level_counts


def yolo_box(d):
    images, iou_aware = d.size(1, 2), d.each(True, False)
    x, sizes = (
        d.floats(images, 14 + 2 * iou_aware, d.size(), d.size()),
        d.ints(images, 2, low=20, high=60, dtype="int32"),
    )
    options = {
        "clip_bbox": d.flag(),
        "scale_x_y": d.float(1, 2),
        "iou_aware": iou_aware,
        "iou_aware_factor": d.float(0, 1),
    }
    return ops.yolo_box(x, sizes, [10, 13, 16, 30], 2, d.float(0.1, 0.4), d.pick(8, 32), **options)


def collect_fpn_proposals(d):
    """Every image has boxes at every level and keeps some, or Paddle loses count."""
    counts = [[d.int(1, 3), d.int(1, 3)] for _ in range(3)]
    boxes = [_boxes(d, sum(level)) for level in counts]
    scores = [d.ints(sum(level), 1, low=0, high=5, dtype="float32") for level in counts]
    limit = max(map(sum, zip(*counts, strict=True))) + d.pick(1, 2, 20)
    counts = [d.fed(level, "int32") for level in counts]
    if d.pir:
        return paddle._C_ops.collect_fpn_proposals(boxes, scores, counts, limit)
    inputs = {"MultiLevelRois": boxes, "MultiLevelScores": scores, "MultiLevelRoIsNum": counts}
    return d.legacy_op(
        "collect_fpn_proposals", inputs, {"FpnRois": "float32", "RoisNum": "int32"}, post_nms_topN=limit
    )


@legacy_only
def retinanet_detection_output(d):
    images, counts = d.size(1, 2), [5, 3]
    inputs = {
        "BBoxes": [d.floats(images, count, 4, low=-0.5, high=0.5) for count in counts],
        "Scores": [d.ints(images, count, 2, low=0, high=8, dtype="float32") / 8 for count in counts],
        "Anchors": [_boxes(d, count, side=16) for count in counts],
        "ImInfo": d.tensor(
            lambda s: d.random.choice([0.75, 1.5], s) * [24, 18, 1], images, 3, dtype="float32"
        ),
    }
    limits = {"score_threshold": d.float(0, 0.6), "nms_top_k": d.pick(-1, 4), "keep_top_k": d.pick(5, 50)}
    overlap = {"nms_threshold": d.float(0.2, 0.8), "nms_eta": d.pick(1.0, 0.8)}
    return d.legacy_op("retinanet_detection_output", inputs, {"Out": "float32"}, **limits, **overlap)


@legacy_only
def two_stages_joined_by_lods(d):
    """As Paddle 1 saved Faster R-CNN with a feature pyramid."""
    images, levels = d.size(1, 3), []
    limits = {"pre_nms_topN": 10, "post_nms_topN": 4, "nms_thresh": 0.6, "min_size": 1.0, "eta": 1.0}
    for offset in (0, 0.001):
        scores, *others = _network(d, 3, images)
        inputs = dict(
            zip(
                ["Scores", "BboxDeltas", "ImInfo", "Anchors", "Variances"],
                [scores + offset, *others],
                strict=True,
            )
        )
        levels.append(
            d.legacy_op(
                "generate_proposals", inputs, {"RpnRois": "float32", "RpnRoiProbs": "float32"}, **limits
            )
        )
    inputs = dict(
        zip(["MultiLevelRois", "MultiLevelScores"], map(list, zip(*levels, strict=True)), strict=True)
    )
    (regions,) = d.legacy_op("collect_fpn_proposals", inputs, {"FpnRois": "float32"}, post_nms_topN=19)
    by_level, _, _ = ops.distribute_fpn_proposals(regions, 2, 3, 3, 6, pixel_offset=True)
    features, bins = (
        d.floats(images, 2, 4, 4, low=0, high=1),
        {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 0.2},
    )

    def pooled(boxes):
        return d.legacy_op("roi_align", {"X": features, "ROIs": boxes}, {"Out": "float32"}, **bins)[0]

    deltas = paddle.tile(pooled(regions).reshape([-1, 2, 1]), [1, 1, 4])
    inputs = {"PriorBox": regions, "TargetBox": deltas}
    (boxes,) = d.legacy_op(
        "box_coder", inputs, {"OutputBox": "float32"}, code_type="decode_center_size", axis=1
    )
    inputs = {"BBoxes": boxes, "Scores": deltas[:, :, 0]}
    (found,) = d.legacy_op("multiclass_nms", inputs, {"Out": "float32"}, **_greedy(d))
    found.desc.set_lod_level(1)
    return *map(pooled, by_level), found, paddle.static.nn.sequence_pool(found, "sum")


def nms_by_category(d):
    boxes, scores, categories = _boxes(d, 12), _distinct(d, 12), d.ints(12, low=0, high=1)
    return ops.nms(boxes, 0.3, scores), ops.nms(boxes, 0.3, scores, categories, [0, 1], top_k=3)
