"""LSTMs and GRUs give onnxruntime's answers with our kernel in their places."""

import numpy as np
import pytest
from onnx import numpy_helper

from graphferry.runtime.tuning import machine
from graphferry.runtime.tuning.forced import plain_and_tuned
from graphferry.runtime.tuning.graph import TUNED
from graphferry.runtime.tuning.matchers.recurrent import recurrent
from support.native_tuned import needs_kernels
from support.onnx_models import floats, parsed

pytestmark = [
    needs_kernels,
    pytest.mark.skipif(machine.block_width() is None, reason="onnxruntime has no blocked layout"),
]

UNITS, DEPTH, ROWS = 11, 5, 4
BOTH = 'direction = "bidirectional"'
AFTER = "linear_before_reset = 1"


def kernel_count(op_type, attributes, more_inputs):
    """Compare the answers, and return how often the tuned model calls our kernel."""
    directions, gates = 1 + (BOTH in attributes), {"LSTM": 4, "GRU": 3}[op_type]
    outputs = ["y", "last_h", "last_c"][: gates - 1]
    settings = ", ".join([f"hidden_size = {UNITS}", *attributes])
    model = parsed(
        f"""net (float[t, n, {DEPTH}] x, int32[n] lengths, float[d, n, u] h, float[d, n, u] c)
        => ({", ".join(f"float[] {name}" for name in outputs)}) {{
            {", ".join(outputs)} = {op_type} <{settings}> (x, w, r{more_inputs})
        }}"""
    )
    columns = gates * UNITS
    shapes = {"w": (columns, DEPTH), "r": (columns, UNITS), "b": (2 * columns,), "p": (3 * UNITS,)}
    for name, shape in shapes.items():
        if name in model.graph.node[0].input:
            model.graph.initializer.append(numpy_helper.from_array(floats(directions, *shape) / 3, name))
    h, c = floats(2, directions, ROWS, UNITS)
    feeds = {"x": floats(6, ROWS, DEPTH), "lengths": np.int32([5, 0, 1, 3]), "h": h, "c": c}
    pair = plain_and_tuned(model.SerializeToString(), [recurrent])
    for expected, actual in zip(pair.plain.run(None, feeds), pair.tuned.run(None, feeds), strict=True):
        np.testing.assert_allclose(actual, expected, 0, 1e-5, strict=True)
    return pair.op_types[TUNED + "Recurrent"]


@pytest.mark.parametrize(
    ("op_type", "attributes", "more_inputs"),
    [
        ("LSTM", [], ""),
        ("LSTM", ['activations = ["Sigmoid", "Tanh", "Tanh"]'], ", b, , , c"),
        ("LSTM", ['direction = "reverse"'], ", b, , h"),
        ("LSTM", [BOTH], ", b, lengths, h, c"),
        ("GRU", [AFTER], ", b"),
        ("GRU", [AFTER, BOTH], ", b, lengths, h"),
    ],
)
def test_each_direction_is_one_kernel(op_type, attributes, more_inputs):
    assert kernel_count(op_type, attributes, more_inputs) == 1 + (BOTH in attributes)


@pytest.mark.parametrize(
    ("op_type", "attributes", "more_inputs"),
    [
        ("LSTM", ['activations = ["Sigmoid", "Relu", "Tanh"]'], ""),
        ("LSTM", ["clip = 0.5"], ""),
        ("LSTM", ["input_forget = 1"], ""),
        ("LSTM", [], ", b, , , , p"),
        ("GRU", [], ", b"),
    ],
)
def test_other_cells_are_left_alone(op_type, attributes, more_inputs):
    assert kernel_count(op_type, attributes, more_inputs) == 0
