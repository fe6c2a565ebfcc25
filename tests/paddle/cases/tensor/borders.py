import numpy as np
import paddle
import paddle.nn.functional as F
from translation import gpu_op

from support.draws import legacy_only


def pad(d):
    x = d.ints(2, d.size(), 3, dtype=d.each("float32", "int64"))
    return F.pad(x, [d.int(0, 2) for _ in range(6)], value=3.0)


@legacy_only
def retired_pads(d):
    """Paddle 2.6 has only their successors, which give the answers."""
    d.keeps_extras, x = True, d.floats(1, 3, d.size(3, 4), 3)
    top, bottom, left, right = pads = [d.int(0, 2) for _ in range(4)]
    mode, layout, fed = d.each("constant", "reflect", "edge"), d.pick("NCHW", "NHWC"), d.flag()
    padded = {"Out": F.pad(x, [left, right, top, bottom], mode.replace("edge", "replicate"), 1.5, layout)}
    operands = {"X": x, "Paddings": paddle.assign(np.int32(pads)) if fed else None}
    attributes = {"paddings": [0] * 4 if fed else pads, "mode": mode, "data_format": layout}
    larger = F.pad(x, [0, 1, 0, 0, 0, top, 0, left], value=2.0)
    return [
        *gpu_op(d, "pad2d", operands, padded, pad_value=1.5, **attributes),
        *gpu_op(d, "pad_constant_like", {"X": larger, "Y": x}, {"Out": larger}, pad_value=2.0),
    ]


def pad3d(d):
    x, layout = d.floats(1, 3, d.size(3, 4), 3, 3), d.pick("NCDHW", "NDHWC")
    pads = [d.int(0, 2) for _ in range(6)]
    mode = d.each("constant", "reflect", "replicate", "circular")
    return F.pad(x, d.fed(pads, "int32") if d.flag() else pads, mode, 1.5, layout)


def crop(d):
    x, offsets = d.floats(d.size(3, 4), 4, 3), [d.int(0, 1), d.int(0, 2), 0]
    return (
        paddle.crop(x, [2, -1, 3], offsets),
        paddle.crop(x, [1, 2, 2]),
        paddle.crop(x, d.fed([2, 2, -1], "int32"), d.fed(offsets, "int32")),
        paddle.crop(x, [2, d.fed([1], "int32"), 1], [0, 1, d.fed([2], "int32")]),
    )


@legacy_only
def old_crop(d):
    x, out = d.floats(d.size(2, 4), 4), {"Out": "float32"}
    return [
        *d.legacy_op("crop", {"X": x}, out, shape=[-1, 2], offsets=[0, d.int(0, 2)]),
        *d.legacy_op("crop", {"X": x, "Y": d.floats(1, 3), "Offsets": d.fed([1, 1], "int32")}, out),
    ]


retired_pads.draws, pad3d.draws = 3, 4
