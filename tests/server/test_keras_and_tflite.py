"""Keras's and TFLite's files in TensorFlow Serving's folders."""

import grpc
import numpy as np
import pytest

import graphferry
from graphferry.server import Server, Settings
from graphferry.server.settings import TfServing
from support.keras_files import BIAS, KERNEL, write_h5, write_keras
from support.tf_serving import Stub
from support.tflite_files import put_together, recording

X = np.array([[1, 2, 3], [0, -1, 4]], "float32")


def served(path, **tf_serving):
    settings = Settings(path, grpc_port=0, http_port=0, in_process=True, tf_serving=TfServing(**tf_serving))
    return Server(settings, convert=graphferry.export)


def test_keras_files_are_served_as_they_lie(tmp_path):
    write_keras(tmp_path / "new/1/model.keras")
    write_h5(tmp_path / "old/00000123/best.hdf5")
    with served(tmp_path) as server, grpc.insecure_channel(server.grpc_address) as channel:
        for name in ("new", "old"):
            np.testing.assert_array_equal(Stub(channel).predict(name, {"x": X})["y"], X @ KERNEL + BIAS)


@pytest.mark.parametrize("prefers_tflite", [False, True])
def test_model_tflite_is_preferred_only_on_request_and_where_it_is(prefers_tflite, tmp_path):
    recorded = recording("control_flow", "signatures-0")
    write_keras(recorded.unpack(tmp_path / "both/1") / "model.keras")
    write_keras(tmp_path / "one/1/model.keras")
    with (
        served(tmp_path, prefers_tflite=prefers_tflite) as server,
        grpc.insecure_channel(server.grpc_address) as channel,
    ):
        stub = Stub(channel)
        assert list(stub.predict("one", {"x": X})) == ["y"]
        if prefers_tflite:
            recorded.check(lambda feeds: [y for _, y in sorted(stub.predict("both", feeds).items())])
        else:
            assert list(stub.predict("both", {"x": X})) == ["y"]


def test_a_tflite_file_without_signatures_takes_other_shapes_through_elementwise_operators(tmp_path):
    tensors = [{"name": name, "type": "FLOAT32", "shape": [1, 1]} for name in "xy"]
    graph = {
        "tensors": tensors,
        "inputs": [0],
        "outputs": [1],
        "operators": [{"inputs": [0, 0], "outputs": [1]}],
    }
    model = {"version": 3, "operator_codes": [{"builtin_code": "ADD"}], "subgraphs": [graph], "buffers": [{}]}
    (tmp_path / "m/1").mkdir(parents=True)
    (tmp_path / "m/1/model.tflite").write_bytes(put_together(model))
    with served(tmp_path) as server, grpc.insecure_channel(server.grpc_address) as channel:
        for x in (X[:1, :1], X[0], X):
            np.testing.assert_array_equal(Stub(channel).predict("m", {"x": x})["y"], 2 * x, strict=True)
