import numpy as np
import paddle
from paddle.vision import ops

from support.draws import legacy_only


def _boxes(d, count, high=12, least=1, dtype="float32"):
    def make(shape):
        low = d.random.integers(-4, high * 4, (shape[0], 2))
        return np.hstack([low, low + d.random.integers(least, high * 3, (shape[0], 2))]) / 4

    return d.tensor(make, count, 4, dtype=dtype)


def prior_box(d):
    features, image = d.floats(1, 1, d.size(1, 3), 2), d.floats(1, 1, d.size(5, 9), 8)
    options = {
        "flip": d.flag(),
        "clip": d.flag(),
        "steps": d.pick([0, 0], [2, 3], [2, 0]),
        "offset": d.float(0, 1),
    }
    sizes = [2.0, 3.5], d.pick(None, [4.0, 6.0]), d.pick([1.0], [2.0, 0.5, 3.0])
    return ops.prior_box(features, image, *sizes, min_max_aspect_ratios_order=d.flag(), **options)


def box_coder(d):
    count = d.size(1, 3)
    priors, normalized = _boxes(d, count), d.flag()
    variances = d.each(lambda: [0.1, 0.1, 0.2, 0.3], lambda: d.floats(count, 4, low=0.1, high=1))()
    encoded = ops.box_coder(priors, variances, _boxes(d, d.size()), "encode_center_size", normalized)
    shapes = {0: (2, count, 4), 1: (count, 2, 4)}
    return [encoded] + [
        ops.box_coder(priors, variances, d.floats(*s, low=-1, high=1), "decode_center_size", normalized, axis)
        for axis, s in shapes.items()
    ]


def _regions(d, channels, dtypes=("float32", "float64")):
    """Some boxes are inverted, and some lie outside."""
    dtype, counts = d.pick(*dtypes), d.pick([1, 0, 3], [0, 4, 0], [2, 1, 1])
    x = d.floats(3, channels, d.size(4, 6), 5, dtype=dtype)
    return x, _boxes(d, 4, least=-6, dtype=dtype), d.fed(counts, "int32")


def roi_align(d):
    """Where a box has no samples, Paddle's CPU kernel divides 0 by 0. We give the 0 of its GPU kernel."""
    y = ops.roi_align(
        *_regions(d, 1), (d.int(1, 3), 2), d.pick(0.5, 0.3, 1.0), d.pick(-1, 1, 2), d.each(True, False)
    )
    return paddle.where(y.isnan(), paddle.zeros_like(y), y)


def psroi_pool(d):
    (x, boxes, counts), scale = _regions(d, 8), d.pick(0.5, 0.25, 1.0)
    if d.pir:
        return ops.psroi_pool(x, boxes, counts, 2, scale)
    attributes = {"output_channels": 2, "pooled_height": 2, "pooled_width": 2, "spatial_scale": scale}
    return d.legacy_op(
        "psroi_pool", {"X": x, "ROIs": boxes, "RoisNum": counts}, {"Out": x.dtype}, **attributes
    )


roi_align.draws = 4


def roi_pool(d):
    return ops.roi_pool(*_regions(d, 2, ["float32"]), (d.int(1, 3), 2), d.pick(0.5, 0.3, 1.0))


@legacy_only
def density_prior_box(d):
    inputs = {"Input": d.floats(1, 1, d.size(1, 3), 2), "Image": d.floats(1, 1, d.size(9, 19), 13)}
    steps = dict(zip(["step_w", "step_h"], d.pick([0.0, 0.0], [4.0, 7.5]), strict=True))
    return d.legacy_op(
        "density_prior_box",
        inputs,
        {"Boxes": "float32", "Variances": "float32"},
        fixed_sizes=[2.0, 5.5],
        densities=[d.int(1, 3), 1],
        fixed_ratios=d.pick([1.0], [0.5, 2.0]),
        variances=[0.1, 0.1, 0.2, 0.3],
        clip=d.flag(),
        offset=d.float(-1, 2),
        flatten_to_2d=d.each(False, True),
        **steps,
    )


def anchor_generator(d):
    features = d.floats(1, 1, d.size(1, 3), 2)
    given = {
        "anchor_sizes": [32.0, d.float(4, 99)],
        "aspect_ratios": [0.5, 1.0, d.float(0.2, 3)],
        "variances": [0.1, 0.1, 0.2, 0.3],
        "stride": d.pick([16.0, 16.0], [8.0, 5.0]),
        "offset": d.float(0, 1),
    }
    if d.pir:
        return paddle._C_ops.anchor_generator(features, *given.values())
    return d.legacy_op(
        "anchor_generator", {"Input": features}, {"Anchors": "float32", "Variances": "float32"}, **given
    )


@legacy_only
def box_decoder_and_assign(d):
    count, classes = d.size(), d.int(1, 3)
    inputs = {
        "PriorBox": _boxes(d, count),
        "PriorBoxVar": d.floats(4, low=0.1, high=1),
        "TargetBox": d.floats(count, 4 * classes),
        "BoxScore": d.ints(count, classes, low=-2, high=1, dtype="float32"),
    }
    outputs = {"DecodeBox": "float32", "OutputAssignBox": "float32"}
    return d.legacy_op("box_decoder_and_assign", inputs, outputs, box_clip=d.float(0, 2))


@legacy_only
def iou_similarity(d):
    inputs = {"X": _boxes(d, d.size(), 4), "Y": _boxes(d, d.size(), 4)}
    return d.legacy_op("iou_similarity", inputs, {"Out": "float32"}, box_normalized=d.each(True, False))


def bipartite_match(d):
    likeness = (
        d.ints(
            d.sequences(0, 5) if d.flag() and not d.pir else d.size(1, 5),
            d.size(1, 6),
            low=-2,
            high=6,
            dtype="float32",
        )
        / 8
    )
    given = {"match_type": d.each("bipartite", "per_prediction"), "dist_threshold": d.pick(0.0, 0.5)}
    if d.pir:
        return paddle._C_ops.bipartite_match(likeness, *given.values())
    outputs = {"ColToRowMatchIndices": "int32", "ColToRowMatchDist": "float32"}
    return d.legacy_op("bipartite_match", {"DistMat": likeness}, outputs, **given)


@legacy_only
def polygon_box_transform(d):
    return d.legacy_op(
        "polygon_box_transform", {"Input": d.floats(d.size(), 4, d.size(), 3)}, {"Output": "float32"}
    )


def box_clip(d):
    rows = d.sequences()
    boxes = d.floats(rows, *d.pick([4], [2, 4]), low=-4, high=20)
    images = d.tensor(lambda s: d.random.choice([0.8, 2, 7], s) * [5, 3, 1], rows.count, 3, dtype="float32")
    if d.pir:
        return paddle._C_ops.box_clip(boxes, images)
    return d.legacy_op("box_clip", {"Input": boxes, "ImInfo": images}, {"Output": "float32"})


@legacy_only
def pooling_over_boxes_with_a_lod(d):
    rows = d.sequences()
    inputs, bins = (
        {"X": d.floats(rows.count, 4, 4, 5), "ROIs": _boxes(d, rows)},
        {"pooled_height": 2, "pooled_width": 1},
    )
    return [
        *d.legacy_op("roi_align", inputs, {"Out": "float32"}, spatial_scale=0.5, **bins),
        *d.legacy_op("psroi_pool", inputs, {"Out": "float32"}, spatial_scale=0.5, output_channels=2, **bins),
        d.legacy_op("roi_pool", inputs, {"Out": "float32", "Argmax": "int64"}, spatial_scale=0.5, **bins)[0],
    ]


@legacy_only
def deformable_psroi_pooling(d):
    groups, parts = d.pick([1, 1], [2, 2], [1, 2]), d.pick([1, 1], [3, 2], [2, 2])
    rows = d.sequences()
    inputs = {
        "Input": d.floats(rows.count, 2 * groups[0] * groups[1], d.size(4, 6), 5),
        "ROIs": _boxes(d, rows),
        "Trans": d.floats(rows.total, d.pick(2, 4), *parts),
    }
    return d.legacy_op(
        "deformable_psroi_pooling",
        inputs,
        {"Output": "float32", "TopCount": "float32"},
        no_trans=d.each(False, True),
        spatial_scale=d.pick(0.25, 0.37),
        output_dim=2,
        group_size=groups,
        pooled_height=3,
        pooled_width=2,
        part_size=parts,
        sample_per_part=d.int(1, 3),
        trans_std=d.float(0, 0.2),
    )
