"""BYTES elements that are not text, such as serialized tf.Example records."""

import json

import numpy as np
import onnx
import pytest

from graphferry import Client, GraphferryError, custom_ops
from graphferry.server import Server, Settings
from support.native_build import need
from support.serving import http_call, tensors, write_model

RECORDS = np.array([b"\n\x04\xff\xfe\0\0", b"", b"plain"], object)


@pytest.fixture
def library():
    need(custom_ops.has_library(), "the native library")


def test_they_go_in_and_come_out_unchanged(client, library):
    for left in (RECORDS, RECORDS[::-1], np.array([b"only", b"text", "é".encode()], object)):
        answer = client.infer("join", tensors(a=left, b=np.array([b"!"] * 3, object)))
        assert answer.as_numpy("y").tolist() == [record + b"!" for record in left]


def test_a_model_may_make_them_from_text_and_json_holds_them_in_base64(tmp_path, library):
    graph = """g (string[N] x) => (string[N] y, string[N] same) <string[1] end = {"?"}> {
        y = StringConcat(x, end)
        same = Identity(x)
    }"""
    model = onnx.load(file := write_model(tmp_path / "m.onnx", graph))
    model.graph.initializer[0].string_data[0] = b"\xff"
    onnx.save(model, file)
    with Server(Settings(file, grpc_port=0, http_port=0)) as server, Client(server.grpc_address) as client:
        answer = client.infer("m", {"x": ["é"]})
        assert (answer["y"].tolist(), answer["same"].tolist()) == ([b"\xc3\xa9\xff"], [b"\xc3\xa9"])
        body = {"inputs": [{"name": "x", "datatype": "BYTES", "shape": [1], "data": ["a"]}]}
        status, text = http_call(server.http_address, "/v2/models/m/infer", body)
        assert status == 200
        assert [output["data"] for output in json.loads(text)["outputs"]] == [[{"b64": "Yf8="}], ["a"]]


def test_without_the_library_they_are_refused(repository, monkeypatch):
    monkeypatch.setattr("graphferry.runtime.conversion.has_library", lambda: False)
    settings = Settings(repository / "join", grpc_port=0, http_port=0, in_process=True)
    with Server(settings) as server, Client(server.grpc_address) as client:
        with pytest.raises(
            GraphferryError, match=r"INVALID_ARGUMENT: input 'a' .* not UTF-8 .* native library"
        ):
            client.infer("join", {"a": RECORDS, "b": ["x"] * 3})
        assert client.infer("join", {"a": ["x"], "b": ["y"]})["y"].tolist() == [b"xy"]
