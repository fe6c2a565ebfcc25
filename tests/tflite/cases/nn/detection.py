import tensorflow as tf


def _candidates(d, low=0):
    """Boxes on a small grid, so that some have no area and some overlaps equal a threshold. No scores tie."""
    count = d.size(6, 12)
    scores = d.tensor(lambda shape: low + d.random.permutation(shape[0]) / 12, count, dtype="float32")
    return d.ints(count, 4, low=0, high=d.pick(3, 40), dtype="float32"), scores


def _setting(d, value, dtype="float32"):
    return d.fed(value, dtype) if d.number % 2 else value


def hard(d):
    results = []
    for iou_threshold in (0.0, 0.25, 0.5, 1.0):
        settings = (
            _setting(d, d.int(1, 14), "int32"),
            _setting(d, iou_threshold),
            d.pick(-1.0, 0.25, 0.25, 2.0),
        )
        results += d.builtin("NON_MAX_SUPPRESSION_V4", *_candidates(d), *settings, out=["int32", "int32"])
    return results


def soft(d):
    results = []
    for sigma, iou_threshold in ((0.0, 0.25), (0.5, 0.25), (0.1, 1.0)):
        settings = d.int(3, 14), iou_threshold, d.pick(-1.0, 0.1), _setting(d, sigma)
        out = ["int32", "float32", "int32"]
        results += d.builtin("NON_MAX_SUPPRESSION_V5", *_candidates(d, d.pick(0, -0.3)), *settings, out=out)
    return results


def converted_suppression(d):
    boxes, scores = _candidates(d)
    return tf.gather(boxes, tf.image.non_max_suppression(boxes, scores, 5, 0.4, 0.1))
