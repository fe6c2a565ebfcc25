import tensorflow as tf


def activations(d):
    x = d.floats(d.size(), 2, 7, low=-8, high=8)
    names = "ELU HARD_SWISH LOG_SOFTMAX LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH".split()
    return [
        *(d.builtin(name, x) for name in names),
        *(d.builtin("GELU", x, options="GeluOptions", approximate=flag) for flag in (False, True)),
        *(d.builtin("SOFTMAX", x, options="SoftmaxOptions", beta=beta) for beta in (1, d.float(0.2, 2))),
        d.builtin("LEAKY_RELU", x, options="LeakyReluOptions", alpha=d.float(-1, 2)),
        *(d.builtin("PRELU", x, d.weight(*shape)) for shape in ((7,), (1, 2, 1), (2, 7))),
    ]


def normalization(d):
    image = d.floats(d.size(), 2, d.size(), 6)
    small = d.fed([[0, 0], [3e-7, 4e-7], [3e-5, 4e-5]], "float32")
    window = {"radius": d.int(0, 4), "bias": d.float(0.5, 2), "alpha": d.float(0.1, 1)}
    return [
        *(d.builtin("L2_NORMALIZATION", x, options="L2NormOptions") for x in (image, small)),
        *(
            d.builtin(
                "LOCAL_RESPONSE_NORMALIZATION",
                image,
                options="LocalResponseNormalizationOptions",
                beta=beta,
                **window,
            )
            for beta in (0.5, 0.75, 1)
        ),
    ]


def converted_activations(d):
    x = d.floats(d.size(), 5)
    return tf.nn.softmax(x), tf.nn.gelu(x), tf.nn.silu(x), tf.nn.selu(x), tf.math.l2_normalize(x, -1)
