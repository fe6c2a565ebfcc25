"""TensorFlow computes its shapes in the graph. What is known of them must survive that arithmetic."""

from pathlib import Path

import onnx
import pytest

import graphferry
from support.recordings import Recording

# From an input of [batch, steps, 6].
HEADS = Recording(Path(__file__).parent / "recorded" / "shape.npz", "heads-1")


def _export(output, folder):
    arguments = HEADS.arguments(folder) | {"outputs": [output]}
    return onnx.load(graphferry.export(**arguments, out_dir=folder / "out").path).graph


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("y0", ["x0.0", 2, "x0.1", 3]),  # reshaped and transposed
        ("y2", ["x0.0", None, 7]),  # padded by a computed amount
        ("y3", ["x0.0", 1, 2]),  # sliced from a computed start
        ("y4", [6, "x0.1", "x0.0"]),  # reshaped to its reversed shape
    ],
)
def test_known_sizes_stay_known(output, expected, tmp_path):
    dims = _export(output, tmp_path).output[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value or None for dim in dims] == expected


def test_a_reshape_that_keeps_the_unknown_sizes_needs_no_arithmetic(tmp_path):
    assert [node.op_type for node in _export("y0", tmp_path).node] == ["Reshape", "Transpose"]
