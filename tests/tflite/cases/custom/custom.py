import struct

import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers


def _options(**entries):
    return bytes(flexbuffers.Dumps(entries))


def _detect(d, encodings, scores, anchors, **settings):
    options = _options(nms_iou_threshold=0.3, y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=4.0, **settings)
    return d.builtin(
        "TFLite_Detection_PostProcess", encodings, scores, anchors, out=["float32"] * 4, options=options
    )


def detection(d):
    """Scores are multiples of 1/64, so some tie, and some equal the threshold."""
    anchors, results = d.weight(40, 4, low=0.2, high=0.9), []
    encodings, scores = d.floats(1, 40, d.each(4, 6)), d.floats(1, 40, d.each(3, 4), low=0, high=1)
    for settings in (
        {
            "use_regular_nms": True,
            "detections_per_class": 3,
            "max_detections": 7,
            "nms_score_threshold": 0.25,
        },
        {"use_regular_nms": True, "max_detections": 30, "nms_score_threshold": 0.875},
        {"use_regular_nms": True, "max_detections": 2, "nms_score_threshold": 2.0},
        {"max_detections": 4, "nms_score_threshold": 0.25},
    ):
        results += _detect(
            d, encodings, scores, anchors, num_classes=3, max_classes_per_detection=1, **settings
        )
    return results


def detection_of_several_classes(d):
    """The kernel leaves the places that it does not fill as they were, so only full ones are compared."""
    distinct = d.tensor(lambda s: d.random.permutation(np.prod(s)) / np.prod(s), 1, 40, 4, dtype="float32")
    return _detect(
        d,
        d.floats(1, 40, 4),
        distinct,
        d.weight(40, 4, low=0.2, high=0.9),
        num_classes=3,
        max_classes_per_detection=2,
        max_detections=3,
        nms_score_threshold=0.1,
    )


def detection_on_bytes(d):
    def levels(x, scale, zero_point):
        return d.file.quantize(d.file.tensor(x), scale, zero_point)

    return _detect(
        d,
        levels(d.ints(1, 40, 4, low=0, high=255, dtype="uint8"), 0.03, 120),
        levels(d.ints(1, 40, 4, low=0, high=255, dtype="uint8"), 1 / 256, 0),
        levels(d.random.integers(50, 220, (40, 4), "uint8"), 0.004, 3),
        num_classes=3,
        max_classes_per_detection=1,
        max_detections=4,
        nms_score_threshold=0.1,
    )


def sound(d):
    d.tolerance = 1e-3
    settings = _options(window_size=100, stride=d.int(20, 60), magnitude_squared=d.each(True, False))
    power = d.builtin("AudioSpectrogram", d.floats(200, 2, low=-1, high=1), options=settings)
    settings = _options(
        lower_frequency_limit=20.9,
        upper_frequency_limit=3800.9,
        filterbank_channel_count=12,
        dct_coefficient_count=5,
    )
    return power, d.builtin("Mfcc", power, [8000], options=settings)


def transposed_convolution(d):
    """Only the XNNPACK delegate has this kernel."""
    d.kernels = tf.lite.experimental.OpResolverType.AUTO
    x, results = d.floats(1, 4, 6, 3), []
    for padding, kernel, sizes in ((1, (2, 2), (8, 12)), (1, (4, 3), (8, 12)), (2, (3, 2), (9, 12))):
        y, settings = d.file.declare("float32", (1, *sizes, 2)), struct.pack("<3i", padding, 2, 2)
        weights = d.weight(2, *kernel, 3), d.weight(2)
        results.append(d.builtin("Convolution2DTransposeBias", x, *weights, out=y, options=settings))
    return results


detection_of_several_classes.draws = detection_on_bytes.draws = transposed_convolution.draws = 1
