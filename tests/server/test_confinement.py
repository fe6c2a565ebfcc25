"""Nothing in a repository makes the server read a file outside it."""

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from onnx import helper

from graphferry import Client, GraphferryError
from graphferry.protos import onnx_outline
from graphferry.server import Server, Settings
from graphferry.server.repository.outline import read_outline
from support.serving import adder, wait_until, write_model


def start(path, **settings):
    return Server(
        Settings(path, grpc_port=0, http_port=0, **settings), convert=lambda *_: pytest.fail("exported")
    )


def external(location):
    tensor = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[2], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value=location)
    return tensor


def write_external_adder(file, location):
    model = onnx.load(write_model(file, "add (float[N, 2] x) => (float[N, 2] y) { y = Add(x, w) }"))
    model.graph.initializer.append(external(location))
    file.write_bytes(model.SerializeToString())


def routes_to_tensors(descriptor, route=()):
    """Yield each chain of fields in ONNX's own schema that ends at a tensor."""
    for field in descriptor.fields:
        if field.message_type is onnx.TensorProto.DESCRIPTOR:
            yield (*route, field)
        elif field.message_type and field not in route:
            yield from routes_to_tensors(field.message_type, (*route, field))


def test_external_data_is_found_wherever_onnx_allows_a_tensor():
    routes = list(routes_to_tensors(onnx.ModelProto.DESCRIPTOR))
    assert len(routes) > 50
    for route in routes:
        model = part = onnx.ModelProto()
        for field in route:
            part = getattr(part, field.name).add() if field.is_repeated else getattr(part, field.name)
        part.CopyFrom(external("../secret"))
        with pytest.raises(GraphferryError, match="is not a path inside the model's folder"):
            read_outline(model.SerializeToString())


def test_the_outline_reads_what_onnx_wrote():
    node = helper.make_node("Pad", ["a"], ["b"], "n", domain="d", pads=[1, -2], mode="edge", value=0.5)
    ours = onnx_outline.Node.FromString(node.SerializeToString())
    mode, pads, value = ours.attribute
    assert (ours.op_type, ours.domain, mode.s, pads.ints, value.f) == ("Pad", "d", b"edge", [1, -2], 0.5)


@pytest.mark.parametrize(
    "location", ["../../../secret", "{root}/secret", "a/../../../../secret", "link", "folder/secret"]
)
def test_external_data_stays_inside(tmp_path, location):
    (tmp_path / "secret").write_bytes(bytes(8))
    write_external_adder(tmp_path / "repo/m/1/model.onnx", location.format(root=tmp_path))
    (tmp_path / "repo/m/1/link").symlink_to(tmp_path / "secret")
    (tmp_path / "repo/m/1/folder").symlink_to(tmp_path)
    with pytest.raises(GraphferryError, match=r"not a path inside|leads outside"), start(tmp_path / "repo"):
        pass


@pytest.mark.parametrize(
    "link", ["m", "m/1", "m/1/model.onnx", "m/1/net.pdmodel", "m/1/variables", "m/config.pbtxt"]
)
def test_links_stay_inside(tmp_path, link):
    write_model(tmp_path / "outside/m/1/model.onnx", adder(1))
    (tmp_path / "outside/m/1/net.pdmodel").touch()
    (tmp_path / "outside/m/1/variables").mkdir()
    (tmp_path / "outside/m/config.pbtxt").touch()
    if link != "m":
        (tmp_path / "repo/m" / ("" if link == "m/1" else "1")).mkdir(parents=True)
    (tmp_path / "repo").mkdir(exist_ok=True)
    (tmp_path / "repo" / link).symlink_to(tmp_path / "outside" / link)
    with pytest.raises(GraphferryError, match="leads outside the repository"), start(tmp_path / "repo"):
        pass


@pytest.mark.parametrize(("prefix", "linked"), [("", ["model.onnx", "weights"]), ("m/1", ["m"])])
def test_a_volume_as_kubernetes_mounts_and_updates_it(tmp_path, prefix, linked):
    volume = tmp_path / "m"

    def publish(amount):
        write_external_adder(volume / f"..{amount}" / prefix / "model.onnx", "weights")
        (volume / f"..{amount}" / prefix / "weights").write_bytes(np.full(2, amount, "f").tobytes())
        (volume / "..data_tmp").symlink_to(f"..{amount}")
        (volume / "..data_tmp").rename(volume / "..data")

    publish(1)
    for name in linked:
        (volume / name).symlink_to(f"..data/{name}")
    with start(volume, poll_seconds=0.02) as server, Client(server.grpc_address) as client:
        zeros = {"x": np.zeros((1, 2), "f")}
        assert client.infer("m", zeros)["y"].tolist() == [[1, 1]]
        publish(2)
        wait_until(lambda: client.infer("m", zeros)["y"].tolist() == [[2, 2]])


def test_a_name_in_a_load_request_is_not_a_path(tmp_path):
    write_model(tmp_path / "repo/m/1/model.onnx", adder(1))
    write_model(tmp_path / "outside/1/model.onnx", adder(2))
    with (
        start(tmp_path / "repo", model_control=True) as server,
        triton.InferenceServerClient(server.grpc_address) as client,
    ):
        for name in ("../outside", str(tmp_path / "outside")):
            with pytest.raises(triton.InferenceServerException, match="NOT_FOUND"):
                client.load_model(name)
