"""Recurrent layers. A case whose name starts with `loop` must stay a loop, and the others must not."""

import keras
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn import legacy_cells

v1 = tf.compat.v1
KINDS = "LSTM", "GRU", "SimpleRNN"
UNITS = 3


def _values(d, layers):
    """An initializer, so that no bias is zero."""
    library = keras if layers is keras.layers else tf_keras
    return library.initializers.RandomUniform(-0.6, 0.6, seed=d.int(1, 10**6))


def _options(d, layers, kind):
    options = {
        name: _values(d, layers)
        for name in ("kernel_initializer", "recurrent_initializer", "bias_initializer")
    }
    options["use_bias"] = d.pick(True, True, False)
    options["activation"] = d.pick(
        *["tanh"] * 4, "relu", "sigmoid", "softsign", "elu", "leaky_relu", "linear"
    )
    if kind != "SimpleRNN":
        options["recurrent_activation"] = d.pick("sigmoid", "sigmoid", "hard_sigmoid")
        options["implementation"] = d.pick(1, 2)
    if kind == "GRU":
        options["reset_after"] = d.flag()
    return options


def _series(d):
    batch, steps = d.size(3, 4), d.size(1, 6)
    return d.floats(batch, steps, 2, low=-2, high=2), batch, steps


def _mask(d, batch, steps):
    """It has holes, a row that is all masked, and one that is not masked at all."""

    def draw(shape):
        mask = d.random.random(shape) < 0.6
        mask[:2] = [[False], [True]]
        return mask

    return d.tensor(draw, batch, steps, dtype="bool")


def _layer(d, layers, *, is_masked):
    d.form = "saved_model"
    kind = KINDS[d.number % 3]
    x, batch, steps = _series(d)
    layer = getattr(layers, kind)(
        UNITS,
        return_sequences=d.pick(True, True, False),
        return_state=d.flag(),
        go_backwards=d.flag(),
        zero_output_for_mask=d.flag(),
        **_options(d, layers, kind),
    )
    states = (
        [d.floats(batch, UNITS, low=-1, high=1) for _ in range(1 + (kind == "LSTM"))] if d.flag() else None
    )
    return layer(x, initial_state=states, mask=_mask(d, batch, steps) if is_masked else None)


def keras_layer(d):
    return _layer(d, keras.layers, is_masked=False)


def keras_masked(d):
    return _layer(d, keras.layers, is_masked=True)


def tf_keras_layer(d):
    return _layer(d, tf_keras.layers, is_masked=d.flag())


def with_first_states(d):
    """Every size is open, so that the tests can also give it no rows and no steps."""
    d.form = "saved_model"
    kind, layers = KINDS[d.number // 2 % 3], keras.layers
    d.skip_if(d.number % 2 == 0)
    x = d.floats(d.size(), d.size(), 2)
    states = [tf.ones([tf.shape(x)[0], UNITS])] * (1 + (kind == "LSTM"))
    plain, masked = (
        getattr(layers, kind)(UNITS, return_sequences=True, return_state=True, **_options(d, layers, kind))
        for _ in range(2)
    )
    return plain(x), masked(x, initial_state=states, mask=x[..., 0] > 0)


def stacked_in_both_directions(d):
    d.form = "saved_model"
    layers = d.pick(keras, tf_keras).layers
    x, batch, steps = _series(d)
    mask = _mask(d, batch, steps) if d.number % 3 == 1 else None
    for return_sequences in (True, d.flag()):
        kind = d.pick(*KINDS)
        options = _options(d, layers, kind) | {"return_sequences": return_sequences}
        ahead = getattr(layers, kind)(UNITS, **options)
        options["recurrent_initializer"] = _values(d, layers)
        back = getattr(layers, kind)(UNITS, go_backwards=True, **options)
        merge_mode = d.pick("concat", "concat", "sum")
        x = layers.Bidirectional(ahead, backward_layer=back, merge_mode=merge_mode)(x, mask=mask)
    return x


def stacked_cells(d):
    d.form = "saved_model"
    layers = d.pick(keras, tf_keras).layers
    x, batch, steps = _series(d)
    cells = [
        getattr(layers, f"{kind}Cell")(UNITS, **_options(d, layers, kind))
        for kind in (d.pick(*KINDS), "LSTM")
    ]
    layer = layers.RNN(cells, return_sequences=d.flag(), return_state=True)
    return layer(x, mask=_mask(d, batch, steps) if d.number % 2 else None)


def _dynamic_rnn(d, cell):
    v1.disable_control_flow_v2()
    d.form = "checkpoint"
    x, batch, _ = _series(d)
    lengths = tf.minimum(d.ints(batch, low=0, high=5, dtype="int32"), tf.shape(x)[1]) if d.flag() else None
    with v1.variable_scope("layer", initializer=v1.random_uniform_initializer(-0.6, 0.6)):
        return v1.nn.dynamic_rnn(cell, x, lengths, dtype="float32")


def dynamic_rnn(d):
    return _dynamic_rnn(
        d,
        d.each(
            lambda: legacy_cells.LSTMCell(UNITS, use_peepholes=True, forget_bias=0.5),
            lambda: legacy_cells.GRUCell(UNITS),
            lambda: legacy_cells.MultiRNNCell(
                [legacy_cells.BasicLSTMCell(UNITS), legacy_cells.BasicRNNCell(2)]
            ),
        )(),
    )


def _scanned(d, cell):
    """Run `cell(sums, h, c)` over a series, where `sums(h)` gives a new layer of the input and of h."""
    x = d.floats(d.size(2, 5), 2, 2, low=-2, high=2)

    def step(states, row):
        def sums(h):
            return row @ d.weight(2, UNITS) + h @ d.weight(UNITS, UNITS) + d.weight(UNITS)

        return cell(sums, *states)

    return tf.scan(step, x, (d.floats(2, UNITS), d.floats(2, UNITS)))[0]


def written_by_hand(d):
    def lstm(sums, h, c):
        c = tf.tanh(sums(h)) * tf.sigmoid(sums(h)) + c * tf.sigmoid(1 - 2 * sums(h))
        return tf.tanh(c) * tf.sigmoid(sums(h)), c

    def gru(sums, h, c):
        return h + tf.sigmoid(sums(h)) * (tf.tanh(sums(h * tf.sigmoid(sums(h)))) - h), c

    return _scanned(d, d.each(lstm, gru))


def loop_that_looks_alike(d):
    def lstm(sums, h, c, *, shown=tf.tanh, share=1.0, reads_c=False, forget=tf.sigmoid, shows_old=False):
        new = forget(sums(c if reads_c else h)) * c + share * tf.sigmoid(sums(h)) * tf.tanh(sums(h))
        return tf.sigmoid(sums(h)) * shown(c if shows_old else new), new

    def two_update_gates(sums, h, c):
        return tf.sigmoid(sums(h)) * h + (1 - tf.sigmoid(sums(h))) * tf.tanh(sums(h * tf.sigmoid(sums(h)))), c

    cells = [
        lambda *given: lstm(*given, share=0.999),
        lambda *given: lstm(*given, reads_c=True),
        lambda *given: lstm(*given, forget=tf.nn.softsign),
        lambda *given: lstm(*given, shows_old=True),
        lambda *given: lstm(*given, shown=lambda c: tf.tanh(tf.clip_by_value(c, -50, 50))),
        two_update_gates,
        lambda sums, h, c: (tf.nn.softplus(40 * sums(h)), c),
        lambda sums, h, c: (tf.tanh(sums(h)[:, ::-1]), c),
        lambda sums, h, c: (tf.tanh(sums(h[::-1])), c),
    ]
    return _scanned(d, cells[d.number % len(cells)])


def loop_that_decodes(d):
    """It stops early, and each of its lists is written in another way."""
    if d.number // 2 % 2:
        v1.disable_control_flow_v2()
    first, most = d.floats(d.size(), 2, low=0.5, high=2), d.ints(low=d.number % 2, high=6, dtype="int32")
    shape = [None, 2] if d.number % 2 else first.shape
    padded = tf.TensorArray("float32", 7, element_shape=shape)
    grown = tf.TensorArray("float32", 0, dynamic_size=True).write(0, -first)
    backwards = tf.TensorArray("float32", 7, element_shape=shape)

    def step(i, x, padded, grown, backwards):
        written = padded.write(i, x), grown.write(i + 1, 2 * x), backwards.write(6 - i, 3 * x)
        return i + 1, x * 1.5, *written

    count, _, *lists = tf.while_loop(
        lambda i, x, *_: (i < most) & (x[0, 0] < 4), step, (0, first, padded, grown, backwards)
    )
    return count, [items.stack() for items in lists]


def loop_over_no_rows(d):
    x = d.floats(d.size(0, 0), 3)
    count, _ = tf.while_loop(lambda i, a: i < tf.shape(x)[0] - 1, lambda i, a: (i + 1, a), (0, x))
    return tf.map_fn(lambda row: tf.ensure_shape(tf.boolean_mask(row, row < 9), [3]), x), count


def loop_that_appends(d):
    """Older releases make room for an item in a branch."""
    raw, of = tf.raw_ops, {"element_dtype": "float32", "element_shape": [2]}
    x = d.floats(d.size(), 2)

    def step(i, pushed, grown):
        is_short = i >= raw.TensorListLength(input_handle=grown)
        grown = tf.cond(is_short, lambda: raw.TensorListResize(input_handle=grown, size=i + 1), lambda: grown)
        grown = raw.TensorListSetItem(input_handle=grown, index=i, item=-x[i])
        return i + 1, raw.TensorListPushBack(input_handle=pushed, tensor=x[i]), grown

    lists = raw.EmptyTensorList(max_num_elements=-1, **of), raw.TensorListReserve(num_elements=2, **of)
    _, *lists = tf.while_loop(lambda i, *_: i < tf.shape(x)[0], step, (0, *lists))
    return [raw.TensorListStack(input_handle=items, **of) for items in lists]


def loop_that_keeps_items_of_many_shapes(d):
    x = d.floats(4, d.size())
    items = tf.TensorArray("float32", 3, infer_shape=False)
    _, items = tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x[: i + 1])), (0, items))
    return items.concat()


keras_layer.draws = stacked_in_both_directions.draws = tf_keras_layer.draws = dynamic_rnn.draws = 3
keras_masked.draws = with_first_states.draws = 6
loop_that_looks_alike.draws = 9
loop_that_decodes.draws = 4
loop_that_keeps_items_of_many_shapes.draws = 1
