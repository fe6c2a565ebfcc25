"""Predict from within: what it reserves, where it expands values, and which scheduler it takes."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import grpc
import numpy as np
import pytest

from graphferry.protos import tensorflow as tf
from graphferry.server import Server, Settings, lifecycle
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Traffic
from graphferry.server.protocols import response_size
from graphferry.server.protocols.tf_serving import tensor_values
from graphferry.server.protocols.tf_serving.predict_wire import read_quickly
from graphferry.server.protocols.tf_serving.routing import scheduler_for
from graphferry.server.settings import TfServing
from support.serving import PATIENCE_S, wait_until, write_model
from support.tf_serving import Stub, predict_request, refusal, tensor_of, to_tensor

MIB = 1 << 20


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    write_model(root / "sum/1/model.onnx", "g (int64[N] x) => (int64 y) { y = ReduceSum<keepdims = 0>(x) }")
    write_model(root / "bytes/1/model.onnx", "g (int8[N] x) => (int8[N] y) { y = Identity(x) }")
    write_model(root / "text/1/model.onnx", "g (string[N] x) => (string[N] y) { y = Identity(x) }")
    return root


@contextmanager
def started(models, **more):
    """Yield a stub, with the server's `traffic`, which must hold nothing at the end."""
    made = []
    settings = Settings(models, grpc_port=0, http_port=0, in_process=True, drain_seconds=0, **more)
    with (
        patch.object(lifecycle, "Traffic", lambda *given: made.append(Traffic(*given)) or made[-1]),
        Server(settings) as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        stub = Stub(channel)
        stub.traffic = made[-1]
        yield stub
        channel.close()
        wait_until(lambda: stub.traffic.held == stub.traffic.in_transit == 0)


@pytest.fixture(scope="module")
def stub(models):
    with started(models) as stub:
        yield stub


@contextmanager
def with_room_for(stub, size):
    memory = stub.traffic.memory
    taken = memory.free - memory.limit // 64 - size
    memory.charge(taken)
    try:
        yield
    finally:
        memory.give_back(taken)


def ones(count):
    return {"x": tensor_of(tf.DT_INT64, [count], int64_val=[1])}


def test_repeated_values_need_room(stub):
    long_strings = {"x": tensor_of(tf.DT_STRING, [1000], string_val=[b"a" * 5000])}
    with with_room_for(stub, 2 * MIB):
        assert "no room for the request" in refusal(stub.predict, "sum", ones(MIB))[1]
        assert "no room for the request" in refusal(stub.predict, "text", long_strings)[1]
    assert stub.predict("sum", ones(MIB)) == {"y": MIB}


def test_few_strings_cannot_stand_for_millions(stub):
    code, details = refusal(stub.predict, "text", {"x": tensor_of(tf.DT_STRING, [2_000_000])})
    assert (code, "repeats its last string" in details) == ("RESOURCE_EXHAUSTED", True)


def test_an_answer_needs_room_as_its_varints_grow(stub):
    x = np.full(200_000, -1, np.int8)
    with with_room_for(stub, 2 * MIB):
        assert "no room for the answer" in refusal(stub.predict, "bytes", {"x": x})[1]
        assert stub.predict("bytes", {"x": -x})["y"].sum() == len(x)


@pytest.mark.parametrize("count", [200, 200_000])
def test_an_answer_must_fit_in_a_message(stub, monkeypatch, count):
    monkeypatch.setattr(response_size, "MAX_MESSAGE_BYTES", 5 * count)
    found = refusal(stub.predict, "bytes", {"x": np.full(count, -1, np.int8)})
    assert found == ("RESOURCE_EXHAUSTED", f"the response is over its limit of {5 * count} bytes")


def test_other_calls_are_answered_while_a_tiny_one_expands(stub, monkeypatch):
    is_expanding, may_go_on, repeat = threading.Event(), threading.Event(), tensor_values._repeat

    def slow_repeat(*arguments):
        is_expanding.set()
        may_go_on.wait(PATIENCE_S)
        repeat(*arguments)

    monkeypatch.setattr(tensor_values, "_repeat", slow_repeat)
    large = stub.Predict.future(predict_request("sum", ones(50_000)))
    is_expanding.wait(PATIENCE_S)
    assert stub.predict("sum", ones(1)) == {"y": 1}
    assert not large.done()
    may_go_on.set()
    assert large.result().outputs["y"].int64_val == [50_000]


def test_the_usual_requests_share_a_header_in_any_order_and_are_not_copied():
    image = np.ones((1, 64, 64, 3), np.float32)
    tensors = [to_tensor(image), to_tensor(image, is_typed=True), to_tensor(np.array([b"a"], object))]
    entries = [predict_request("m", {str(i): x}).SerializeToString() for i, x in enumerate(tensors)]
    payloads = b"".join(entries), b"".join(reversed(entries))
    (header, contents), (other, _) = map(read_quickly, payloads)
    assert header is other
    assert contents == [image.tobytes(), image.tobytes(), b"\1\0\0\0a"]
    assert contents[0].obj is contents[1].obj is payloads[0]


def test_answers_in_tensor_content(models):
    with started(models, tf_serving=TfServing(answers_in_tensor_content=True)) as stub:
        for name, dtype, x, content in [
            ("bytes", tf.DT_INT8, np.int8([-1, 2]), b"\xff\2"),
            ("text", tf.DT_STRING, np.array([b"a", b"b" * 129], object), b"\1\x81\1a" + b"b" * 129),
        ]:
            y = stub.Predict(predict_request(name, {"x": x})).outputs["y"]
            assert y == tensor_of(dtype, [2], tensor_content=content)


def scheduler_taking(shape):
    return SimpleNamespace(signature=Signature({"x": TensorSpec("x", BY_NAME["FP32"], shape)}, {}, {}))


def test_the_lenient_scheduler_is_only_for_other_shapes():
    strict, lenient = scheduler_taking((-1, 1)), scheduler_taking(None)
    servable = Servable("m", "1", {"s": strict, "t": strict}, lenient={"s": lenient})
    for name, shape, expected in ("s", [3, 1], strict), ("s", [3], lenient), ("t", [3], strict):
        assert scheduler_for(servable, name, [GivenInput("x", "FP32", shape)]) is expected


def test_method_names_are_checked_on_request():
    methods = {"s": "tensorflow/serving/regress", "t": "other"}
    definitions = {name: tf.SignatureDef(method_name=x).SerializeToString() for name, x in methods.items()}
    schedulers = dict.fromkeys(methods, scheduler_taking(None))
    assert scheduler_for(Servable("m", "1", schedulers, definitions=definitions), "t", [])
    checking = Servable("m", "1", schedulers, definitions=definitions, checks_method_names=True)
    assert scheduler_for(checking, "s", [])
    with pytest.raises(StatusError, match=r"Expected prediction signature method_name .* Was: other"):
        scheduler_for(checking, "t", [])
