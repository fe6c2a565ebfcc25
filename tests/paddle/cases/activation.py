import paddle.nn.functional as F


def smooth(d):
    x = d.floats(d.size(), 6, low=-25, high=25)
    with_options = (
        F.gelu(x, approximate=True),
        F.elu(x, d.float(0, 2)),
        F.softplus(x, d.float(0.5, 2), d.int(1, 20)),
    )
    return [function(x) for function in (F.silu, F.swish, F.gelu, F.mish)] + [*with_options]


def piecewise(d):
    x = d.floats(d.size(), 8, low=-8, high=8, dtype=d.each("float32", "float64"))
    hard_sigmoid = F.hardsigmoid(x, d.float(0.1, 0.4), d.float(0.3, 0.6))
    return (
        F.relu(x),
        F.relu6(x),
        F.leaky_relu(x, d.float(0, 1.5)),
        hard_sigmoid,
        F.hardswish(x),
        F.hardtanh(x, -2, d.float(0, 3)),
    )


def softmax(d):
    shape = d.each([d.size(), 3, 2], [2, d.size(), 3], [])
    return F.softmax(d.floats(*shape), d.int(-3, 2) if shape else -1)


def dropout(d):
    x = d.floats(d.size(), 3)
    return [F.dropout(x, d.float(0.1, 0.9), mode=mode) for mode in ("upscale_in_train", "downscale_in_infer")]


softmax.draws = 3


def log_softmax(d):
    return F.log_softmax(d.floats(d.size(), 3, 2, low=-60, high=60), d.int(-3, 2))


def prelu(d):
    x = d.floats(d.size(), 3, 2, 3)
    return F.prelu(x, d.weight(1)), F.prelu(x, d.weight(3)), F.prelu(x, d.weight(3), "NHWC")
