import paddle
import paddle.nn.functional as F
from translation import old_op

from support.draws import legacy_only


def batch_norm(d):
    n = d.size(2, 3)
    layout, shape = d.each(
        ("NCHW", (n, 3, 2, 3)), ("NHWC", (n, 3, 2, 3)), ("NC", (n, 3)), ("NCDHW", (n, 3, 1, 3, 2))
    )
    statistics = d.weight(3), d.weight(3, low=0.5, high=2), d.weight(3), d.weight(3)
    stored = False if d.pir and d.flag() else None  # False asks for the batch's statistics
    return F.batch_norm(
        d.floats(*shape), *statistics, epsilon=d.pick(1e-5, 1e-3), data_format=layout, use_global_stats=stored
    )


def layer_norm(d):
    x, shape = d.floats(d.size(), 2, 3), d.each([3], [2, 3])
    count = 3 if shape == [3] else 6
    return F.layer_norm(x, shape, d.weight(count), d.weight(count), d.pick(1e-5, 1e-3)), F.layer_norm(
        x, shape
    )


batch_norm.draws = 4


def group_and_instance_norm(d):
    x, layout = d.floats(d.size(), 4, d.size(2, 3), 4), d.each("NCHW", "NHWC")
    group = paddle.nn.GroupNorm(d.pick(1, 2, 4), 4, data_format=layout)
    group.weight, group.bias = d.weight(4), d.weight(4)
    return group(x), F.instance_norm(x, weight=d.weight(4), bias=d.weight(4)), F.instance_norm(x)


def affine_channel(d):
    layout = d.each("NCHW", "NHWC", "AnyLayout")
    inputs = {"X": d.floats(d.size(), 3, 3, 3), "Scale": d.weight(3), "Bias": d.weight(3)}
    return old_op(d, "affine_channel", inputs, {"Out": "float32"}, data_layout=layout)


def local_response(d):
    attributes = {"n": d.pick(1, 3, 5), "k": d.float(1, 2), "alpha": d.float(0, 1), "beta": d.float(0.1, 1)}
    x, outputs = d.floats(d.size(1, 2), 4, 2, 4), {"Out": "float32", "MidOut": "float32"}
    return old_op(d, "lrn", {"X": x}, outputs, data_format=d.each("NCHW", "NHWC"), **attributes)[0]


def spectral_norm(d):
    shape = [2, 3, 4, 2][: d.int(2, 4)]
    layer = paddle.nn.SpectralNorm(shape, d.int(0, 1), d.int(0, 3))
    layer.weight_u, layer.weight_v = (d.weight(*vector.shape) for vector in (layer.weight_u, layer.weight_v))
    return layer(d.floats(*shape))


@legacy_only
def data_norm(d):
    inputs = {"X": d.ints(d.size(), 4, low=-1, high=2, dtype="float32")}
    for slot in ("BatchSize", "BatchSum", "BatchSquareSum", "scale_w", "bias"):
        inputs[slot] = d.weight(4, low=0.5, high=4)
    outputs = dict.fromkeys(["Y", "Means", "Scales"], "float32")
    return d.legacy_op("data_norm", inputs, outputs, slot_dim=d.pick(-1, 2), enable_scale_and_shift=d.flag())
