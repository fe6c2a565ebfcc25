"""HTTP bodies as people write them, and broken ones."""

import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton

from support.serving import http_call, tensors


def x(**changes):
    return {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]} | changes]}


def post(server, body, model="add", headers=None):
    status, answer = http_call(server.http_address, f"/v2/models/{model}/infer", body, headers)
    return status, json.loads(answer)


def test_flat_and_nested_data(server):
    output = {"name": "y", "datatype": "FP32", "shape": [2, 2], "data": [11, 12.5, 13, 14]}
    for data in ([1, 2.5, 3, 4], [[1, 2.5], [3, 4]]):
        answer = post(server, x(shape=[2, 2], data=data) | {"id": "[" * 99})
        assert answer == (
            200,
            {"model_name": "add", "model_version": "10", "id": "[" * 99, "outputs": [output]},
        )


def test_bfloat16_in_json(server):
    answer = post(server, x(datatype="BF16", data=[1.5, -2]), "flip_bfloat16")[1]
    assert answer["outputs"][0]["data"] == [1.5, -2]


def test_json_and_binary_tensors_mix_and_may_be_compressed(http_client):
    a = triton.InferInput("a", [5000], "FP32").set_data_from_numpy(
        np.arange(5000, dtype="f"), binary_data=False
    )
    outputs = [
        triton.InferRequestedOutput("sum", binary_data=False),
        triton.InferRequestedOutput("difference"),
    ]
    inputs = [a, *tensors(triton, b=np.ones(1, "f"))]
    result = http_client.infer("pair", inputs, outputs=outputs, request_compression_algorithm="gzip")
    assert "data" in result.get_output("sum")
    assert "data" not in result.get_output("difference")
    assert result.as_numpy("sum").tolist() == list(range(1, 5001))
    assert result.as_numpy("difference").tolist() == list(range(-1, 4999))


MALFORMED = {
    "is not JSON": b"{",
    "the body must be an object": [],
    "`inputs` must be an array": {},
    "an input must be an object": {"inputs": [1]},
    "nested more than 72 deep": b"[" * 100_000,
    "over its limit of 16777216 bytes": b" " * (17 << 20),
    "a size in `shape` must be a whole number": x(shape=[1, 2.0]),
    "cannot carry": x(shape=[1, 2**64]),
    "the protocol cannot carry": x(name="\ud800"),
    "expected no negative size": x(shape=[-1, 2]),
    "is 'FP31'; expected FP32": x(datatype="FP31"),
    "has shape [1, 3]; expected [-1, 2]": x(shape=[1, 3], data=[1, 2, 3]),
    "has data of shape [3]; expected [1, 2] or [2]": x(data=[1, 2, 3]),
    "has data of shape [2, 1]": x(data=[[1], [2]]),
    "has the element '\"2\"', which is not FP32": x(data=[1, "2"]),
    "has the element 'null'": x(data=[1, None]),
    "has the element 'true'": x(data=[1, True]),
    "has the element '1.5', which is not INT8": x(datatype="INT8", data=[1, 1.5]),
    "out of range for UINT8": x(datatype="UINT8", data=[1, -1]),
    "out of range for FP32": x(data=[1, 1e39]),
    "'sequence_id' is not supported": x() | {"parameters": {"sequence_id": 1}},
    "'classification' of output 'y' must be a number": x()
    | {"outputs": [{"name": "y", "parameters": {"classification": "1"}}]},
    "has the parameter 'shared_memory_region'": x(parameters={"shared_memory_region": "r"}),
}


@pytest.mark.parametrize("explanation", MALFORMED)
def test_bad_requests(server, explanation):
    status, answer = post(server, MALFORMED[explanation])
    assert status == 400
    assert explanation in answer["error"]


@pytest.mark.parametrize(
    ("size", "sent", "length", "explanation"),
    [
        (8, 7, None, "expected at most 7"),
        (8, 9, None, "1 bytes after"),
        (4, 4, None, "expected 8"),
        (8, 8, "-1", "is '-1'"),
    ],
)
def test_binary_data_that_does_not_add_up(server, size, sent, length, explanation):
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": size}}
    text = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": length or str(len(text))}
    status, answer = post(server, text + struct.pack("<3f", 1, 2, 3)[:sent], headers=headers)
    assert status == 400
    assert explanation in answer["error"]


def test_other_statuses(server):
    assert post(server, x(), "absent")[0] == 404
    assert post(server, x(), "..%2Fadd")[0] == 404
    assert post(server, x(), "add/versions/2")[0] == 404
    assert post(server, bytes(20_000_001))[0] == 413
    assert post(server, b"not gzip", headers={"Content-Encoding": "gzip"})[0] == 400
    assert http_call(server.http_address, "/v2/repository/models/add/unload", {})[0] == 403
