import numpy as np
import tensorflow as tf
from tensorflow import keras

from support.draws import keras_2_only

layers = keras.layers


def _masked(d, *shape):
    """Steps of zeros lie anywhere, and some rows have no others."""

    def values(sizes):
        kept = d.random.random(sizes[:2]) < d.random.choice([0, 0.5, 0.7, 1], (sizes[0], 1))
        return (
            np.round(d.random.uniform(-2, 2, sizes) * 64)
            / 64
            * kept.reshape(kept.shape + (1,) * (len(sizes) - 2))
        )

    return layers.Masking()(d.tensor(values, *shape, dtype="float32"))


def _sequence(d, rows):
    shape = rows, d.size(1, 5), 3
    return _masked(d, *shape) if d.pick(True, True, False) else d.floats(*shape, low=-2, high=2)


def _of_cell(d, name, *more):
    settings = {"use_bias": d.pick(True, True, False), "dropout": d.pick(0, 0.5)}
    settings["activation"] = d.pick(*more or ("tanh", "tanh", "relu", "linear", "elu", "softsign", "sigmoid"))
    if name != "SimpleRNN":
        settings["recurrent_activation"] = d.pick("sigmoid", "hard_sigmoid", "softsign")
    return settings | ({"reset_after": d.flag()} if name == "GRU" else {})


def _of_layer(d):
    return {
        name: d.flag()
        for name in ("return_sequences", "return_state", "go_backwards", "zero_output_for_mask")
    }


def _states(d, rows, *sizes):
    return {"initial_state": [d.floats(rows, size, low=-1, high=1) for size in sizes]} if d.flag() else {}


def native(d):
    rows = d.size(2, 4)
    x = _sequence(d, rows)
    return tf.nest.flatten(
        [
            getattr(layers, name)(2, **_of_cell(d, name), **_of_layer(d))(x, **_states(d, rows, *sizes))
            for name, sizes in (("SimpleRNN", [2]), ("GRU", [2]), ("LSTM", [2, 2]))
        ]
    )


def given_mask(d):
    rows, steps = d.size(2, 4), d.int(1, 4)
    x, mask = d.floats(rows, steps, 3), d.bools(rows, steps)
    settings = _of_layer(d)
    lstm = layers.LSTM(2, unroll=settings["return_sequences"] and d.flag(), **settings)(
        x, mask=mask, **_states(d, rows, 2, 2)
    )
    both = layers.Bidirectional(layers.GRU(2, return_sequences=d.flag()))(
        x, mask=mask, **_states(d, rows, 2, 2)
    )
    return tf.nest.flatten([lstm, both])


def cells(d):
    """The second stack has an activation that no operator has, so it is a loop."""
    x = _sequence(d, d.size(2, 4))
    names = ["GRU", "LSTM", "SimpleRNN"]

    def stack(*more):
        return [getattr(layers, f"{name}Cell")(d.int(1, 3), **_of_cell(d, name, *more)) for name in names]

    one = layers.RNN(layers.LSTMCell(2), **_of_layer(d))(x)
    stacks = [
        layers.RNN(each, **_of_layer(d) | {"return_state": False})(x) for each in (stack(), stack("selu"))
    ]
    return tf.nest.flatten([one, *stacks])


def in_a_loop(d):
    rows, name = d.size(2, 4), d.each("GRU", "LSTM")
    wide = layers.LSTM(2, dtype="float64")(d.floats(rows, 2, 3, dtype="float64"))
    layer = getattr(layers, name)(2, **_of_cell(d, name, "softplus", "hard_sigmoid"), **_of_layer(d))
    return tf.nest.flatten(
        [wide, layer(_sequence(d, rows), **_states(d, rows, *[2] * (1 + (name == "LSTM"))))]
    )


def bidirectional(d):
    rows = d.size(2, 4)
    x, settings = _sequence(d, rows), {"return_sequences": d.each(True, False), "return_state": d.flag()}
    merge = d.pick("concat", "sum", "mul", "ave", None)
    same = layers.Bidirectional(layers.LSTM(2, **settings), merge)(x, **_states(d, rows, 2, 2, 2, 2))
    backward = layers.GRU(3, go_backwards=True, return_sequences=True)
    other = layers.Bidirectional(
        layers.RNN(layers.GRUCell(2), return_sequences=True), backward_layer=backward
    )
    return tf.nest.flatten([same, other(x)])


def conv_lstm(d):
    outputs = []
    for rank in (1, 2, 3):
        shape = d.size(1, 2), d.size(1, 3), *[3] * rank, 2
        window = d.pick({}, {"strides": 2}, {"dilation_rate": 2})
        window |= {"padding": d.pick("same", "valid"), "use_bias": d.flag(), **_of_layer(d)}
        layer = getattr(layers, f"ConvLSTM{rank}D")(2, 2, **window)
        if window["padding"] == "same" and "strides" not in window:  # Masking makes a mask of each pixel.
            outputs.append(layer(_masked(d, *shape)))
        else:
            outputs.append(layer(d.floats(*shape), mask=d.bools(*shape[:2]) if d.flag() else None))
    return tf.nest.flatten(outputs)


def embedding(d):
    ids = d.ints(d.size(), 3, low=0, high=3, dtype=d.each("int32", "float32", "int64"))
    outputs = [layers.GRU(2)(layers.Embedding(4, 2, mask_zero=flag)(ids)) for flag in (True, False)]
    outputs.append(layers.Masking(1.0)(d.ints(3, 4, 2, low=0, high=1, dtype="float32")))
    if hasattr(layers, "ReversibleEmbedding"):
        both = layers.ReversibleEmbedding(
            4, 2, d.each(True, False), mask_zero=True, logit_soft_cap=d.pick(None, 0.5)
        )
        outputs += [both(both(ids), reverse=True), layers.GRU(2)(both(ids))]
    return outputs


@keras_2_only
def time_major(d):
    x = layers.Masking()(d.ints(d.size(), d.size(), 1, low=0, high=2, dtype="float32"))
    both = layers.Bidirectional(layers.LSTM(2, time_major=True, return_sequences=True))
    return tf.nest.flatten([both(x), layers.GRU(2, time_major=True, **_of_layer(d))(x)])


@keras_2_only
def cudnn(d):
    """They run only on a GPU, so Keras answers with the layers that it converts their weights for."""
    x, settings = d.floats(d.size(), d.size(), 3), {"return_sequences": d.flag(), "go_backwards": d.flag()}

    def model(lstm, gru):
        return keras.Model(x, [lstm(2, name="a", **settings)(x), layers.Bidirectional(gru(4), name="b")(x)])

    def load(_, file):
        plain = model(layers.LSTM, layers.GRU)
        plain.load_weights(file)
        return plain

    d.container, d.load = "h5", load
    return model(tf.compat.v1.keras.layers.CuDNNLSTM, tf.compat.v1.keras.layers.CuDNNGRU)


def stateful(d):
    """The two runs are steps of one sequence."""
    d.runs, d.may_refuse = [[], []], "--stateful"
    x = _masked(d, 2, 3, 2)
    y = layers.Bidirectional(layers.GRU(2, stateful=True, return_sequences=True))(x)
    lstm = layers.LSTM(2, stateful=True, return_state=d.flag(), activation=d.each("tanh", "selu"))
    images = layers.ConvLSTM1D(2, 2, stateful=True)(d.floats(1, 2, 3, 2))
    given = layers.SimpleRNN(2, stateful=True)(x, initial_state=d.floats(2, 2))
    return tf.nest.flatten([lstm(y), images, given])


@keras.utils.register_keras_serializable("Mine")
class _Leaky(layers.Layer):
    def __init__(self, width, **settings):
        super().__init__(**settings)
        self.width = self.state_size = self.output_size = width

    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], self.width), name="kernel")
        self.built = True

    def call(self, x, states):
        total = states[0] / 2 + x @ self.kernel
        return -total, [total]

    def get_config(self):
        return {**super().get_config(), "width": self.width}


def own_cell(d):
    d.may_refuse = "--plugin"
    return layers.RNN([layers.GRUCell(3), _Leaky(2)], return_sequences=True)(_masked(d, d.size(2, 4), 4, 3))


cudnn.draws = own_cell.draws = time_major.draws = 1
