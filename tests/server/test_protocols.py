"""A protocol is a package of its own, and gets the ports, the token, the queues and the metrics."""

import json
from pathlib import Path

import grpc
import numpy as np
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.wrappers_pb2 import StringValue
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from graphferry.server import Client, Server, Settings, protocols
from support.serving import PATIENCE_S, http_call, metric

Code = grpc.StatusCode


@pytest.fixture
def start(repository, path_flag, monkeypatch):
    monkeypatch.setattr(
        protocols, "__path__", [*protocols.__path__, str(Path(__file__).with_name("more_protocols"))]
    )
    fast_path = path_flag == "--fast-path"
    return lambda **more: Server(
        Settings(repository / "add", grpc_port=0, http_port=0, fast_path=fast_path, **more)
    )


def call(channel, method, payload, metadata=()):
    """Return the answer, or else the status."""
    future = channel.unary_unary(f"/toy.Toy/{method}").future(payload, PATIENCE_S, metadata)
    return future.code() if future.exception() else future.result()


def test_it_is_served_beside_the_others(start):
    with start() as server, grpc.insecure_channel(server.grpc_address) as channel:
        assert call(channel, "Run", b"add 1 2.5") == b"11 12.5"
        assert call(channel, "Run", b"add 1 2 3") == Code.INVALID_ARGUMENT
        assert call(channel, "Run", b"add one") == Code.INVALID_ARGUMENT
        assert call(channel, "Run", b"absent 1 2") == Code.NOT_FOUND
        version = call(channel, "Version", StringValue(value="add").SerializeToString())
        assert StringValue.FromString(version).value == "10"

        assert http_call(server.http_address, "/toy", b"add 3 4") == (200, b"13 14")
        status, body = http_call(server.http_address, "/toy", b"add 3")
        assert (status, json.loads(body)) == (400, {"error": "input 'x' has shape [1, 1]; expected [-1, 2]"})

        with Client(server.grpc_address) as client:
            assert client.infer("add", {"x": np.array([[5, 6]], np.float32)})["y"].tolist() == [[15, 16]]
        assert metric(server, "graphferry_calls_total", model="add", status="OK") == 3
        assert metric(server, "graphferry_calls_total", model="add", status="INVALID_ARGUMENT") == 2
        assert metric(server, "graphferry_calls_total", model="") == 2


def test_health_checks_and_reflection_know_it(start):
    with start() as server, grpc.insecure_channel(server.grpc_address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service="toy.Toy"))
        assert answer.status == answer.SERVING
        database = ProtoReflectionDescriptorDatabase(channel)
        assert "toy.Toy" in database.get_services()
        method = DescriptorPool(database).FindServiceByName("toy.Toy").methods_by_name["Version"]
        assert method.input_type.full_name == "google.protobuf.StringValue"


def test_it_needs_the_token(start, tmp_path):
    (tmp_path / "token").write_text("secret")
    header = {"authorization": "Bearer secret"}
    with (
        start(token_file=tmp_path / "token") as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        assert call(channel, "Run", b"add 1 2") == call(channel, "Version", b"") == Code.UNAUTHENTICATED
        assert http_call(server.http_address, "/toy", b"add 1 2")[0] == 401
        assert call(channel, "Run", b"add 1 2", tuple(header.items())) == b"11 12"
        assert http_call(server.http_address, "/toy", b"add 1 2", header) == (200, b"11 12")
