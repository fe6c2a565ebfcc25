import paddle
import paddle.nn.functional as F
from translation import old_op

from support.draws import legacy_only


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


def shrinking(d):
    x, limit = d.ints(d.size(), 12, low=-8, high=8, dtype=d.each("float32", "float64")) / 4, d.pick(0.5, 1.0)
    floor = [F.thresholded_relu(x, limit, d.float(-2, 2))] if d.pir else []
    return (
        F.hardshrink(x, limit),
        F.softshrink(x, limit),
        F.tanhshrink(x),
        F.thresholded_relu(x, limit),
        *floor,
    )


def exponential(d):
    x = d.floats(d.size(), 6, low=-25, high=25, dtype=d.each("float64", "float32"))
    d.tolerance = 1e-5 if x.dtype == paddle.float32 else 1e-7
    with_options = (
        F.selu(x, d.float(1.1, 2), d.float(0, 2)),
        F.celu(x, d.float(0.2, 2)),
        paddle.stanh(x, 0.3, 1.2),
    )
    return F.selu(x), F.softsign(x), F.log_sigmoid(x), F.gelu(x), F.mish(x), *with_options


def logit(d):
    x = d.floats(d.size(), 9, low=-0.2, high=1.2, dtype=d.each("float32", "float64"))
    return paddle.logit(x), paddle.logit(x, d.float(0.01, 0.7))


def rrelu(d):
    d.keeps_extras = True  # Paddle 2 cannot run it without its output Noise.
    return F.rrelu(d.floats(d.size(), 4), d.float(0, 0.3), d.float(0.4, 1), training=False)


def grouped(d):
    x = d.floats(d.size(), 4, 2, 6)
    gated = [paddle._C_ops.swiglu(x, None), paddle._C_ops.swiglu(x, x * x)] if d.pir else []
    return F.maxout(x, 2), F.maxout(x, 3, d.pick(3, -1)), *gated


@legacy_only
def soft_relu(d):
    return d.legacy_op("soft_relu", {"X": d.floats(d.size(), 4)}, {"Out": "float32"}, threshold=2.0)


@legacy_only
def dropout_nd(d):
    outputs = {"Out": "float32", "Mask": "uint8"}
    return d.legacy_op(
        "dropout_nd", {"X": d.floats(2, 4)}, outputs, dropout_prob=0.3, is_test=True, axis=[1]
    )[0]


def fused_with_arithmetic(d):
    inputs, outputs = (
        {"X": d.floats(2, 3, 3), "Y": d.floats(3)},
        {"Out": "float32", "IntermediateOut": "float32"},
    )
    add, times = "elementwise_add", "elementwise_mul"
    pairs = [add, "scale"], ["scale", add], [times, "tanh"], [times, "sigmoid"], ["gelu", add], ["tanh", add]
    options = {"axis": d.pick(-1, 1), "scale": 0.3, "save_intermediate_out": True}
    return [
        *old_op(d, "fused_elemwise_activation", inputs, outputs, functor_list=d.each(*pairs), **options),
        *old_op(
            d,
            "fused_elemwise_add_activation",
            inputs,
            outputs,
            functor_list=d.pick([add, "relu"], ["relu", add]),
            **options,
        ),
    ]


soft_relu.draws = dropout_nd.draws = rrelu.draws = 1
