"""The corners of multiclass NMS, each with the (label, index) pairs that Paddle 2.6.2 and 3.3.1 return."""

from math import inf, nan

from support.op_suites.multiclass_nms import case

A, B, C = [0, 0, 1, 1], [5, 5, 6, 6], [9, 9, 10, 10]  # apart from one another
WHOLE, HALF, POINT = [0, 0, 4, 4], [0, 0, 4, 2], [2, 2, 2, 2]
FALLING = [0.9, 0.8, 0.7]


def one_class(boxes, kept, scores=FALLING, **attributes):
    return case([boxes], [[scores[: len(boxes)]]], **attributes), [(0, index) for index in kept]


CORNERS = {
    "rows go by image, class and falling score": (
        case([[A, B], [A, B]], [[[0.2, 0.3], [0.9, 0]], [[0, 0], [0.4, 0.5]]]),
        [(0, 1), (0, 0), (1, 0), (1, 3), (1, 2)],
    ),
    "keep_top_k gives a tie to the lower class": (
        case([[A, B]], [[[0, 0.5], [0.5, 0.6]]], keep_top_k=2),
        [(0, 1), (1, 1)],
    ),
    "the background is skipped": (case([[A]], [[[0.9], [0.8]]], background_label=0), [(1, 0)]),
    "nothing is found": one_class([A, B], [], score_threshold=0.95),
    "a tie goes to the lower box": one_class([A, A, A], [1], [0.2, 0.5, 0.5]),
    "signed zeros tie": one_class([A, A], [0], [-0.0, 0.0], score_threshold=-1.0),
    "a score at the threshold fails": one_class([A, B], [1], [0.5, 0.6], score_threshold=0.5),
    "a NaN score fails": one_class([A, B, C], [1], [nan, inf, -inf], score_threshold=-inf),
    "nms_top_k applies before suppression": one_class([A, A, B], [0], nms_top_k=2),
    "keep_top_k applies after suppression": one_class([A, A, B], [0, 2], keep_top_k=2),
    "a limit of 0 keeps nothing": one_class([A], [], keep_top_k=0),
    "an overlap at the threshold is allowed": one_class([WHOLE, HALF], [0, 1]),
    "pixel coordinates widen boxes": one_class([WHOLE, HALF], [0], normalized=0),
    "pixel boxes that do not meet never overlap": one_class(
        [A, [1.5, 0, 2, 1]], [0, 1], normalized=0, nms_threshold=0.0
    ),
    "an inverted box is not mended": one_class([WHOLE, [4, 0, 1, 4]], [0, 1]),
    "touching boxes without area suppress": one_class([POINT, POINT], [0]),
    "a NaN coordinate suppresses": one_class([[nan, 0, 1, 1], A, B], [0, 2]),
    "a tightened threshold applies to earlier survivors too": one_class(
        [WHOLE, C, HALF], [0, 1], nms_threshold=0.8, nms_eta=0.7
    ),
    "the threshold stops falling at one half": one_class([WHOLE, HALF], [0, 1], nms_eta=0.1),
}
