"""Patterns of TensorFlow's operators that must come out as less than their parts."""

from pathlib import Path

import onnx

import graphferry
from support.recordings import Recording


def exported_operators(family, name, folder):
    recording = Recording(Path(__file__).parent / "recorded" / f"{family}.npz", name)
    result = graphferry.export(**recording.arguments(folder), out_dir=folder / "out")
    return [node.op_type for node in onnx.load(result.path).graph.node]


def test_dropout_that_keeps_everything_draws_nothing(tmp_path):
    assert "RandomUniformLike" not in exported_operators("random", "dropout_that_keeps_all-1", tmp_path)


def test_gelu_written_with_erfc_is_one_operator(tmp_path):
    operators = exported_operators("activation", "activations-0", tmp_path)
    assert "Gelu" in operators
    assert "Exp" not in operators
