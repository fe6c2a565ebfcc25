"""Inputs are held to the sizes that a built program names alike, and other ONNX files are not."""

import json
import re

import grpc
import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.server import Server, Settings
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.repository.outline import Outline, read_outline
from graphferry.server.workers.signatures import signature_of
from support.serving import http_call, write_model
from support.tf_serving import Stub

MESSAGE = "'batch' is (2 in 'a' but 1 in 'b'|1 in 'b' but 2 in 'a')"
UNEVEN = {"a": np.float32([1, 2]), "b": np.float32([10])}
RESHAPING = """
    max_batch_size: 8
    input [{name: "a" data_type: TYPE_FP32 dims: [1] reshape: {shape: []}}]
"""
ENSEMBLE = """
    platform: "ensemble"
    input [{name: "a" data_type: TYPE_FP32 dims: [-1]}, {name: "b" data_type: TYPE_FP32 dims: [-1]}]
    output [{name: "y" data_type: TYPE_FP32 dims: [-1]}]
    ensemble_scheduling {step [{
        model_name: "built" model_version: -1
        input_map {key: "a" value: "a"} input_map {key: "b" value: "b"} output_map {key: "y" value: "y"}
    }]}
"""


def adding(a, b):
    with ir.Program() as program:
        ir.ops.add(ir.data("a", a), ir.data("b", b), name="y")
    return program.prune(["y"])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for name in ("built", "reshaped"):
        graphferry.export(adding(("batch",), ("batch",)), root / name / "1")
    graphferry.export(root / "built/1", root / "built_again/1")
    loose = write_model(
        root / "loose/1/model.onnx", "g (float[N] a, float[N] b) => (float[N] y) {y = Add(a, b)}"
    )
    graphferry.export(loose, root / "loose_again/1")
    (root / "reshaped/config.pbtxt").write_text(RESHAPING)
    (root / "ensemble/1").mkdir(parents=True)
    (root / "ensemble/config.pbtxt").write_text(ENSEMBLE)
    return root


@pytest.fixture(scope="module")
def server(models):
    with Server(Settings(models, grpc_port=0, http_port=0)) as running:
        yield running


@pytest.mark.parametrize("name", ["built", "built_again", "reshaped", "ensemble"])
def test_every_protocol_refuses_sizes_that_differ(server, name):
    uneven = UNEVEN | {"a": UNEVEN["a"][:, None]} if name == "reshaped" else UNEVEN
    with graphferry.Client(server.grpc_address) as client:
        for _ in range(2):  # Later calls find their headers known.
            assert client.infer(name, uneven | {"b": np.float32([10, 20])})["y"].tolist() == [11, 22]
            with pytest.raises(GraphferryError, match=f"INVALID_ARGUMENT.*{MESSAGE}"):
                client.infer(name, uneven)
    with grpc.insecure_channel(server.grpc_address) as channel, pytest.raises(grpc.RpcError, match=MESSAGE):
        Stub(channel).predict(name, uneven)
    tensors = [
        {"name": key, "datatype": "FP32", "shape": x.shape, "data": x.tolist()} for key, x in uneven.items()
    ]
    for route, inputs in [
        (f"/v2/models/{name}/infer", tensors),
        (f"/v1/models/{name}:predict", {key: x.tolist() for key, x in uneven.items()}),
    ]:
        status, body = http_call(server.http_address, route, {"inputs": inputs})
        assert status == 400
        assert re.search(MESSAGE, json.loads(body)["error"])


def test_sessions_agree_with_the_server(models):
    for source in (adding(("batch",), ("batch",)), models / "built/1", graphferry.load(models / "built/1")):
        with pytest.raises(GraphferryError, match=MESSAGE):
            graphferry.Session(source).run(UNEVEN)


@pytest.mark.parametrize("name", ["loose", "loose_again"])
def test_other_files_name_sizes_loosely(server, models, name):
    with graphferry.Client(server.grpc_address) as client:
        assert client.infer(name, UNEVEN)["y"].tolist() == [11, 12]
    for source in (models / name / "1", graphferry.load(models / name / "1")):
        assert graphferry.Session(source).run(UNEVEN)[0].tolist() == [11, 12]


@pytest.mark.parametrize(("shape", "is_stacked"), [(("n", "m"), True), (("n", "n"), False)])
def test_calls_are_not_stacked_where_that_would_make_sizes_differ(tmp_path, shape, is_stacked):
    outline = read_outline(graphferry.export(adding(shape, shape), tmp_path).path.read_bytes())
    outline = Outline.from_json(json.loads(json.dumps(outline.as_json())))  # as from the cache
    signature = signature_of(outline.interface, outline.traits)
    plan = Plan(signature, [GivenInput(name, "FP32", (2, 2)) for name in "ab"], ())
    assert (plan.stack_key is not None) == is_stacked
    with pytest.raises(GraphferryError, match=f"'{shape[1]}' is 2 in 'a' but 1 in 'b'"):
        Plan(signature, [GivenInput("a", "FP32", (2, 2)), GivenInput("b", "FP32", (2, 1))], ())
