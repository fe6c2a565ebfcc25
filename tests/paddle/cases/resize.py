import paddle.nn.functional as F


def _target(d, rank):
    sizes = [d.int(1, 14) for _ in range(rank)]
    return d.each(
        lambda: {"size": sizes},
        lambda: {"scale_factor": [d.pick(2.0, 3.0, 1.0, 0.5, d.float(0.5, 2.5)) for _ in range(rank)]},
        lambda: {"size": d.fed(sizes, "int32")},
        lambda: {"size": [d.fed(sizes[:1], "int32"), *sizes[1:]]},
        lambda: {"scale_factor": d.fed([d.float(0.5, 2.5)], "float32")},
    )()


def _resize(d, mode, layouts, rank):
    sizes, layout = [d.size(2, 12 // rank + 2) for _ in range(rank)], d.pick(*layouts)
    x = d.floats(1, *sizes, 2) if layout.endswith("C") else d.floats(1, 2, *sizes)
    corners = mode != "nearest" and d.pick(False, False, True)
    return F.interpolate(
        x, mode=mode, align_corners=corners, align_mode=d.int(0, 1), data_format=layout, **_target(d, rank)
    )


def nearest(d):
    return _resize(d, "nearest", ["NCHW", "NHWC"], 2)


def nearest_with_aligned_corners(d):
    attributes = {
        "out_h": d.int(1, 14),
        "out_w": d.int(1, 14),
        "interp_method": "nearest",
        "align_corners": True,
    }
    x = d.floats(1, 1, d.size(2, 9), d.size(2, 9))
    return d.legacy_op("nearest_interp_v2", {"X": x}, {"Out": "float32"}, **attributes)


def linear(d):
    return _resize(d, "linear", ["NCW", "NWC"], 1)


def bilinear(d):
    return _resize(d, "bilinear", ["NCHW", "NHWC"], 2)


def trilinear(d):
    return _resize(d, "trilinear", ["NCDHW", "NDHWC"], 3)


nearest.draws = bilinear.draws = 10


def grid_sample(d):
    images = d.size(1, 2)
    x, grid = (
        d.floats(images, 2, d.size(1, 5), d.int(2, 5)),
        d.ints(images, 3, 6, 2, low=-20, high=20, dtype="float32") / 8,
    )
    padding = d.each("zeros", "border", "reflection")
    return [
        F.grid_sample(x, grid, mode, padding, corners)
        for mode in ("bilinear", "nearest")
        for corners in (False, True)
    ]


grid_sample.draws = 6
