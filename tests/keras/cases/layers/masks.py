"""Random graphs of layers that make, pass on, lose and use masks. Each tensor is [rows, 4 steps, 2]."""

import numpy as np
from tensorflow import keras

layers = keras.layers


def _ids(d, rows):
    return d.ints(rows, 4, low=0, high=2, dtype="int32")


def _source(d, rows):
    if d.flag():
        return layers.Embedding(3, 2, mask_zero=d.pick(True, True, False))(_ids(d, rows))

    def values(sizes):
        return np.round(d.random.uniform(-1, 1, sizes) * 64) / 64 * (d.random.random((*sizes[:2], 1)) < 0.6)

    x = d.tensor(values, rows, 4, 2, dtype="float32")
    return layers.Masking()(x) if d.pick(True, True, False) else x


def _recurrent(d):
    return d.pick(layers.SimpleRNN, layers.GRU)(
        2, return_sequences=True, go_backwards=d.pick(False, False, True)
    )


def _one_to_one(d):
    return d.pick(
        lambda: layers.Dense(2),
        lambda: layers.Dropout(0.5),
        lambda: layers.Activation(d.pick("linear", "tanh")),
        lambda: layers.LayerNormalization(epsilon=0.1),
        lambda: layers.Conv1D(2, 1),
        lambda: layers.Reshape((4, 2)),
        lambda: layers.Masking(),
        lambda: _recurrent(d),
        lambda: layers.Bidirectional(
            _recurrent(d) if d.generation == 2 else layers.GRU(2, return_sequences=True), "sum"
        ),
        lambda: layers.TimeDistributed(layers.Dense(2)),
    )()


def _nested(d, x, y, masks, depth):
    if d.flag():
        first = [keras.Input((4, 2))] if d.flag() else []
        model, given = keras.Sequential([*first, _one_to_one(d), _one_to_one(d)]), x
    else:
        inputs = [keras.Input((4, 2)), keras.Input((4, 2))]
        grown = _grown(d, [*inputs], [], d.int(1, 3), depth + 1)
        model, given = keras.Model(inputs, [grown[-1], layers.Add()(inputs)]), [x, y]
    mask = {"mask": masks[0] if given is x else [masks[0]] * 2} if masks and d.flag() else {}
    results = model(given, **mask)
    return list(results) if isinstance(results, list | tuple) else [results]


def _step(d, x, y, masks, depth):
    kind = d.pick(
        "one", "one", "one", "merge", "join", "heads", "heads", "attend", "state", "sum", "nest", "nest"
    )
    if kind == "merge":
        return [d.pick(layers.Add, layers.Add, layers.Multiply, layers.Maximum)()([x, y])]
    if kind == "join":
        return [layers.Dense(2)(layers.Concatenate()([x, y]))]
    if kind == "heads":
        return [layers.MultiHeadAttention(1, 2, dropout=d.pick(0, 0.5))(x, d.pick(x, y))]
    if kind == "attend" and not (3, 0) <= d.release < (3, 12):
        return [layers.Attention()([x, y])]
    if kind == "state":
        mask = {"mask": masks[0]} if masks and d.flag() else {}
        return [_recurrent(d)(x, initial_state=[layers.SimpleRNN(2)(y)], **mask)]
    if kind == "nest" and depth < 2:
        return _nested(d, x, y, masks, depth)
    return [x + y if kind == "sum" else _one_to_one(d)(x)]


def _grown(d, tensors, masks, count, depth):
    for _ in range(count):
        tensors += _step(d, d.pick(*tensors[-3:]), d.pick(*tensors), masks, depth)
    return tensors


def random_graph(d):
    rows = d.size(2, 3)
    sources, mask = [_source(d, rows), _source(d, rows)], d.bools(rows, 4)
    tensors = _grown(d, [*sources], [mask], 6, 0)
    probe = layers.SimpleRNN(1)  # Its answer shows the mask that a tensor has when it is called.
    probed = [layers.SimpleRNN(1)(x) for x in tensors]
    order = d.random.permutation(len(probed))
    return [*(probed[i] for i in order), probe(sources[0], mask=mask)]


def residual_attention(d):
    """From Keras 3.8, attention takes the mask off its input, so the sum has none."""
    x = layers.Embedding(3, 2, mask_zero=True)(_ids(d, d.size(2, 3)))
    for _ in range(2):
        x = layers.Dense(2)(layers.Add()([x, layers.MultiHeadAttention(1, 2)(layers.Dropout(0.5)(x), x)]))
    return layers.GRU(2)(x)


def wrappers(d):
    rows = d.size(2, 3)
    words = d.ints(rows, 3, 2, low=0, high=1, dtype="int32")
    sentences = layers.TimeDistributed(layers.GRU(2))(layers.Embedding(2, 2, mask_zero=True)(words))
    inside = layers.TimeDistributed(layers.Embedding(2, 2, mask_zero=True))(words)
    x = layers.Embedding(3, 2, mask_zero=True)(_ids(d, rows))
    both = layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x)
    after = layers.GRU(2)(layers.TimeDistributed(layers.Dense(2))(both))
    # Up to 3.15, Keras 3 passes on a mask of each word, which no later layer could use.
    document = layers.GRU(2)(sentences) if not (3, 0) <= d.release < (3, 16) else sentences
    return [document, layers.TimeDistributed(layers.GRU(2))(inside), after]


def casts(d):
    """From Keras 3.0 to 3.13, a layer loses the mask of an input that it casts."""
    x = layers.Embedding(3, 2, mask_zero=True)(_ids(d, d.size(2, 3)))
    return layers.GRU(2, dtype="float64")(layers.Dense(2, dtype="float64")(x))


residual_attention.draws = wrappers.draws = casts.draws = 1
