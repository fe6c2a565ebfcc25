"""Models that keep state, and TensorFlow's answers to two streams of calls through each."""

import numpy as np

from support.recordings import storable
from support.tensorflow_files import recording

STREAMS = (
    "lstm gru tf_keras_lstm tf_keras_gru ring_buffer growing_cache text_and_table local_variable".split()
)


def recorded(name, folder):
    """Return the SavedModel, and its inputs and answers by stream and call."""
    case = recording("streams/stateful", name)
    return case.unpack(folder) / "saved", case.entries("x")[""], case.entries("y")[""]


def assert_is_answer(actual, expected):
    if expected.dtype.kind == "U":
        assert storable(actual) == expected
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)
