import numpy as np
import tensorflow as tf
from tensorflow import keras

from support.draws import keras_3_only

layers = keras.layers


def _sequence(d, rows, steps, width):
    """It may have a mask, and then rows in which all is masked."""

    def values(sizes):
        kept = d.random.random(sizes[:2]) < d.random.choice([0, 0.6, 1], (sizes[0], 1))
        return np.round(d.random.uniform(-1, 1, sizes) * 64) / 64 * kept[..., None]

    x = d.tensor(values, rows, steps, width, dtype="float32")
    return layers.Masking()(x) if d.pick(True, True, False) else x


def _arguments(d):
    causal = {"use_causal_mask": d.flag()} if d.release >= (2, 10) else {}
    return {"return_attention_scores": d.flag(), **causal}


def _newer(d):
    return {"use_gate": d.flag(), "sliding_window": d.pick(None, 2)} if d.release >= (3, 15) else {}


def plain(d):
    # Before 3.12, Keras 3 takes a mask's rows for queries unless there is only one.
    rows, queries, keys = 1 if (3, 0) <= d.release < (3, 12) else d.size(2, 3), d.size(), d.size()
    query, value, key = _sequence(d, rows, queries, 3), _sequence(d, rows, keys, 3), d.floats(rows, keys, 3)
    mode = {"score_mode": "concat"} if d.release >= (2, 9) else {}
    kinds = [
        layers.Attention(d.flag()),
        layers.Attention(d.flag(), **mode),
        layers.AdditiveAttention(d.flag()),
    ]
    given = [{}, {}, {"mask": [d.bools(rows, queries), d.bools(rows, keys)]}]
    outputs = [
        layer([query, value, key][: d.int(2, 3)], **_arguments(d), **mask)
        for layer, mask in zip(kinds, [given[i] for i in d.random.permutation(3)], strict=True)
    ]
    return tf.nest.flatten(outputs)


def _attended(d, layer):
    rows, queries, keys = d.size(2, 3), d.size(), d.size()
    inputs = [_sequence(d, rows, steps, 3) for steps in (queries, keys, keys)[: d.int(2, 3)]]
    mask = {"attention_mask": d.bools(rows, queries, keys)} if d.flag() else {}
    if d.flag():
        return layer(**dict(zip(["query", "value", "key"], inputs, strict=False)), **mask, **_arguments(d))
    return layer(*inputs, **mask, **_arguments(d))


def multi_head(d):
    settings = {
        "use_bias": d.flag(),
        "value_dim": d.pick(None, 1),
        "output_shape": d.pick(None, (2,), (2, 2)),
    }
    first = layers.MultiHeadAttention(2, 3, **settings, **_newer(d))
    robust = {"softmax_robust_masking": d.flag()} if (2, 22) <= d.release < (3, 0) else {}
    second = layers.MultiHeadAttention(1, 2, dropout=0.5, **robust)
    return tf.nest.flatten([_attended(d, first), _attended(d, second)])


def several_axes(d):
    rows = d.size()
    query, value = d.floats(rows, 2, 3, 2, low=-1, high=1), d.floats(rows, 2, 3, 3, low=-1, high=1)
    mask = d.ints(rows, 2, 3, 2, 3, low=0, high=1, dtype="int32")
    both = layers.MultiHeadAttention(2, 2)(query, value, attention_mask=mask)
    one = layers.MultiHeadAttention(2, 2, attention_axes=d.each((1,), (2,), (2, 1)))
    return [both, one(query, value)]


@keras_3_only
def grouped_query(d):
    settings = {"use_bias": d.flag(), "dropout": d.pick(0, 0.5), **_newer(d)}
    return tf.nest.flatten(_attended(d, layers.GroupQueryAttention(2, 4, d.each(2, 1, 4), **settings)))
