"""Health, metadata and configuration."""

from importlib.metadata import version

import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tritonclient.grpc import model_config_pb2, service_pb2
from tritonclient.utils import InferenceServerException

from graphferry.protos import inference


def described(tensors):
    return [(tensor.name, tensor.datatype, list(tensor.shape)) for tensor in tensors]


def test_server(client, server):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert server.http_status("/v2/health/live") == 200
    metadata = client.get_server_metadata()
    assert (metadata.name, metadata.version) == ("graphferry", version("graphferry"))


@pytest.mark.parametrize(
    ("name", "version", "ready"),
    [("add", "", True), ("add", "10", True), ("add", "2", False), ("no", "", False)],
)
def test_model_readiness(client, server, name, version, ready):
    assert client.is_model_ready(name, version) == ready
    route = f"/v2/models/{name}/versions/{version}/ready" if version else f"/v2/models/{name}/ready"
    assert server.http_status(route) == (200 if ready else 400)


def test_model_metadata(client):
    metadata = client.get_model_metadata("add")
    assert (metadata.name, metadata.versions, metadata.platform) == ("add", ["10"], "onnxruntime_onnx")
    assert described(metadata.inputs) == [("x", "FP32", [-1, 2])]
    assert described(metadata.outputs) == [("y", "FP32", [-1, 2])]


def test_a_scalar_is_told_from_an_unknown_rank(client):
    assert described(client.get_model_metadata("scale").inputs) == [
        ("x", "FP32", [-1]),
        ("factor", "FP32", []),
    ]


def test_model_config(client):
    config = client.get_model_config("flip_string").config
    assert (config.name, config.max_batch_size) == ("flip_string", 0)
    tensors = [(t.name, t.data_type, list(t.dims)) for t in (*config.input, *config.output)]
    assert tensors == [(name, model_config_pb2.TYPE_STRING, [-1, -1]) for name in "xy"]


def test_a_batched_models_config_leaves_out_the_first_axis(client):
    config = client.get_model_config("add").config
    assert (config.max_batch_size, config.input[0].dims) == (64, [2])
    assert config.HasField("dynamic_batching")


def test_the_index(client, http_client):
    entries = {(m.name, m.version, m.state) for m in client.get_model_repository_index().models}
    assert {entry for entry in entries if entry[0] == "add"} == {("add", "10", "READY")}
    assert {
        (m["name"], m["version"], m["state"]) for m in http_client.get_model_repository_index()
    } == entries


def test_descriptions_over_http(http_client):
    assert "binary_tensor_data" in http_client.get_server_metadata()["extensions"]
    assert http_client.get_model_metadata("add", "10")["inputs"] == [
        {"name": "x", "datatype": "FP32", "shape": [-1, 2]}
    ]
    config = http_client.get_model_config("add")
    assert (config["max_batch_size"], config["input"][0]["data_type"], config["input"][0]["dims"]) == (
        64,
        "TYPE_FP32",
        [2],
    )
    assert [entry["name"] for entry in http_client.get_inference_statistics("add")["model_stats"]] == ["add"]
    assert len(http_client.get_inference_statistics()["model_stats"]) == len(
        http_client.get_model_repository_index()
    )


def test_grpc_health(channel):
    health, request = health_pb2_grpc.HealthStub(channel), health_pb2.HealthCheckRequest
    for service in ("", "inference.GRPCInferenceService"):
        assert health.Check(request(service=service)).status == health_pb2.HealthCheckResponse.SERVING


def test_reflection(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    services = [DescriptorPool(database).FindServiceByName(name) for name in database.get_services()]
    assert {"ModelInfer", "Check"} <= {method.name for service in services for method in service.methods}


def test_weights_and_sequences_are_not_advertised(client, server):
    config = client.get_model_config("extras").config
    assert [(tensor.name, tensor.optional) for tensor in config.input] == [("x", False), ("hint", True)]
    assert [tensor.name for tensor in config.output] == ["y", "hinted"]
    assert "output 'list' is left out" in server.log


@pytest.mark.parametrize(
    ("name", "version"), [("no", ""), ("add", "2"), ("add/10", ""), ("add", "../add/10")]
)
def test_unknown_models_and_versions(client, name, version):
    for call in (client.get_model_metadata, client.get_model_config):
        with pytest.raises(InferenceServerException, match="NOT_FOUND"):
            call(name, version)


def test_our_schema_is_a_part_of_tritonclients():
    def outline(field):
        kind = field.message_type or field.enum_type
        return field.number, field.type, field.is_repeated, kind and kind.full_name

    theirs = service_pb2.DESCRIPTOR.pool
    messages = list(inference.DESCRIPTOR.message_types_by_name.values())
    for message in messages:
        messages += message.nested_types
        fields = theirs.FindMessageTypeByName(message.full_name).fields_by_name
        for field in message.fields:
            assert outline(field) == outline(fields[field.name]), field.full_name
    assert dict(inference.DataType.items()) == dict(model_config_pb2.DataType.items())
