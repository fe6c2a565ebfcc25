"""A repository that changes while it is served."""

import itertools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
import tritonclient.http
from tritonclient.utils import InferenceServerException

from graphferry import Client, GraphferryError
from graphferry.server import Server, Settings
from support.serving import (
    COUNTER,
    FOREVER,
    PATIENCE_S,
    adder,
    metric,
    serve,
    tensors,
    wait_until,
    write_model,
)

ZEROS = {"x": np.zeros((1, 2), np.float32)}


@pytest.fixture(scope="module")
def live(tmp_path_factory, path_flag):
    root = tmp_path_factory.mktemp("live")
    write_model(root / "first/1/model.onnx", adder(0))
    with serve(root, path_flag, "--poll-seconds=0.05", "--model-control", "--threads=1") as server:
        server.root = root
        yield server


class LiveModel:
    """A new model in the live repository, which adds 1 at first."""

    names = (f"model{n}" for n in itertools.count())

    def __init__(self, server, client):
        self.server, self.client, self.name = server, client, next(self.names)
        self.folder = server.root / self.name
        self.write(1, 1)
        wait_until(self.is_ready)

    def write(self, version, amount):
        return write_model(self.folder / f"{version}/model.onnx", adder(amount))

    def is_ready(self, version=None):
        return (
            self.server.http_status(f"/v2/models/{self.name}{f'/versions/{version}' * bool(version)}/ready")
            == 200
        )

    def amount(self):
        return self.client.infer(self.name, ZEROS)["y"][0, 0]

    def wait_for_amount(self, amount):
        wait_until(lambda: self.amount() == amount)

    def wait_for_problem(self, text):
        self.server.wait_for_log(f"ERROR cannot load model '{self.name}'.*{text}")

    @contextmanager
    def traffic(self):
        """Keep calling the model. A failed call fails the test."""
        stop = threading.Event()

        def call():
            while not stop.wait(0.002):
                self.amount()

        with ThreadPoolExecutor() as pool:
            callers = [pool.submit(call) for _ in range(4)]
            try:
                yield
            finally:
                stop.set()
            for caller in callers:
                caller.result()


@pytest.fixture
def model(live):
    with Client(live.grpc_address) as client:
        model = LiveModel(live, client)
        yield model
        shutil.rmtree(model.folder)
        wait_until(lambda: not model.is_ready())


def test_swaps_and_a_rollback_under_load_fail_no_call(model):
    with model.traffic():
        for version, amount in [(2, 2), (10, 3), (10, 4)]:
            model.write(version, amount)
            model.wait_for_amount(amount)
        assert not model.is_ready(2)
        shutil.rmtree(model.folder / "10")
        model.wait_for_amount(2)


@pytest.mark.parametrize("version", [1, 2])
def test_a_half_copied_file_never_replaces_a_good_one(model, tmp_path, version):
    data = write_model(tmp_path / "new.onnx", adder(5)).read_bytes()
    (file := model.folder / f"{version}/model.onnx").parent.mkdir(exist_ok=True)
    with model.traffic():
        file.write_bytes(data[:40])
        model.wait_for_problem("it is not an ONNX file")
        assert model.amount() == 1
        assert model.server.http_status("/v2/health/ready") == 200
        file.write_bytes(data)
        model.wait_for_amount(5)
    assert metric(model.server, "graphferry_loads_total", model=model.name, outcome="failure") >= 1


def test_weights_that_arrive_late_or_are_overwritten_in_place(model, tmp_path):
    """They are large enough for onnxruntime to map their file."""
    proto = onnx.load(
        write_model(tmp_path / "m.onnx", "add (float[N, 2] x) => (float[M, 2] y) { y = Add(x, w) }")
    )
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.full((9999, 2), 6, "f"), "w"))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (model.folder / "2").mkdir()
    shutil.copy(tmp_path / "m.onnx", model.folder / "2/model.onnx")
    model.wait_for_problem("its external data 'weights' is missing")
    weights = model.folder / "2/weights"
    shutil.copy(tmp_path / "weights", weights)
    model.wait_for_amount(6)

    weights.write_bytes(bytes(8))
    model.wait_for_problem("(bounds|out of|size)")
    assert model.amount() == 6
    weights.write_bytes(np.full((9999, 2), 7, "f").tobytes())
    model.wait_for_amount(7)


def test_a_changed_config_takes_effect_and_a_broken_one_does_not(model):
    model.write(2, 2)
    model.wait_for_amount(2)
    (model.folder / "config.pbtxt").write_text("version_policy { specific { versions: 1 } }")
    model.wait_for_amount(1)
    with (model.folder / "config.pbtxt").open("a") as file:
        file.write(" max_batch_size:")
    model.wait_for_problem("config.pbtxt")
    assert model.amount() == 1


def test_the_old_version_finishes_its_calls(model):
    write_model(model.folder / "2/model.onnx", COUNTER)
    wait_until(lambda: model.is_ready(2))
    with triton.InferenceServerClient(model.server.grpc_address) as client, ThreadPoolExecutor() as pool:
        blocker = client.async_infer(model.name, tensors(steps=np.array(FOREVER)), lambda result, error: None)
        wait_until(lambda: metric(model.server, "graphferry_queued_calls", model=model.name) == 1)
        waiting = pool.submit(model.client.infer, model.name, {"steps": 3})
        wait_until(lambda: metric(model.server, "graphferry_queued_calls", model=model.name) == 2)
        model.write(3, 3)
        wait_until(lambda: model.is_ready(3))
        assert model.amount() == 3
        blocker.cancel()
        assert waiting.result()["total"] == 3


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_loading_and_unloading_on_request(model, protocol):
    module = {"grpc": triton, "http": tritonclient.http}[protocol]
    with module.InferenceServerClient(getattr(model.server, f"{protocol}_address")) as control:
        control.unload_model(model.name)
        model.write(2, 2)
        with pytest.raises(GraphferryError, match=r"UNAVAILABLE: .* has been unloaded"):
            model.amount()
        control.load_model(model.name)
        assert model.amount() == 2

        (model.folder / "3").mkdir()
        (model.folder / "3/model.onnx").write_bytes(b"corrupt")
        with pytest.raises(InferenceServerException, match="version 3: it is not an ONNX file"):
            control.load_model(model.name)
        assert model.amount() == 2
        with pytest.raises(InferenceServerException, match="'config' is not supported"):
            control.load_model(model.name, config="{}")
        with pytest.raises(InferenceServerException, match="there is no model"):
            control.load_model("absent")


def test_old_versions_are_freed_and_a_lost_repository_changes_nothing(tmp_path, caplog):
    def model_threads():
        return sum(thread.name == "model mortal" for thread in threading.enumerate())

    write_model(tmp_path / "repo/mortal/1/model.onnx", adder(1))
    settings = Settings(tmp_path / "repo", grpc_port=0, http_port=0, poll_seconds=0.02)
    with Server(settings) as server, Client(server.grpc_address) as client:
        write_model(tmp_path / "repo/mortal/2/model.onnx", adder(2))
        wait_until(lambda: client.infer("mortal", ZEROS, timeout=PATIENCE_S)["y"][0, 0] == 2)
        wait_until(lambda: model_threads() == 1)
        (tmp_path / "repo").rename(tmp_path / "gone")
        wait_until(lambda: "the models stay as they are" in caplog.text)
        assert client.infer("mortal", ZEROS)["y"][0, 0] == 2
