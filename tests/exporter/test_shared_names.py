"""An output that has the name of an input."""

import json
import logging
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from click.testing import CliRunner

import graphferry
from graphferry import GraphferryError
from graphferry.cli import main
from graphferry.server import Server, Settings
from support.inspecting import inspect
from support.programs import floats, run
from support.serving import http_call, write_model
from support.tensorflow_files import node, placeholder, write_saved_model

X = floats(2, 1, 2, 3)
# Takes the place of a Python with TensorFlow.
STAND_IN = f"""#!{sys.executable}
import os, sys
sys.path.insert(0, os.path.dirname(sys.argv.pop(1)))
import exchange
exchange.work(exchange.job(), "NumPy", lambda feeds: {{"neg:0": -feeds["in:0"], "abs:0": abs(feeds["in:0"])}})
"""


@pytest.fixture
def model(tmp_path):
    """`x_out` is the name that the output `x` would have had in the file."""
    graph = placeholder("in", -1, 1, 2, 3), node("neg", "Neg", "in"), node("abs", "Abs", "in")
    return write_saved_model(
        tmp_path / "source", *graph, inputs={"x": "in:0"}, outputs={"x": "neg:0", "x_out": "abs:0"}
    )


@pytest.mark.parametrize("options", [{}, {"opset": 13, "precision": "fp16", "portable": True}])
def test_both_keep_the_name_for_our_callers(model, tmp_path, options):
    result = graphferry.export(model, tmp_path / "out", **options)
    assert (list(result.inputs), list(result.outputs)) == (["x"], ["x", "x_out"])
    for source in (tmp_path / "out", graphferry.load(model)):
        np.testing.assert_array_equal(run(source, {"x": X}), [-X, abs(X)])
        np.testing.assert_array_equal(run(source, {"x": X}, ["x"]), [-X])


def test_inspect_shows_that_name(model):
    found = json.loads(inspect(model, "--json").output)
    assert [output["name"] for output in found["outputs"]] == ["x", "x_out"]


def test_a_stock_runtime_sees_another_name_for_the_output(model, tmp_path):
    path = graphferry.export(model, tmp_path / "out", outputs=["x"]).path
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(stock.run(["x_out"], {"x": X}), [-X])
    assert stock.get_modelmeta().custom_metadata_map["graphferry.output_name.x_out"] == "x"


def test_an_output_that_is_the_input_keeps_its_name_in_the_file(tmp_path):
    graph = placeholder("in", 2), node("same", "Identity", "in")
    write_saved_model(tmp_path, *graph, inputs={"x": "in:0"}, outputs={"x": "same:0"})
    path = graphferry.export(tmp_path, tmp_path / "out").path
    assert [output.name for output in onnx.load(path).graph.output] == ["x"]


@pytest.mark.parametrize(
    ("rename", "names"),
    [
        ({"x": "a"}, ["a", "a", "x_out"]),
        ({"input:x": "a"}, ["a", "x", "x_out"]),
        ({"output:x": "a"}, ["x", "a", "x_out"]),
        ({"output:x": "a", "x_out": "x"}, ["x", "a", "x"]),
    ],
)
def test_renaming_takes_both_or_one(model, tmp_path, rename, names):
    result = graphferry.export(model, tmp_path / "out", rename=rename)
    assert [*result.inputs, *result.outputs] == names
    np.testing.assert_array_equal(run(tmp_path / "out", {names[0]: X}, names[1:]), [-X, abs(X)])


def test_two_outputs_cannot_share_a_name(model, tmp_path):
    with pytest.raises(GraphferryError, match="would be called 'x'"):
        graphferry.export(model, tmp_path / "out", rename={"x_out": "x"})


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("x", [(3, 1, 2), (3, 1, 2)]),
        ("input:x", [(3, 1, 2), (1, 2, 3)]),
        ("output:x", [(1, 2, 3), (3, 1, 2)]),
    ],
)
def test_nchw_takes_both_or_one(model, tmp_path, name, shapes):
    result = graphferry.export(model, tmp_path / "out", nchw=[name])
    assert [result.inputs["x"].shape[1:], result.outputs["x"].shape[1:]] == shapes


def test_it_is_verified_and_served_by_that_name(model, tmp_path, caplog):
    python, served = tmp_path / "python", tmp_path / "served"
    python.write_text(STAND_IN)
    python.chmod(0o700)
    arguments = ["verify", str(model), f"--python={python}", "-o", str(served / "1")]
    assert "agrees with NumPy" in CliRunner().invoke(main, arguments).output
    (served / "config.pbtxt").write_text('input { name: "x" } output { name: "x" data_type: TYPE_FP32 }')

    caplog.set_level(logging.INFO)
    with Server(Settings(served, grpc_port=0, http_port=0)) as server:
        metadata = json.loads(http_call(server.http_address, "/v2/models/served")[1])
        tensor = {"name": "x", "datatype": "FP32", "shape": X.shape, "data": X.tolist()}
        request = {"inputs": [tensor], "outputs": [{"name": "x"}]}
        (over_http,) = json.loads(http_call(server.http_address, "/v2/models/served/infer", request)[1])[
            "outputs"
        ]
        with graphferry.Client(server.grpc_address) as client:
            over_grpc = client.infer("served", {"x": X})
        arguments = [
            "bench",
            "served",
            f"--address={server.grpc_address}",
            "--seconds=0.02",
            "--concurrency=2",
        ]
        (level,) = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).output)

    assert [output["name"] for output in metadata["outputs"]] == ["x", "x_out"]
    assert (over_http["name"], over_http["data"]) == ("x", (-X).ravel().tolist())
    np.testing.assert_array_equal([over_grpc["x"], over_grpc["x_out"]], [-X, abs(X)])
    assert level["calls"] and not level["failures"]
    assert "gives the answers of 2 run(s)" in caplog.text and "batching up to 64 rows" in caplog.text


def test_metadata_that_would_hide_an_output_is_passed_over(tmp_path):
    graph = "g (float[1] x) => (float[1] a, float[1] b) { a = Neg(x) b = Abs(x) }"
    file = write_model(tmp_path / "model.onnx", graph)
    message = onnx.load(file)
    onnx.helper.set_model_props(message, {"graphferry.output_name.a": "b"})
    onnx.save(message, file)
    np.testing.assert_array_equal(run(file, {"x": [2]}, ["a", "b"]), [[-2], [2]])
