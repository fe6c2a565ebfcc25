"""After an error that ends a CUDA context, a worker is replaced, or else the server is not live."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphferry import Client, GraphferryError, Session
from graphferry.runtime import errors
from graphferry.server import Server, Settings
from support.serving import http_status, metric, serve, write_model

ECHO = "echo (float[N, 2] x) => (float[N, 2] y) { y = Identity(x) }"
RELU = "relu (float[N, 2] x) => (float[N, 2] y) { y = Relu(x) }"
ONES = {"x": np.ones((1, 2), np.float32)}


def probes(server):
    return [http_status(server.http_address, f"/v2/health/{probe}") for probe in ("live", "ready")]


@pytest.mark.on_gpu
def test_a_session_says_that_its_context_is_lost(gpu, tmp_path):
    file = write_model(tmp_path / "model.onnx", RELU)
    session = Session(file, device="cuda")
    session.run(ONES)
    gpu.poison()
    for attempt in (
        lambda: session.run(ONES),
        lambda: session.run(ONES),
        lambda: Session(file, device="cuda"),
    ):
        with pytest.raises(GraphferryError, match=r"card 0 is lost \(.*illegal memory access.*new process"):
            attempt()
    assert Session(file, device="auto").run(ONES)[0].tolist() == [[1, 1]]


@pytest.mark.on_gpu
def test_a_bad_input_is_no_lost_context(tmp_path):
    graph = "g (float[N] x) => (float[2, 2] y) <int64[2] to = {2, 2}> { z = Relu(x) y = Reshape(z, to) }"
    session = Session(write_model(tmp_path / "model.onnx", graph), device="cuda")
    with pytest.raises(errors.InputsRejected):
        session.run({"x": np.ones(3, np.float32)})
    assert session.run({"x": np.ones(4, np.float32)})[0].shape == (2, 2)


@pytest.mark.parametrize(
    "words",
    [
        "CUDNN_FE failure 11: CUDNN_BACKEND_API_FAILED",
        "cuDNN is not available. Install cuDNN",
        "CUDA failed: no kernel image is available",
    ],
)
def test_no_caller_is_blamed_for_the_device(words):
    failure = Exception(f"Non-zero status code returned while running Conv node. Status Message: {words}")
    assert type(errors.classify(failure)) is errors.RuntimeFailure


@pytest.mark.on_gpu
def test_with_no_worker_to_replace_the_server_is_not_live(gpu, tmp_path):
    file = write_model(tmp_path / "m.onnx", RELU)
    settings = Settings(file, device="cuda", in_process=True, grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        assert probes(server) == [200, 200]
        gpu.poison()
        with pytest.raises(GraphferryError, match=r"INTERNAL.*is lost"):
            client.infer("m", ONES)
        assert probes(server) == [400, 400]


@pytest.mark.slow
def test_a_worker_is_replaced_and_does_not_pretend(gpu, tmp_path):
    gpu.libraries = shutil.copytree(gpu.libraries, tmp_path / "libraries")
    for name in "ab":
        write_model(tmp_path / "models" / name / "1/model.onnx", ECHO)
    with serve(tmp_path / "models", env=gpu.environment) as server, Client(server.grpc_address) as client:

        def echo(number):
            return client.infer("ab"[number % 2], {"x": np.full((1, 2), number, np.float32)})["y"][0, 0]

        gpu.poison()
        with ThreadPoolExecutor(4) as callers:
            assert list(callers.map(echo, range(8))) == list(range(8))
        assert metric(server, "graphferry_worker_deaths_total", cause="cuda") >= 1
        assert "illegal memory access" in server.log and probes(server) == [200, 200]

        (gpu.libraries / "cudnn").rename(tmp_path / "cudnn")
        gpu.poison()
        with pytest.raises(GraphferryError, match=r"UNAVAILABLE.*cannot be opened again"):
            echo(0)
        assert probes(server) == [400, 400]
        (tmp_path / "cudnn").rename(gpu.libraries / "cudnn")
        assert [echo(2), echo(3)] == [2, 3] and probes(server) == [200, 200]


@pytest.mark.slow
def test_a_context_that_dies_in_a_trial_is_not_forgiven(gpu, tmp_path):
    gpu.poison()
    with serve(write_model(tmp_path / "m.onnx", RELU), env=gpu.environment) as server:
        assert "using the CPU for model 'm' version 1: the worker process lost its CUDA context" in server.log
