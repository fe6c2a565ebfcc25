import numpy as np
import tensorflow as tf

raw = tf.raw_ops


def _boxes(d, *shape, dtype="float32"):
    """Corners on a small grid and in any order, so that some boxes are empty and some overlaps exact."""
    return d.tensor(lambda s: d.random.integers(-1, 6, s) / 4, *shape, 4, dtype=dtype)


def _distinct(d, *shape, least=-0.5):
    return d.tensor(
        lambda s: least + d.random.permutation(np.prod(s)) / np.prod(s) * 1.5, *shape, dtype="float32"
    )


def _setting(d, *choices, dtype="float32"):
    value = d.pick(*choices)
    return d.fed(value, dtype) if d.flag() else tf.constant(value, dtype)


def _limits(d, dtype="float32"):
    return {
        "max_output_size": _setting(d, 0, 3, 6, 20, dtype="int32"),
        "iou_threshold": _setting(d, 0, 0.25, 0.5, 1, dtype=dtype),
        "score_threshold": _setting(d, -np.inf, -0.25, 0.25, dtype=dtype),
    }


def hard_suppression(d):
    count, dtype = d.size(0, 16), d.each("float32", "float16")
    scores = d.tensor(lambda s: d.random.integers(-2, 5, s) / 4, count, dtype=dtype)
    given, limits = {"boxes": _boxes(d, count, dtype=dtype), "scores": scores}, _limits(d, dtype)
    wide, limit = {name: tf.cast(x, "float32") for name, x in given.items()}, limits["max_output_size"]
    return (
        raw.NonMaxSuppression(**wide, max_output_size=limit, iou_threshold=d.float(0, 1)),
        raw.NonMaxSuppressionV2(**given, max_output_size=limit, iou_threshold=limits["iou_threshold"]),
        raw.NonMaxSuppressionV3(**given, **limits),
        raw.NonMaxSuppressionV4(**given, **limits, pad_to_max_output_size=d.each(False, True)),
        raw.NonMaxSuppressionV5(**given, **limits, soft_nms_sigma=0, pad_to_max_output_size=d.flag()),
    )


def soft_suppression(d):
    count = d.size(0, 16)
    return raw.NonMaxSuppressionV5(
        boxes=_boxes(d, count),
        scores=_distinct(d, count),
        soft_nms_sigma=d.fed(d.each(0.5, 0.1, 0), "float32"),
        pad_to_max_output_size=d.flag(),
        **_limits(d),
    )


def suppression_with_overlaps(d):
    count, limits = d.size(0, 9), _limits(d)
    overlaps, scores = (tf.round(d.floats(*shape)) / 4 for shape in [(count, count), (count,)])
    limits["overlap_threshold"] = limits.pop("iou_threshold")
    return raw.NonMaxSuppressionWithOverlaps(overlaps=overlaps, scores=scores, **limits)


def combined_suppression(d):
    images, count, classes = d.size(1, 3), d.size(1, 9), d.int(1, 3)
    return raw.CombinedNonMaxSuppression(
        boxes=_boxes(d, images, count, d.each(1, classes)),
        scores=_distinct(d, images, count, classes, least=d.pick(-0.9, -2.2) + 0.001),
        max_output_size_per_class=_setting(d, 1, 3, 12, dtype="int32"),
        max_total_size=_setting(d, 2, 7, 20, dtype="int32"),
        iou_threshold=_setting(d, 0, 0.25, 0.5, 1),
        score_threshold=_setting(d, -np.inf, -np.inf, 0.25),
        pad_per_class=d.flag(),
        clip_boxes=d.flag(),
    )


soft_suppression.draws = combined_suppression.draws = 4
