import numpy as np
from paddle.vision import ops


def _boxes(d, count, high=12):
    def make(shape):
        low = d.random.integers(-4, high * 4, (shape[0], 2))
        return np.hstack([low, low + d.random.integers(1, high * 3, (shape[0], 2))]) / 4

    return d.tensor(make, count, 4, dtype="float32")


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


def _regions(d, channels):
    return (
        d.floats(3, channels, d.size(4, 6), 5),
        _boxes(d, 4),
        d.fed(d.pick([1, 0, 3], [0, 4, 0], [2, 1, 1]), "int32"),
    )


def roi_align(d):
    return ops.roi_align(
        *_regions(d, 1), (d.int(1, 3), 2), d.pick(0.5, 0.3, 1.0), d.pick(-1, 1, 2), d.each(True, False)
    )


def psroi_pool(d):
    (x, boxes, counts), scale = _regions(d, 8), d.pick(0.5, 0.25, 1.0)
    if d.pir:
        return ops.psroi_pool(x, boxes, counts, 2, scale)
    attributes = {"output_channels": 2, "pooled_height": 2, "pooled_width": 2, "spatial_scale": scale}
    return d.legacy_op(
        "psroi_pool", {"X": x, "ROIs": boxes, "RoisNum": counts}, {"Out": "float32"}, **attributes
    )


roi_align.draws = 4


def roi_pool(d):
    return ops.roi_pool(*_regions(d, 2), (d.int(1, 3), 2), d.pick(0.5, 0.3, 1.0))
