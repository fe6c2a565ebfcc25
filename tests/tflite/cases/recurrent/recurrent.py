"""Each case records a second call too, which starts from the state that the first has left."""

import numpy as np
import tensorflow as tf

_BATCH, _INPUTS, _UNITS = 2, 3, 4


def _lstm_weights(d, *, cifg=False, peephole=False, width=None, diagonal=False, inputs=_INPUTS, high=1):
    def gates(*shape, count=4):
        return [None if cifg else d.weight(*shape), *(d.weight(*shape) for _ in range(count - 1))]

    biases = [None if bias is None else bias + high - 1 for bias in gates(_UNITS)]
    return [
        *gates(_UNITS, inputs),
        *(gates(_UNITS) if diagonal else gates(_UNITS, width or _UNITS)),
        *(gates(_UNITS, count=3) if peephole else [None] * 3),
        *biases,
        *([d.weight(width, _UNITS), d.weight(width)] if width else [None] * 2),
    ]


def _lstm_state(d, width=None):
    return [d.file.state(_BATCH, width or _UNITS), d.file.state(_BATCH, _UNITS)]


def _sequence(d, time_major, steps=5, inputs=_INPUTS):
    d.has_state = True
    return d.floats(*((steps, _BATCH) if time_major else (_BATCH, steps)), inputs, low=-2, high=2)


def sequence_lstm(d):
    time_major = d.each(True, False)
    x = _sequence(d, time_major, d.size(4, 6))

    def layer(weights, gains=(), width=None, activation="TANH", **fields):
        return d.builtin(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            *(x, *weights, *_lstm_state(d, width), *gains),
            options="UnidirectionalSequenceLSTMOptions",
            fused_activation_function=activation,
            time_major=time_major,
            **fields,
        )

    gains = [d.weight(_UNITS) for _ in range(4)]
    return [
        layer(_lstm_weights(d, peephole=True), activation=d.each("TANH", "RELU")),
        layer(_lstm_weights(d, cifg=True, peephole=True, width=2), width=2, cell_clip=0.7, proj_clip=0.4),
        layer(_lstm_weights(d, peephole=True), gains, activation=d.each("RELU6", "TANH")),
        layer(_lstm_weights(d, diagonal=True), diagonal_recurrent_tensors=True),
    ]


def cell_that_reaches_its_clip(d):
    """The converter gives each Keras LSTM a clip of 10. Large biases fill the cell, and inputs drain it."""
    d.has_state = True
    x = d.fed(np.repeat([0] * 14 + [-6] * 12, _BATCH).reshape(-1, _BATCH, 1), "float32")
    weights = _lstm_weights(d, inputs=1, high=7)
    weights[:4] = [np.full((_UNITS, 1), value, "float32") for value in (0, 0, 2, 0)]
    fields = {"fused_activation_function": "TANH", "cell_clip": 10.0, "time_major": True}
    operands = x, *weights, *_lstm_state(d)
    return d.builtin(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options="UnidirectionalSequenceLSTMOptions", **fields
    )


def bidirectional_lstm(d):
    """With the batch first and merged outputs, the kernel reads past its state for all rows but the first."""
    time_major, results = d.each(True, False), []
    x, auxiliary = _sequence(d, time_major), _sequence(d, time_major)
    for extra, merge, clip in (
        ([None] * 9, time_major, 0.0),
        ([auxiliary, *[None] * 8], False, 0.0),
        ([auxiliary, *(d.weight(_UNITS, _INPUTS) for _ in range(8))], time_major, 0.6),
    ):
        results += d.builtin(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            *(x, *_lstm_weights(d), *_lstm_weights(d), *_lstm_state(d), *_lstm_state(d), *extra),
            out=["float32"] * (1 if merge else 2),
            options="BidirectionalSequenceLSTMOptions",
            fused_activation_function="TANH",
            time_major=time_major,
            merge_outputs=merge,
            cell_clip=clip,
        )
    return results


def _rnn_operands(d):
    return [
        d.weight(_UNITS, _INPUTS),
        d.weight(_UNITS, _UNITS),
        d.weight(_UNITS),
        d.file.state(_BATCH, _UNITS),
    ]


def sequence_rnn(d):
    time_major = d.each(True, False)
    x, auxiliary = _sequence(d, time_major), _sequence(d, time_major)
    fields = {"time_major": time_major, "fused_activation_function": d.each("TANH", "RELU_N1_TO_1")}
    results = [
        d.builtin("UNIDIRECTIONAL_SEQUENCE_RNN", x, *_rnn_operands(d), options="SequenceRNNOptions", **fields)
    ]
    weighted = [auxiliary, d.weight(_UNITS, _INPUTS), d.weight(_UNITS, _INPUTS)]
    for extra, merge in (
        ([None] * 3, True),
        ([auxiliary if time_major else None, None, None], False),
        (weighted, True),
    ):
        results += d.builtin(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            *(x, *_rnn_operands(d), *_rnn_operands(d), *extra),
            out=["float32"] * (1 if merge else 2),
            options="BidirectionalSequenceRNNOptions",
            merge_outputs=merge,
            **fields,
        )
    return results


def single_steps(d):
    """The two LSTM operators share their state, so the second goes on from the first within a call."""
    d.has_state, x, state = True, d.floats(_BATCH, _INPUTS), _lstm_state(d)
    activation = {"fused_activation_function": d.each("RELU", "TANH")}
    svdf = d.weight(6, _INPUTS), d.weight(6, 4), d.each(d.weight(3), None), d.file.state(_BATCH, 24)
    h, c = _lstm_state(d)
    basic = x, h, d.weight(4 * _UNITS, _INPUTS + _UNITS), d.weight(4 * _UNITS), c
    fields = {"options": "LSTMOptions", "kernel_type": "BASIC", "fused_activation_function": "TANH"}
    return [
        d.builtin("RNN", x, *_rnn_operands(d), options="RNNOptions", **activation),
        d.builtin("SVDF", x, *svdf, options="SVDFOptions", rank=2, **activation),
        *(d.builtin("LSTM", x, *_lstm_weights(d), *state, options="LSTMOptions", **activation) for _ in "ab"),
        *d.builtin("LSTM", *basic, out=["float32"] * 4, **fields),
    ]


def integer_svdf(d):
    def levels(dtype, scale, *shape, top=127):
        return d.file.quantize(d.file.tensor(d.random.integers(-top, top, shape, dtype)), scale)

    d.has_state, d.tolerance = True, 0.021
    x = d.builtin(
        "QUANTIZE", d.floats(_BATCH, _INPUTS), out=d.file.quantize(d.file.declare("int8"), 1 / 30, 5)
    )
    weights = (
        levels("int8", 0.01, 6, _INPUTS),
        levels("int16", 1e-4, 6, 4, top=4000),
        levels("int32", 1e-7, 3, top=10**6),
    )
    state, y = (
        d.file.quantize(d.file.state(_BATCH, 24, dtype="int16"), 1e-3),
        d.file.quantize(d.file.declare("int8"), 0.02, 3),
    )
    d.builtin(
        "SVDF", x, *weights, state, out=y, options="SVDFOptions", rank=2, fused_activation_function="RELU"
    )
    return d.builtin("DEQUANTIZE", y, out="float32")


def _keras_lstm(d, steps):
    import tf_keras

    tf_keras.utils.set_random_seed(d.int(0, 99))
    layers = [tf_keras.Input((steps, _INPUTS), _BATCH), tf_keras.layers.LSTM(8, return_sequences=True)]
    model = tf_keras.Sequential(layers)
    return d.saved(model, serving_default=lambda x0: {"y": model(x0)})


def converted_lstm(d):
    _sequence(d, False, 12)
    return lambda: _keras_lstm(d, 12)


def integer_lstm(d):
    def if_the_kernel_can(content):
        """It has no tanh for a cell whose range is under 1, and then reads memory that it never set."""
        tensors = tf.lite.Interpreter(model_content=content).get_tensor_details()
        d.skip_if(any(x["dtype"] == np.int16 and x["quantization"][0] < 2**-15 for x in tensors))
        return content

    _sequence(d, False, 12)
    d.edit = if_the_kernel_can
    d.tolerance = 0.016  # two steps
    d.converter = {
        "optimizations": [tf.lite.Optimize.DEFAULT],
        "representative_dataset": lambda: [d.runs[0]],
        "target_spec.supported_ops": [tf.lite.OpsSet.TFLITE_BUILTINS_INT8],
    }
    return lambda: _keras_lstm(d, 12)


cell_that_reaches_its_clip.draws = integer_svdf.draws = converted_lstm.draws = integer_lstm.draws = 1
