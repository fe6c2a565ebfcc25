from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def by_name(d):
    names = "elu exponential gelu hard_sigmoid leaky_relu linear log_softmax mish relu relu6 selu sigmoid"
    names += " softmax softplus softsign swish tanh"
    if d.generation == 3:
        names += " celu glu hard_shrink hard_swish hard_tanh log_sigmoid soft_shrink sparse_plus"
        names += " sparse_sigmoid sparsemax squareplus tanh_shrink"
    limit = d.each(8, 1.5)
    x = d.floats(d.size(), 2, 6, low=-limit, high=limit)
    return [layers.Activation(name)(x) for name in names.split()]


@keras_3_only
def functions_of_ops(d):
    x = d.floats(d.size(), 8)
    d.tolerance = 1e-5  # less than what parts this gelu from the activation of its name
    return [layers.Activation(function)(x) for function in (keras.ops.gelu, keras.ops.hard_swish)]


def as_layers(d):
    x = d.floats(d.size(), 3, 4, low=-8, high=8)
    return [
        layer(x)
        for layer in (
            layers.ELU(d.float(0.1, 2)),
            layers.LeakyReLU(d.float(0, 2)),
            layers.PReLU(shared_axes=d.each(None, [1], [2], [1, 2])),
            layers.ReLU(),
            layers.ReLU(6),
            layers.ReLU(negative_slope=0.2),
            layers.ReLU(d.pick(None, 2.5), d.pick(0, 0.3), 1.5),
            layers.ReLU(3, 0.1),
            layers.ThresholdedReLU(d.float(0, 2)),
            layers.Softmax(d.pick(1, -1)),
            layers.Softmax([1, 2]),
        )
    ]


def layer_as_activation(d):
    x, with_weights = d.floats(d.size(), 3, 2), [layers.PReLU(), layers.PReLU(shared_axes=[1])]
    for layer in with_weights:  # Keras 3 would build them only when the model first runs.
        layer.build(x.shape)
    return [
        layers.Dense(2, activation=layers.LeakyReLU(0.1))(x),
        layers.Dense(2, activation=with_weights[0])(x),
        layers.Conv1D(2, 2, activation=with_weights[1])(x),
        layers.Activation(layers.ReLU(2))(x),
    ]


def masked_softmax(d):
    rows = d.size(4, 6)
    x, mask = d.floats(rows, 3, 2), d.bools(rows, 1, 2)
    robust = {"robust_masking": True} if d.generation == 2 else {}
    return [layers.Softmax()(x, mask=mask), layers.Softmax(**robust)(x, mask=mask)]


functions_of_ops.draws = masked_softmax.draws = 1
