"""Large requests and answers, as the usual clients send and read them."""

import base64
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.http as triton

from graphferry.server import Server, Settings
from graphferry.server.core.datatypes import BY_NAME, BYTES
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.protocols.open_inference.http_inference import HttpRequest
from graphferry.server.protocols.open_inference.http_upload import Upload
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.telemetry import metrics
from support.serving import PATIENCE_S, http_call, tensors, wait_until, write_model

A = np.random.default_rng(0).standard_normal(40_000, np.float32)
A[[1, 20_000, -1]] = np.nan, np.inf, -np.inf
MIXED = {
    "inputs": [
        {"name": "a", "datatype": "FP32", "shape": [len(A)], "data": A.tolist()},
        {"name": "b", "datatype": "FP32", "shape": [1], "data": [1]},
    ],
    "outputs": [{"name": "difference", "parameters": {"binary_data": True}}, {"name": "sum"}],
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    pair = "(float[N] a, float[M] b) => (float[K] sum, float[K] difference)"
    write_model(root / "pair/1/model.onnx", f"g {pair} {{ sum = Add(a, b) difference = Sub(a, b) }}")
    write_model(root / "echo/1/model.onnx", "g (string[N] x) => (string[N] y) { y = Identity(x) }")
    with Server(Settings(root, grpc_port=0, http_port=0, model_control=True, in_process=True)) as server:
        yield server


@pytest.mark.parametrize("binary", [(), ("sum",), ("difference",), ("sum", "difference")])
def test_tritons_client_reads_any_mix_of_json_and_binary(local, binary):
    inputs = [triton.InferInput("a", A.shape, "FP32").set_data_from_numpy(A, binary_data=False)]
    inputs += tensors(triton, b=np.ones(1, "f"))
    outputs = [triton.InferRequestedOutput(name, name in binary) for name in ("sum", "difference")]
    with triton.InferenceServerClient(local.http_address, network_timeout=PATIENCE_S) as client:
        for _ in range(2):  # on one connection
            result = client.infer("pair", inputs, outputs=outputs)
            np.testing.assert_array_equal(result.as_numpy("sum"), A + 1)
            np.testing.assert_array_equal(result.as_numpy("difference"), A - 1)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("flag", ["--http1.0", "--http1.1"])
@pytest.mark.parametrize("outputs", [MIXED["outputs"], [{"name": "sum"}]], ids=["mixed", "json"])
def test_curl_reads_a_large_answer(local, flag, outputs):
    command = ["curl", "-sSi", "--noproxy", "*", "-HExpect:", flag, "--data-binary", "@-"]
    command.append(f"{local.http_address}/v2/models/pair/infer")
    printed = subprocess.check_output(command, input=json.dumps(MIXED | {"outputs": outputs}).encode())
    head, body = printed.split(b"\r\n\r\n", 1)
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines()[1:])
    end = int(headers.get("Inference-Header-Content-Length", len(body)))
    np.testing.assert_array_equal(json.loads(body[:end])["outputs"][-1]["data"], A + 1)
    assert body[end:] == ((A - 1).tobytes() if len(outputs) == 2 else b"")


def test_large_files_in_a_form_come_back_whole(local):
    files = ["明".encode() * 400_000, b"\r\n--edg" * 3000 + b"\xff"]
    head = b'--edge\r\nContent-Disposition: form-data; name="x"; filename="f"\r\n\r\n'
    form = b"".join(head + file + b"\r\n" for file in files) + b"--edge--\r\n"
    headers = {"Content-Type": "multipart/form-data; boundary=edge"}
    [output] = json.loads(http_call(local.http_address, "/v2/models/echo/infer", form, headers)[1])["outputs"]
    assert [output["data"][0].encode(), base64.b64decode(output["data"][1]["b64"])] == files


def test_a_file_can_be_checked_again_for_another_version():
    specs = {"x": TensorSpec("x", BYTES, None), "t": TensorSpec("t", BY_NAME["INT8"], None)}
    upload = Upload("m", "", b"file" * 9000, "image/png", {"t": "3", "x": "text"})
    expected = [b"\3", b"\4\0\0\0text" + (36_000).to_bytes(4, "little") + b"file" * 9000]
    for _ in range(2):
        assert upload._checked(Signature(specs, {}, {}))[1] == expected


STRINGS = {"inputs": [{"name": "x", "datatype": "BYTES", "shape": [1], "data": ["a" * 20_000]}]}


@pytest.mark.parametrize(
    ("owner", "method", "route", "body"),
    [
        (HttpRequest, "_add_input", "/v2/models/pair/infer", MIXED),
        (HttpRequest, "_checked", "/v2/models/echo/infer", STRINGS),
        (Upload, "_checked", "/v2/models/echo/infer", bytes(20_000)),
        (metrics, "histograms", "/metrics", None),
        (Service, "ModelStatistics", "/v2/models/stats", None),
        (Service, "RepositoryIndex", "/v2/repository/index", {}),
        (Service, "RepositoryModelLoad", "/v2/repository/models/echo/load", {}),
    ],
    ids=["parsing", "strings", "file", "metrics", "statistics", "index", "load"],
)
def test_probes_and_other_calls_pass_long_work(local, monkeypatch, owner, method, route, body):
    has_begun, may_end = threading.Event(), threading.Event()
    original = getattr(owner, method)

    def held_up(*arguments):
        if not has_begun.is_set():
            has_begun.set()
            may_end.wait(2 * PATIENCE_S)
        return original(*arguments)

    monkeypatch.setattr(owner, method, held_up)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(http_call, local.http_address, route, body)
        wait_until(has_begun.is_set)
        assert http_call(local.http_address, "/v2/health/live")[0] == 200
        assert http_call(local.http_address, "/v2/models/echo/infer", b"\0")[0] == 200
        if method == "RepositoryModelLoad":
            assert http_call(local.http_address, "/v2/models/pair/infer", MIXED)[0] == 200
        may_end.set()
        assert call.result()[0] == 200
