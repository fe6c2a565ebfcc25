import tensorflow as tf

raw = tf.raw_ops


def activations(d):
    dtype = d.each("float32", "float64")
    d.tolerance = 1e-5 if dtype == "float32" else 1e-12
    x = d.floats(d.size(), 6, low=-9, high=9, dtype=dtype)
    results = [getattr(raw, name)(features=x) for name in "Elu Relu Relu6 Selu Softplus Softsign".split()]
    results += [
        raw.LeakyRelu(features=x, alpha=d.float(-1, 2)),
        raw.LeakyRelu(features=x),
        tf.nn.gelu(x),
        tf.nn.gelu(x, True),
    ]
    return *results, raw.Softmax(logits=x * 20), raw.LogSoftmax(logits=x * 20), raw.L2Loss(t=x)


def of_integers(d):
    x = d.ints(d.size(), 4, dtype=d.each("int64", "uint8", "int32", "int16"))
    return raw.Relu(features=x), raw.Relu6(features=x)


def cross_entropy(d):
    rows = d.size()
    logits, labels = (
        d.floats(rows, 4, low=-60, high=60),
        d.ints(rows, low=0, high=3, dtype=d.each("int32", "int64")),
    )
    return (
        raw.SoftmaxCrossEntropyWithLogits(
            features=logits, labels=d.floats(d.pick(rows, 1), 4, low=0, high=1)
        ),
        raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels),
    )


def gradients(d):
    rows = d.size()
    x, dy = (d.ints(rows, 8, low=-14, high=14, dtype="float32") / 2 for _ in range(2))
    return [
        *(
            getattr(raw, f"{name}Grad")(gradients=dy, features=x)
            for name in "Relu Relu6 Softplus Softsign".split()
        ),
        *(getattr(raw, f"{name}Grad")(gradients=dy, outputs=x) for name in ("Elu", "Selu")),
        *(
            getattr(raw, f"{name}Grad")(y=x + 0.25, dy=dy)
            for name in "Sigmoid Tanh Sqrt Rsqrt Reciprocal Inv".split()
        ),
        raw.LeakyReluGrad(gradients=dy, features=x, alpha=0.3),
    ]
