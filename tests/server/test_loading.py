"""What a path may be, and what happens when a model does not load."""

import logging
import re
import threading

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from grpc._cython import cygrpc

from graphferry import GraphferryError, custom_ops
from graphferry.custom_ops.ops.detection.multiclass_nms import MULTICLASS_NMS
from graphferry.runtime import options
from graphferry.server import Client, Server, Settings
from support.native_models import one_node_model
from support.serving import adder, http_status, write_model


def start(path, convert=None, **settings):
    return Server(Settings(path=path, grpc_port=0, http_port=0, **settings), convert=convert)


def amount_added(server, name):
    with Client(server.grpc_address) as client:
        return client.infer(name, {"x": np.zeros((1, 2), np.float32)})["y"][0, 0]


def write_adder_with_external_data(file, amount):
    """The weights are large enough for onnxruntime to map their file."""
    graph = "add (float[N, 2] x) => (float[M, 2] y) { y = Add(x, amounts) }"
    model = onnx.load(write_model(file, graph))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((9999, 2), amount, "f"), "amounts"))
    onnx.save(model, file, save_as_external_data=True, location="weights.bin")


def convert_toy(source, out_dir):
    """Export the models of a toy framework, whose one file holds the amount to add."""
    file = source / "net.toy" if source.is_dir() else source.with_suffix(".toy")
    if not file.exists():
        raise GraphferryError(f"{source} is not a toy model")
    write_adder_with_external_data(out_dir / "model.onnx", int(file.read_text()))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_adder_with_external_data(root / "exported/model.onnx", 1)
    write_model(root / "lone.v2.onnx", adder(2))
    write_model(root / "repo/versioned/9/model.onnx", adder(3))
    write_model(root / "repo/versioned/10/model.onnx", adder(4))
    write_model(root / "repo/2024/1/model.onnx", adder(5))
    write_model(root / "repo/flat/model.onnx", adder(6))
    write_model(root / "toy/onnx/model.onnx", adder(0))  # an old export, which is not the model
    for file, amount in {"toy/net.toy": 7, "repo/native/3/net.toy": 8, "repo/.git/1/net.toy": "?"}.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(str(amount))
    return root


@pytest.mark.parametrize(
    ("path", "amounts"),
    [
        ("exported", {"exported": 1}),
        ("lone.v2.onnx", {"lone.v2": 2}),
        ("repo/versioned", {"versioned": 4}),
        ("repo/versioned/9/..", {"versioned": 4}),
        ("repo", {"versioned": 4, "2024": 5, "flat": 6, "native": 8}),
        ("toy", {"toy": 7}),
        ("toy/net.toy", {"net": 7}),
        ("toy/net", {"net": 7}),
    ],
)
def test_layouts(models, path, amounts):
    with start(models / path, convert_toy) as server:
        assert http_status(server.http_address, "/v2/health/ready") == 200
        assert {name: amount_added(server, name) for name in amounts} == amounts


@pytest.mark.parametrize(("path", "amount"), [("exported", 1), ("lone.v2.onnx", 2), ("repo/versioned", 4)])
def test_a_single_model_can_be_named(models, path, amount):
    with start(models / path, name="mine") as server:
        assert amount_added(server, "mine") == amount


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("nothing", {}, "nothing does not exist"),
        ("repo", {"name": "mine"}, "--name is for a single model"),
        ("toy", {}, "is not an ONNX model; export it first"),
        ("exported", {"name": "a/b"}, "cannot be empty or hold a slash"),
        ("exported", {"op_libraries": ["absent.so"]}, "absent.so"),
        ("exported", {"tls_key": "key.pem"}, "needs both --tls-cert and --tls-key"),
        ("exported", {"max_queued_calls": 0}, "--max-queued-calls is from 1"),
        ("exported", {"otlp_endpoint": "localhost"}, "is a URL"),
        ("exported", {"device": "tpu"}, "one of auto, cpu, cuda"),
    ],
)
def test_refused_settings(models, path, settings, message):
    with pytest.raises(GraphferryError, match=message), start(models / path, **settings):
        pass


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (seq(float[1]) x) => (int64 y) { y = SequenceLength(x) }", "input 'x' is a seq"),
        ("g (float[1] x) => (seq(float[1]) y) { y = SequenceConstruct(x) }", "no output that the protocol"),
    ],
)
def test_models_that_the_protocol_cannot_carry(tmp_path, graph, message):
    with pytest.raises(GraphferryError, match=message), start(write_model(tmp_path / "g.onnx", graph)):
        pass


@pytest.mark.skipif(not custom_ops.has_library(), reason="installed without the library")
def test_a_custom_op_with_no_standard_body_runs_from_the_library(tmp_path):
    attributes = {"score_threshold": 0.1, "nms_threshold": 0.5, "nms_eta": 1.0, "normalized": 1}
    attributes |= {"nms_top_k": -1, "keep_top_k": -1, "background_label": -1}
    onnx.save(one_node_model(MULTICLASS_NMS, attributes), tmp_path / "nms.onnx")
    twins = np.array([[[0, 0, 1, 1], [0, 0, 1, 1]]], np.float32)
    scores = np.array([[[0.5, 0.75]]], np.float32)
    with start(tmp_path / "nms.onnx") as server, Client(server.grpc_address) as client:
        found, *_ = client.infer(
            "nms", dict(zip(MULTICLASS_NMS.inputs, (twins, scores), strict=True))
        ).values()
    assert found.tolist() == [[0, 0.75, 0, 0, 1, 1]]


def test_a_folder_that_is_both_a_model_and_its_versions(tmp_path):
    write_model(tmp_path / "model.onnx", adder(1))
    write_model(tmp_path / "2/model.onnx", adder(2))
    with pytest.raises(GraphferryError, match="keep one or the other"), start(tmp_path):
        pass


@pytest.mark.parametrize("cast", ["Cast<to = 1, saturate = 2>(x)", "CastLike<saturate = -1>(x, x)"])
def test_a_cast_whose_result_onnxruntime_leaves_unwritten_is_refused(tmp_path, cast):
    file = write_model(tmp_path / "m.onnx", f"g (float[N] x) => (float[N] y) {{ y = {cast} }}")
    with pytest.raises(GraphferryError, match="set it to 0 or 1"), start(file, in_process=True):
        pass


def test_while_loading_the_server_is_live_but_not_ready_and_the_export_is_removed(models):
    seen = {}

    def convert(source, out_dir):
        with triton.InferenceServerClient(server.grpc_address) as client:
            seen["health"] = (
                client.is_server_live(),
                client.is_server_ready(),
                client.is_model_ready("native"),
            )
        with pytest.raises(GraphferryError, match="UNAVAILABLE: model 'native' is still loading"):
            amount_added(server, "native")
        seen["folder"] = out_dir
        convert_toy(source, out_dir)

    server = start(models / "repo", convert)
    with server:
        assert seen["health"] == (True, False, False)
        assert amount_added(server, "native") == 8
    assert not seen["folder"].parent.exists()


def test_a_server_leaves_no_thread_or_port_behind(models, path_flag):
    before = set(threading.enumerate())
    with start(models / "exported", fast_path=path_flag == "--fast-path") as server:
        assert amount_added(server, "exported") == 1
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive(), thread.name
    with pytest.raises(GraphferryError, match="UNAVAILABLE"):
        amount_added(server, "exported")
    with pytest.raises(ConnectionError):
        http_status(server.http_address, "/v2/health/live")


def test_another_grpcio_gets_the_fallback(models, monkeypatch, caplog):
    monkeypatch.setattr(
        "graphferry.server.transport.fast_path.FastPath._accept", lambda *_: cygrpc.no_such_name
    )
    caplog.set_level(logging.INFO)
    with start(models / "exported") as server:
        assert amount_added(server, "exported") == 1
    assert re.search(r"fast path does not work.*\(fallback\)", caplog.text, re.DOTALL)


@pytest.mark.skipif(options.has_nvidia_driver(), reason="CUDA may really work here")
def test_cuda_is_never_silently_the_cpu(models):
    with pytest.raises(GraphferryError, match="no NVIDIA driver"), start(models / "exported", device="cuda"):
        pass
