"""`graphferry verify`. Set PADDLE_2_PYTHON, PADDLE_3_PYTHON or TENSORFLOW_PYTHON to try that framework."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from graphferry.cli import main
from graphferry.exporter.formats.table import find_dialect
from graphferry.server import samples
from support import recordings, tensorflow_files
from support.keras_files import write_keras
from support.serving import serve
from support.tensorflow_files import node, placeholder, write_graph
from support.tflite_files import put_together

# Takes the place of a Python with TensorFlow, for the one graph below. It accepts only a width of 48 or 3.
STAND_IN = """#!{python}
import os, sys
sys.path.insert(0, os.path.dirname(sys.argv.pop(1)))
import exchange, numpy as np

def run(feeds):
    x = feeds["x:0"]
    if x.shape[2] not in (48, 3):
        raise ValueError("wrong width")
    values = {{"a:0": np.exp(x), "b:0": np.sin(np.exp(x)), "y:0": -np.sin(np.exp(x))}}
    return {{name: values[name] for name in job["fetch"]}}

job = exchange.job()
exchange.work(job, "NumPy", run)
"""


def verify(*arguments):
    return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def chain(tmp_path):
    """The arguments that verify a graph of three operators."""
    steps = [
        node(*step, T="type: DT_FLOAT") for step in (("a", "Exp", "x"), ("b", "Sin", "a"), ("y", "Neg", "b"))
    ]
    python = tmp_path / "python"
    python.write_text(STAND_IN.format(python=sys.executable))
    python.chmod(0o700)
    return write_graph(tmp_path, placeholder("x", -1, 2, -1, 1), *steps), "--python", python


def plant_fault(monkeypatch, dialect, op_type, factor=1.25):
    rule = find_dialect(dialect).rules[op_type]

    def faulty(*arguments, **keywords):
        return rule.function(*arguments, **keywords) * factor

    faulty.__wrapped__ = rule.function
    monkeypatch.setitem(find_dialect(dialect).rules, op_type, replace(rule, function=faulty))


def test_it_finds_sizes_that_the_framework_accepts_and_stores_samples_that_the_server_replays(
    chain, tmp_path
):
    result = verify(*chain, "-o", tmp_path / "out", "--rename", "y=scores", "--nchw", "x")
    assert result.exit_code == 0 and "agrees with NumPy" in result.output
    stored = samples.read(tmp_path / "out" / "samples.npz")
    assert [run.inputs["x:0"].shape for run in stored.runs] == [(1, 1, 2, 48), (3, 1, 2, 3)]
    assert [run.outputs["scores"].shape for run in stored.runs] == [(1, 2, 48, 1), (3, 2, 3, 1)]
    with serve(tmp_path / "out"):  # which waits until the model is ready
        pass


def test_a_fault_in_a_rule_is_named_and_nothing_is_written(chain, tmp_path, monkeypatch):
    plant_fault(monkeypatch, "tf", "Sin")
    result = verify(*chain, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "The first operator that differs is tf.Sin (b:0)" in result.output
    assert not (tmp_path / "out").exists()
    assert verify(*chain, "--rtol", "0.3").exit_code == 0


# Takes the place of TFLite's interpreter, which rounds ties away from zero, for the graph below.
QUANTIZED_STAND_IN = """#!{python}
import os, sys
sys.path.insert(0, os.path.dirname(sys.argv.pop(1)))
import exchange, numpy as np

def run(feeds):
    x = feeds["x"].astype("float32")
    coarse = np.trunc(2 * x / 4 + np.copysign(0.5, x)) * 4
    real, tensors = [x, coarse, coarse - x], job["tensors"]
    known = {{name: tensors[name] for name in job["fetch"] if name in tensors}}
    return {{name: real[i] if is_real else real[i].astype("int8") for name, (i, is_real) in known.items()}}

job = exchange.job()
exchange.work(job, "NumPy", run)
"""


@pytest.fixture
def quantized(tmp_path):
    """The arguments that verify (x + x) - x, whose sum has a step of 4."""
    tensors = [
        {"name": name, "type": "INT8", "shape": [4], "quantization": {"scale": [step], "zero_point": [0]}}
        for name, step in (("x", 1), ("sum", 4), ("y", 1))
    ]
    operators = [{"inputs": [0, 0], "outputs": [1]}, {"opcode_index": 1, "inputs": [1, 0], "outputs": [2]}]
    graph = {"tensors": tensors, "inputs": [0], "outputs": [2], "operators": operators}
    codes = [{"builtin_code": "ADD"}, {"builtin_code": "SUB"}]
    model = {"version": 3, "operator_codes": codes, "subgraphs": [graph], "buffers": [{}]}
    (file := tmp_path / "m.tflite").write_bytes(put_together(model))
    (python := tmp_path / "python").write_text(QUANTIZED_STAND_IN.format(python=sys.executable))
    python.chmod(0o700)
    np.savez(tmp_path / "data.npz", x=np.array([1, 5, 40, -9], "int8"))
    return file, "--python", python, "--data", tmp_path / "data.npz"


def test_a_quantized_models_rounding_is_explained_with_a_tolerance_that_accepts_it(quantized, tmp_path):
    output = verify(*quantized).output
    assert all(words in output for words in ("No operator is at fault", "is quantized", "--atol 4\n"))
    assert verify(*quantized, "--atol", "3.9").exit_code == 1
    assert verify(*quantized, "--atol", "4", "-o", tmp_path / "out").exit_code == 0
    with serve(tmp_path / "out"):  # which replays the samples
        pass


@pytest.mark.parametrize("op_type", ["ADD", "SUB"])
def test_a_fault_is_told_from_a_quantized_models_rounding(quantized, op_type, monkeypatch):
    plant_fault(monkeypatch, "tflite", op_type)
    assert f"The first operator that differs is tflite.{op_type} " in verify(*quantized).output


def test_keras_is_asked_for_in_the_release_that_saved_a_file_that_it_cannot_load(tmp_path):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 'Could not deserialize' >&2; exit 1")
    python.chmod(0o700)
    output = verify(write_keras(tmp_path / "m.keras"), "--python", python).output
    assert "Could not deserialize\nKeras 3.5.0 saved it" in output


def test_an_operator_that_magnifies_a_tolerable_error_is_not_blamed(chain, monkeypatch):
    plant_fault(monkeypatch, "tf", "Exp", 1.0001)
    np.savez(data := chain[0].with_name("large.npz"), **{"x:0": np.full((1, 2, 3, 1), 7.0)})
    output = verify(*chain, "--data", data).output
    assert "does not agree" in output and "No operator is at fault" in output


def test_a_difference_that_no_rule_makes_is_put_down_to_what_follows(chain, monkeypatch):
    def spoil(model):
        next(node for node in model.graph if node.op_type == "Sin").op_type = "Sigmoid"

    monkeypatch.setattr("graphferry.exporter.stages.speed_up", spoil)
    assert "No operator is at fault, among the 3 results that NumPy shows" in verify(*chain).output


@pytest.mark.parametrize(
    ("arrays", "status", "message"),
    [
        ({"x:0": np.ones((5, 2, 3, 1))}, 0, "[5, 2, 3, 1]"),
        ({"x:0": np.ones((5, 2, 4, 1))}, 1, "NumPy cannot run the model: wrong width"),
        ({"x:1": np.ones((5, 2, 3, 1))}, 1, "Did you mean 'x:0'"),
        ({"x:0": np.array([{}])}, 1, "as an .npz file of plain arrays"),
    ],
)
def test_the_users_own_inputs(chain, tmp_path, arrays, status, message):
    np.savez(tmp_path / "data.npz", **arrays)
    result = verify(*chain, "--data", tmp_path / "data.npz")
    assert result.exit_code == status and message in result.output


def test_a_python_without_the_framework(chain, tmp_path):
    assert "cannot import tensorflow: name a Python that can, with --python" in verify(chain[0]).output
    assert f"cannot run {tmp_path / 'nothing'}" in verify(chain[0], "--python", tmp_path / "nothing").output


@pytest.mark.parametrize(
    ("variable", "recording", "dialect", "op_type"),
    [
        ("PADDLE_2_PYTHON", recordings.recording("linear", "legacy", "bmm-1"), "paddle", "bmm"),
        ("PADDLE_3_PYTHON", recordings.recording("linear", "pir", "bmm-1"), "pd_op", "bmm"),
        ("TENSORFLOW_PYTHON", tensorflow_files.recording("saved_models", "sharded"), "tf", "Transpose"),
    ],
    ids=["paddle2", "paddle3", "tensorflow"],
)
def test_with_the_real_framework(variable, recording, dialect, op_type, tmp_path, monkeypatch):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    arguments = recording.arguments(tmp_path)["source"], "--python", os.environ[variable]
    assert verify(*arguments).exit_code == 0
    plant_fault(monkeypatch, dialect, op_type)
    assert f"The first operator that differs is {dialect}.{op_type} " in verify(*arguments).output


def test_tensorflow_runs_a_first_operator_that_a_collection_names(tmp_path):
    if "TENSORFLOW_PYTHON" not in os.environ:
        pytest.skip("TENSORFLOW_PYTHON is not set")
    nodes = placeholder("x", 2) + node("y", "Neg", "x", T="type: DT_FLOAT") + node("start", "NoOp")
    first = 'collection_def { key: "saved_model_main_op" value { node_list { value: "start" } } }'
    graph = f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {nodes} }} {first} }}'
    (tmp_path / "saved_model.pbtxt").write_text(f"saved_model_schema_version: 1\n{graph}")
    result = verify(tmp_path, "--outputs", "y", "--python", os.environ["TENSORFLOW_PYTHON"])
    assert result.exit_code == 0, result.output


def test_a_framework_that_fails_is_quoted_without_its_traceback(chain, tmp_path):
    (tmp_path / "python").write_text(f"#!{sys.executable}\nraise KeyError('no such kernel')")
    assert verify(*chain).output.endswith("cannot load the model:\nKeyError: 'no such kernel'\n")
