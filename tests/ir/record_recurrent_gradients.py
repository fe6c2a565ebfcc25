"""Record TensorFlow's gradients of recurrent layers, with inputs and results laid out as ONNX has them."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import keras
import numpy as np
import tensorflow as tf

from support import case_sources

STEPS, BATCH, WIDTH, UNITS = 5, 3, 3, 2
LENGTHS = np.array([3, 5, 1], "int32")


def in_order(gates, order):
    parts = tf.split(gates, len(order), axis=-1)
    return tf.concat([parts[i] for i in order], axis=-1)


def both_ways(layer_type, order, x, w, r, b, *first, **options):
    mask = tf.sequence_mask(LENGTHS, STEPS)
    results = []
    for way in (0, 1):
        layer = layer_type(UNITS, return_sequences=True, return_state=True, go_backwards=bool(way), **options)
        layer.build((BATCH, STEPS, WIDTH))
        biases = tf.reshape(b[way], [2, -1])
        bias = biases if options.get("reset_after") else biases[0] + biases[1]
        weights = [in_order(gates, order) for gates in (tf.transpose(w[way]), tf.transpose(r[way]), bias)]
        (y, *last), _ = layer.stateless_call(
            weights,
            [variable.value for variable in layer.non_trainable_variables],
            tf.transpose(x, [1, 0, 2]),
            initial_state=[state[way] for state in first],
            mask=mask,
        )
        y = tf.where(mask[..., None], y[:, ::-1] if way else y, 0)
        results.append([tf.transpose(y, [1, 0, 2]), *last])
    y, *last = zip(*results, strict=True)
    return [tf.stack(y, 1), *map(tf.stack, last)]


def peepholes(x, w, r, b, h, c, p):
    order = [0, 3, 2, 1]
    peep_i, peep_o, peep_f = tf.split(p[0], 3)
    found = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(STEPS, tf.int64),
        x=x,
        cs_prev=c[0],
        h_prev=h[0],
        w=in_order(tf.transpose(tf.concat([w[0], r[0]], 1)), order),
        wci=peep_i,
        wcf=peep_f,
        wco=peep_o,
        b=in_order(tf.add(*tf.split(b[0], 2)), order),
        forget_bias=0.0,
        cell_clip=-1.0,
        use_peephole=True,
    )
    return [found.h[:, None], found.h[-1:], found.cs[-1:]]


CASES = {  # the numbers of directions, gates and inputs, and the function
    "lstm": (2, 4, 6, lambda *given: both_ways(keras.layers.LSTM, [0, 2, 3, 1], *given)),
    "peepholes": (1, 4, 7, peepholes),
    "gru": (2, 3, 5, lambda *given: both_ways(keras.layers.GRU, [0, 1, 2], *given, reset_after=False)),
    "reset_after": (2, 3, 5, lambda *given: both_ways(keras.layers.GRU, [0, 1, 2], *given, reset_after=True)),
    "rnn": (2, 1, 5, lambda *given: both_ways(keras.layers.SimpleRNN, [0], *given)),
}

if __name__ == "__main__":
    random, entries = np.random.default_rng(0), {}
    for name, (ways, gates, count, function) in CASES.items():
        rows, state = gates * UNITS, (ways, BATCH, UNITS)
        shapes = [(STEPS, BATCH, WIDTH), (ways, rows, WIDTH), (ways, rows, UNITS), (ways, 2 * rows)]
        shapes += [state, state, (ways, 3 * UNITS)]
        inputs = [tf.constant(random.normal(0, 0.6, shape), "float32") for shape in shapes[:count]]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = function(*inputs)
        arriving = [tf.constant(random.normal(size=y.shape), "float32") for y in outputs]
        gradients = tape.gradient(outputs, inputs, arriving)
        groups = {"input": inputs, "output": outputs, "arriving": arriving, "gradient": gradients}
        for group, tensors in groups.items():
            entries |= {f"{name}/{group}{i}": tf.convert_to_tensor(x).numpy() for i, x in enumerate(tensors)}
    entries |= case_sources.entry(
        {"all": case_sources.Source(Path(__file__), Path(__file__).parent).whole_hash()}
    )
    np.savez_compressed(
        Path(__file__).parent / "recorded" / "recurrent_gradients.npz", lengths=LENGTHS, **entries
    )
