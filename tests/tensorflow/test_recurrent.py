"""Recurrent layers and other loops, against the answers of the real TensorFlow."""

import os
from pathlib import Path

import numpy as np
import onnx_ir
import pytest

import graphferry
from support.exports import check_export
from support.recordings import all_recordings
from support.tensorflow_files import RECORDED, recording

FOLDER = Path(os.environ.get("TENSORFLOW_RECORDINGS", RECORDED))
CASES = [case for case in all_recordings(FOLDER) if case.file.stem == "recurrent"]
NATIVE = {"LSTM", "GRU", "RNN"}


def exported(case, folder, **options):
    return graphferry.export(**case.arguments(folder), out_dir=folder / "out", **options).path


def operators(graph):
    return {node.op_type for node in graph.all_nodes()}


@pytest.mark.parametrize("case", [*CASES, recording("saved_models", "lstm_that_could_use_cudnn")], ids=str)
def test_layers_are_native_and_other_loops_carry_no_list(case, tmp_path):
    check_export(case, tmp_path)
    graph = onnx_ir.load(tmp_path / "out" / "model.onnx").graph
    stays = case.name.startswith("loop")
    assert ("Loop" in operators(graph)) == stays
    assert NATIVE.isdisjoint(operators(graph)) == stays
    bodies = [node.attributes["body"].value for node in graph.all_nodes() if node.op_type == "Loop"]
    is_quadratic = any("SequenceInsert" in operators(body) for body in bodies)
    assert is_quadratic == case.name.startswith("loop_that_keeps")


@pytest.mark.parametrize("number", [1, 3, 5], ids=["LSTM", "GRU", "RNN"])
def test_empty_inputs_leave_the_first_states(number, tmp_path):
    session = graphferry.Session(exported(recording("recurrent", f"with_first_states-{number}"), tmp_path))
    session.run({"x0": np.ones((2, 1, 2), "float32")})  # so that memory which is used again is not zeros
    for rows, steps in [(2, 0), (0, 2), (0, 0)]:
        results = session.run({"x0": np.ones((rows, steps, 2), "float32")})
        half = len(results) // 2
        for first, (sequence, *states) in enumerate([results[:half], results[half:]]):
            assert sequence.shape == (rows, steps, 3)
            for state in states:
                np.testing.assert_array_equal(state, np.full((rows, 3), first, "float32"), strict=True)


def test_a_masked_layer_can_be_written_in_the_oldest_opset(tmp_path):
    case = recording("recurrent", "with_first_states-1")
    case.check(graphferry.Session(exported(case, tmp_path, opset=13)).run)
