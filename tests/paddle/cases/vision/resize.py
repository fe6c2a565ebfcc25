import paddle.nn.functional as F

from support.draws import Size, legacy_only, pir_only


def _target(d, rank):
    sizes = [d.int(1, 14) for _ in range(rank)]
    return d.each(
        lambda: {"size": sizes},
        lambda: {"scale_factor": [d.pick(2.0, 3.0, 1.0, 0.5, d.float(0.5, 2.5)) for _ in range(rank)]},
        lambda: {"size": d.fed(sizes, "int32")},
        lambda: {"size": [d.fed(sizes[:1], "int32"), *sizes[1:]]},
        lambda: {"scale_factor": d.fed([d.float(0.5, 2.5)], "float32")},
    )()


def _resize(d, mode, layouts, rank, **options):
    sizes, layout = [d.size(2, 12 // rank + 2) for _ in range(rank)], d.pick(*layouts)
    x = d.floats(1, *sizes, 2) if layout.endswith("C") else d.floats(1, 2, *sizes)
    corners = mode != "nearest" and d.pick(False, False, True)
    return F.interpolate(
        x,
        mode=mode,
        align_corners=corners,
        align_mode=d.int(0, 1),
        data_format=layout,
        **_target(d, rank),
        **options,
    )


def nearest(d):
    return _resize(d, "nearest", ["NCHW", "NHWC"], 2)


@legacy_only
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


def nearest_in_three_dimensions(d):
    return _resize(d, "nearest", ["NCDHW", "NDHWC"], 3)


def bicubic(d):
    return _resize(d, "bicubic", ["NCHW", "NHWC"], 2)


@pir_only
def antialiased(d):
    return _resize(d, d.pick("bilinear", "bicubic"), ["NCHW", "NHWC"], 2, antialias=True)


def scales_that_round(d):
    """Whether 10 * 2.3 is 23 depends on the width of the floats."""
    x = d.floats(1, 1, d.pick(10, 5, 20), 10)
    scales = [d.pick(2.3, 0.7, 1.1, 0.6, 1.4, 0.9, 1.2) for _ in range(2)]
    return [F.interpolate(x, scale_factor=scales, mode=mode) for mode in ("nearest", "bilinear", "bicubic")]


def scales_in_float64(d):
    """Paddle 3.3 works with a scale in float64, even a fed one, and older releases in float32."""
    length, scale = d.each((90, 0.7), (50, 2.3), (20, 1.7), (10, 0.9))
    length = Size([length, 11]) if len(d.runs) > 1 else length  # at 11, all widths agree
    results = []
    for mode, layout in {"nearest": "NCHW", "linear": "NWC", "bilinear": "NCHW", "bicubic": "NCHW"}.items():
        x = d.floats(1, length, 1) if layout == "NWC" else d.floats(1, 1, 2, length)
        options = {"mode": mode, "data_format": layout, "align_mode": d.int(0, 1)}
        results += [F.interpolate(x, None, given, **options) for given in (scale, d.fed([scale], "float32"))]
    volume = d.floats(1, 1, length, 2, 2, dtype=d.pick("float32", "float64"))
    for mode in ("nearest", "trilinear"):
        results.append(F.interpolate(volume, None, [scale, 0.6, 1], mode, data_format="NCDHW"))
    return results


@legacy_only
def first_version(d):
    results = []
    for method, rank in {"nearest": 2, "linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}.items():
        inputs = {"X": d.floats(1, 2, d.size(2, 5), *[3] * (rank - 1))}
        attributes = d.pick({"scale": d.float(0.7, 2.5)}, {f"out_{axis}": d.int(1, 6) for axis in "dhw"})
        if d.flag():
            inputs |= (
                {"OutSize": d.fed([4] * rank, "int32")} if d.flag() else {"Scale": d.fed([1.5], "float32")}
            )
        attributes |= {"interp_method": method, "align_corners": d.flag(), "align_mode": d.int(0, 1)}
        results += d.legacy_op(f"{method}_interp", inputs, {"Out": "float32"}, **attributes)
    return results


nearest.draws = bilinear.draws = bicubic.draws = 5
scales_in_float64.draws = 4
