"""A load that takes for ever holds up no other model, and no shutdown."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
import tritonclient.grpc as triton

from graphferry.server import Server, Settings
from graphferry.server.repository import turns
from support.serving import (
    COUNTER,
    FOREVER,
    PATIENCE_S,
    SERVE,
    RunningServer,
    adder,
    http_call,
    http_status,
    metric,
    tensors,
    wait_until,
    write_model,
)


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_S", [0, 0.01, 0.01])


class Gate:
    """Work that lasts until a test lets it end."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self):
        self.reached.set()
        assert self.opened.wait(PATIENCE_S)

    def convert(self, source, out_dir):
        self()
        write_model(out_dir / "model.onnx", adder(9))


@contextmanager
def stuck_at_start(root):
    """Yield a server that is still in its start, at the export of `a_slow`."""
    (root / "a_slow/1").mkdir(parents=True)
    (root / "a_slow/1/net.toy").touch()
    write_model(root / "quick/1/model.onnx", adder(1))
    gate = Gate()
    settings = Settings(
        root, grpc_port=0, http_port=0, poll_seconds=0.02, model_control=True, in_process=True
    )
    server = Server(settings, convert=gate.convert)
    with ThreadPoolExecutor() as pool:
        server.started = pool.submit(server.__enter__)
        try:
            assert gate.reached.wait(PATIENCE_S)
            yield server, gate
        finally:
            gate.opened.set()
            server.started.result().__exit__()


def is_ready(server, route):
    return http_status(server.http_address, f"/v2/{route}/ready") == 200


def control(server, name, action):
    assert http_call(server.http_address, f"/v2/repository/models/{name}/{action}", {})[0] == 200


def test_other_models_load_change_and_unload_meanwhile(tmp_path):
    with stuck_at_start(tmp_path) as (server, gate):
        wait_until(lambda: is_ready(server, "models/quick"))
        write_model(tmp_path / "quick/2/model.onnx", adder(2))
        wait_until(lambda: is_ready(server, "models/quick/versions/2"))
        control(server, "quick", "unload")
        assert not is_ready(server, "models/quick")
        control(server, "quick", "load")
        assert is_ready(server, "models/quick")

        assert not is_ready(server, "health")
        gate.opened.set()
        wait_until(lambda: is_ready(server, "health"))


def test_an_unload_overtakes_the_models_own_load(tmp_path):
    with stuck_at_start(tmp_path) as (server, gate):
        control(server, "a_slow", "unload")
        server.started.result(PATIENCE_S)
        assert is_ready(server, "health")
        gate.opened.set()
        wait_until(lambda: metric(server, "graphferry_loads_total", model="a_slow"))
        wait_until(lambda: not any(thread.name == "load" for thread in threading.enumerate()))
        assert not is_ready(server, "models/a_slow")
        control(server, "a_slow", "load")
        assert is_ready(server, "models/a_slow")


@pytest.mark.parametrize(
    ("running", "next_load", "has_to_wait"),
    [
        ({"a": 1}, ("b", 1), False),
        ({"a": 1}, ("a", 1), True),
        ({"a": 1000}, ("b", 25), False),
        ({"a": 25}, ("b", 1000), False),
        ({"a": 1000}, ("b", 26), True),
        ({"a": 1, "b": 1, "c": 1}, ("d", 1), True),
    ],
)
def test_which_loads_overlap(running, next_load, has_to_wait):
    rests = []
    queue = turns.Turns(spare_memory=100, on_rest=lambda: rests.append(1))
    gates = [Gate() for _ in running]
    for (model, size), gate in zip(running.items(), gates, strict=True):
        queue.submit(model, size, gate)
        assert gate.reached.wait(PATIENCE_S)
    load = queue.submit(*next_load, lambda: None)
    if len(running) < len(turns.PATIENCE_S):
        queue.submit("behind it", 0, lambda: None).result(PATIENCE_S)
    if has_to_wait:
        assert not load.done()
        assert not rests
    else:
        load.result(PATIENCE_S)
    for gate in gates:
        gate.opened.set()
    load.result(PATIENCE_S)
    wait_until(lambda: rests)


def test_quick_loads_run_one_at_a_time_in_order(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_S", [0, PATIENCE_S])
    queue, events = turns.Turns(100, lambda: None), []

    def work(number):
        events.append(number)
        threading.Event().wait(0.001)
        events.append(number)

    for load in [queue.submit(n, 0, lambda n=n: work(n)) for n in range(20)]:
        load.result(PATIENCE_S)
    assert events == sorted(2 * list(range(20)))


# It makes every export endless, with a scratch folder of its own as for an archive.
ENDLESS_EXPORT = """
import sys, threading, graphferry
from graphferry.scratch import scratch_folder

def export(*_, **__):
    with scratch_folder():
        print("stuck", file=sys.stderr, flush=True)
        threading.Event().wait()

graphferry.export = export
"""

ONE_ENDLESS_OPERATOR = """
pool (int64[4] size) => (float[N, C, H, W] y) {
    x = ConstantOfShape(size)
    y = MaxPool<kernel_shape = [1000, 1000]>(x)
}"""


@contextmanager
def ended_by_sigterm(folder, *flags):
    """Serve `folder/repo`. After the block it has to exit with status 0, and leave nothing behind."""
    (folder / "tmp").mkdir()
    command = [*SERVE, folder / "repo", "--grpc-port=0", "--http-port=0", "--drain-seconds=0.1", *flags]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(folder / "tmp")}, stderr=log)
    server = RunningServer(process, folder / "log")
    try:
        addresses = server.wait_for_log(r"gRPC on (\S+) .* HTTP on (\S+:\d+)\D")
        server.grpc_address, server.http_address = addresses.groups()
        yield server
        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert process.wait(PATIENCE_S / 2) == 0, server.log  # sooner than a sample's run is given up
    finally:
        process.kill()
        process.wait()
    assert "Traceback" not in server.log, server.log
    assert "cannot load" not in server.log, server.log
    assert not list((folder / "tmp").glob("graphferry*"))
    wait_until(lambda: not any(map(is_alive, children)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("flags", [[], ["--in-process"]], ids=str)
def test_a_shutdown_during_an_export(tmp_path, flags):
    (tmp_path / "plugin.py").write_text(ENDLESS_EXPORT)
    write_model(tmp_path / "repo/net.toy", adder(1))
    with ended_by_sigterm(tmp_path, "--plugin", tmp_path / "plugin.py", *flags) as server:
        server.wait_for_log("stuck")


def test_a_shutdown_while_a_later_version_replays_its_samples(tmp_path):
    write_model(tmp_path / "repo/1/model.onnx", adder(1))
    write_model(tmp_path / "repo/.2/model.onnx", COUNTER)
    run = {"0/in/steps": np.int64(FOREVER), "0/out/total": np.int64(FOREVER)}
    np.savez(tmp_path / "repo/.2/samples.npz", format=1, rtol=0, atol=0, **run)
    with ended_by_sigterm(tmp_path, "--poll-seconds=0.02") as server:
        server.wait_for_log("INFO ready")
        (tmp_path / "repo/.2").rename(tmp_path / "repo/2")
        wait_until(lambda: len(list((tmp_path / "tmp").rglob("model.onnx"))) == 2)


def test_a_shutdown_inside_one_operator_in_process(tmp_path):
    write_model(tmp_path / "repo/model.onnx", ONE_ENDLESS_OPERATOR)
    with ended_by_sigterm(tmp_path, "--in-process") as server:
        server.wait_for_log("INFO ready")
        client = triton.InferenceServerClient(server.grpc_address)
        client.async_infer("repo", tensors(size=np.array([1, 1, 3000, 3000])), lambda result, error: None)
        wait_until(lambda: metric(server, "graphferry_queued_calls"))
    client.close()
    assert "out of time" in server.log
