"""How many runs of a model overlap, and which of them get every core."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest

from graphferry import Client
from graphferry.server import Server, Settings
from graphferry.server.core import batcher as batching
from graphferry.server.core.cores import Cores
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.job import Job
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.workers.worker import Worker
from support.serving import COUNTER, FOREVER, PATIENCE_S, adder, metric, serve, wait_until, write_model

SPECS = {"x": TensorSpec("x", BY_NAME["UINT8"], (-1,))}
POLICY = batching.Policy(64, 1, borrows_cores=True, is_on_cpu=True, max_calls=99, max_bytes=10**6)


class Stepped:
    """A backend whose runs last until the test ends them, and then count as `run_ns` long."""

    signature = Signature(SPECS, SPECS, {})
    is_suspect = False
    most_calls = 99
    batch_sizes = ()

    def __init__(self, cores, run_ns=10**7, **policy):
        self.runs, self.answers, self._run_ns = queue.SimpleQueue(), queue.SimpleQueue(), run_ns
        self.batcher = batching.Batcher("m", "1", self, replace(POLICY, **policy), cores)
        self.submit()
        self.finish(self.next_run())

    def run(self, batch):
        batch.end = threading.Event()
        self.runs.put(batch)
        batch.end.wait(PATIENCE_S)
        rows = len(batch.jobs)
        batch.finish([([1] * rows, (rows,), bytes(rows))], 0, self._run_ns)

    def submit(self, count=1):
        plan = Plan(self.signature, [GivenInput("x", "UINT8", [1])], [])
        for _ in range(count):
            self.batcher.submit(Job(plan, [b"\0"], 1, list, self.answers.put))

    def next_run(self):
        return self.runs.get(timeout=PATIENCE_S)

    def finish(self, batch):
        batch.end.set()
        for _ in batch.jobs:
            self.answers.get(timeout=PATIENCE_S)
        if not self.batcher.totals().queued_calls:
            wait_until(lambda: not self.batcher._lanes)

    def start(self):
        self.submit()
        return self.next_run()


@pytest.fixture(autouse=True)
def never_stuck(monkeypatch):
    monkeypatch.setattr(batching, "_STUCK_NS", 10**18)


def test_a_lone_call_has_every_core_and_queued_calls_one_each():
    cores = Cores(3)
    model = Stepped(cores)
    runs = [model.start() for _ in range(3)]
    assert [run.has_all_cores for run in runs] == [True, False, False]
    model.submit(5)
    assert (cores.free, model.batcher._lanes) == (0, 3)
    model.finish(runs.pop())
    runs.append(model.next_run())
    assert len(runs[-1].jobs) == 5
    for run in runs:
        model.finish(run)
    assert cores.free == 3


def test_a_busy_model_borrows_idle_cores_and_gives_them_up():
    cores = Cores(2)
    busy, other = Stepped(cores), Stepped(cores)
    own, borrowed = busy.start(), busy.start()
    first = other.start()  # which waits for nobody
    assert not first.has_all_cores
    busy.submit(4)
    busy.finish(borrowed)
    wait_until(lambda: busy.batcher._lanes == 1)
    assert busy.runs.empty()

    other.finish(first)
    busy.finish(own)
    halves = [busy.next_run(), busy.next_run()]
    assert [len(run.jobs) for run in halves] == [2, 2]
    for run in halves:
        busy.finish(run)


@pytest.mark.parametrize("why", ["quick", "fixed threads", "suspect"])
def test_some_models_keep_to_one_lane(why):
    model = Stepped(Cores(4), run_ns=1000 if why == "quick" else 10**7, borrows_cores=why != "fixed threads")
    model.is_suspect = why == "suspect"
    first = model.start()
    model.submit(6)
    assert model.batcher._lanes == 1
    model.finish(first)
    second = model.next_run()
    assert len(second.jobs) == 6
    model.finish(second)


def test_a_quick_model_does_not_queue_behind_a_run_that_is_stuck(monkeypatch):
    model = Stepped(Cores(2), run_ns=1000)
    stuck = model.start()
    monkeypatch.setattr(batching, "_STUCK_NS", -1)
    model.finish(model.start())
    model.finish(stuck)


def test_endless_calls_on_every_core_hold_up_no_other_model(tmp_path):
    names = [f"count{n}" for n in range(min(psutil.cpu_count(), 4) + 1)]
    for name in names:
        write_model(tmp_path / name / "1/model.onnx", COUNTER)
    write_model(tmp_path / "add/1/model.onnx", adder(1))
    with (
        ThreadPoolExecutor(len(names)) as callers,
        serve(tmp_path, "--workers=1", "--drain-seconds=0") as server,
        Client(server.grpc_address) as client,
    ):
        endless = [callers.submit(client.infer, name, {"steps": np.int64(FOREVER)}) for name in names]
        wait_until(lambda: metric(server, "graphferry_queued_calls") == len(names))
        for n in range(20):
            assert client.infer("add", {"x": np.float32([[n, 0]])})["y"].tolist() == [[n + 1, 1]]
        assert not any(call.done() for call in endless)


def test_a_model_is_opened_for_one_thread_too_once_calls_queue(tmp_path, monkeypatch):
    requests, call = [], Worker.call

    def spy(self, method, *arguments, **more):
        result = call(self, method, *arguments, **more)
        requests.append(method)
        return result

    monkeypatch.setattr(Worker, "call", spy)
    monkeypatch.setattr("graphferry.server.repository.load.usable_cores", lambda: 2)
    file = write_model(tmp_path / "count.onnx", COUNTER)
    with Server(Settings(file, grpc_port=0, http_port=0)) as server, Client(server.grpc_address) as client:

        def count(steps):
            return client.infer("count", {"steps": np.int64(steps)})["total"]

        assert count(5) == 5
        assert "use_other_threads" not in requests
        with ThreadPoolExecutor(4) as callers:
            steps = list(range(2000, 2008))
            wait_until(lambda: list(callers.map(count, steps)) != steps or "use_other_threads" in requests)
            assert list(callers.map(count, steps)) == steps
        assert requests.count("use_other_threads") == 1
