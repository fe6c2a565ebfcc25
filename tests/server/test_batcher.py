"""Which calls share a run, with a model that the test starts and stops."""

import itertools
import queue
import threading

import numpy as np
import pytest

from graphferry.server.core import batcher as batching
from graphferry.server.core import pace
from graphferry.server.core.contents import from_raw, to_raw
from graphferry.server.core.cores import Cores
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.job import Job
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.workers.local import LocalModel
from graphferry.server.workers.model import Model
from support.serving import PATIENCE_S


def specs(*names, datatype="INT64", optional=False):
    return {name: TensorSpec(name, BY_NAME[datatype], None, optional) for name in names}


class Pretend(LocalModel):
    """A backend that has `instance` in place of onnxruntime."""

    def __init__(self, signature, instance):
        self._model = Model.__new__(Model)
        self._model.signature = self.signature = signature
        self._model.instance = lambda has_all_cores: instance
        self._model._counted_by = {}
        self._run_seconds = 0

    def close(self):
        del self._model


class Harness:
    """A batcher that is busy with a first call until `answers` is called."""

    def __init__(self, function, datatype="INT64", instances=1):
        self.signature = Signature(
            specs("a", "b", datatype=datatype),
            specs("y", "z", datatype=datatype),
            specs("bias", optional=True),
        )
        self.function, self.rows, self.slots = function, [], []
        self.entered, self.gate = threading.Semaphore(0), threading.Event()
        policy = batching.Policy(
            4, instances, borrows_cores=False, is_on_cpu=False, max_calls=99, max_bytes=10**6
        )
        self.batcher = batching.Batcher("m", "1", Pretend(self.signature, self), policy, Cores(1))
        first = [1] if datatype == "INT64" else [b""]
        for _ in range(instances):
            self.submit(a=first, b=first)
            assert self.entered.acquire(timeout=PATIENCE_S)
        self.slots.clear()

    def run(self, names, feeds, interrupt):
        if self.gate.is_set():
            self.rows.append(len(feeds["a"]))
        self.entered.release()
        self.gate.wait(PATIENCE_S)
        y = self.function(**feeds)
        return [y if name == "y" else -y for name in names]

    def submit(self, *outputs, **inputs):
        dtype = self.signature.input("a").datatype.dtype
        arrays = {name: np.array(value, dtype) for name, value in inputs.items()}
        datatypes = {name: self.signature.input(name).datatype for name in inputs}
        given = [GivenInput(name, datatypes[name].name, x.shape) for name, x in arrays.items()]
        plan = Plan(self.signature, given, outputs or ["y"])
        contents = [to_raw(x, datatypes[name]) for name, x in arrays.items()]

        def encode(results):
            pairs = zip(plan.outputs, results, strict=True)
            return {spec.name: from_raw(x.raw, spec.datatype, x.shape).tolist() for spec, x in pairs}

        self.slots.append(slot := queue.SimpleQueue())
        self.batcher.submit(Job(plan, contents, 100, encode, slot.put))

    def answers(self):
        return [outputs["y"] for outputs in self.named_answers()]

    def named_answers(self):
        self.gate.set()
        answers = [slot.get(timeout=PATIENCE_S) for slot in self.slots]
        self.batcher.close()
        return answers


@pytest.fixture(autouse=True)
def no_time_limit(monkeypatch):
    monkeypatch.setattr(pace, "_BATCH_BUDGET_NS", 10**18)


def add(a, b, bias=0):
    return a + b + bias


def test_rows_fill_a_batch_and_a_larger_call_runs_alone():
    harness, counts = Harness(add), [1, 3, 2, 5, 1, 1]
    for n, rows in enumerate(counts):
        harness.submit(a=np.arange(rows), b=[10 * n] * rows)
    assert harness.answers() == [list(range(10 * n, 10 * n + rows)) for n, rows in enumerate(counts)]
    assert harness.rows == [4, 2, 5, 2]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ({"a": [1], "b": [1, 2]}, [2, 3]),
        ({"a": [1], "b": [1], "bias": [5]}, [7]),
        ({"a": np.zeros(0, np.int64), "b": np.zeros(0, np.int64)}, []),
    ],
)
def test_calls_outside_the_proof_run_alone(inputs, expected):
    harness = Harness(add)
    for _ in range(2):
        harness.submit(**inputs)
    assert harness.answers() == [expected] * 2
    assert len(harness.rows) == 2


def test_inputs_in_another_order_are_not_confused():
    harness = Harness(lambda a, b: a - b)
    harness.submit(a=[5], b=[1])
    harness.submit(b=[1], a=[5])
    assert harness.answers() == [[4], [4]]


def test_calls_that_ask_for_different_outputs_never_share_a_batch():
    harness = Harness(add)
    for n, outputs in enumerate([["y"], ["z"], ["y"], ["z"], ["y", "z"], ["z", "y"]], start=1):
        harness.submit(*outputs, a=[n], b=[0])
    expected = [
        {"y": [1]},
        {"z": [-2]},
        {"y": [3]},
        {"z": [-4]},
        {"y": [5], "z": [-5]},
        {"y": [6], "z": [-6]},
    ]
    assert harness.named_answers() == expected
    assert harness.rows == [2, 2, 1, 1]


def test_strings_are_stacked():
    harness = Harness(lambda a, b: a + b, "BYTES")
    harness.submit(a=[b"x", b""], b=[b"yy", b"z"])
    harness.submit(a=[b"long"], b=[b"er"])
    assert harness.answers() == [[b"xyy", b"z"], [b"longer"]]
    assert harness.rows == [3]


def test_outputs_without_a_row_for_each_row_turn_batching_off(caplog):
    harness = Harness(lambda a, b: np.concatenate([a, b]))
    for n in range(6):
        harness.submit(a=[n], b=[-n])
    assert harness.answers() == [[n, -n] for n in range(6)]
    assert harness.rows[-2:] == [1, 1]
    assert "batching is now off for model 'm'" in caplog.text


@pytest.mark.parametrize(
    ("budget_ns", "budget_runs", "rows"), [(3500, 1, [3, 4, 1]), (1, 1, [1] * 8), (1, 2, [2, 4, 2])]
)
def test_batches_grow_only_while_they_fit_the_time_budget(monkeypatch, budget_ns, budget_runs, rows):
    monkeypatch.setattr(
        "graphferry.server.workers.model.monotonic_ns", itertools.count(0, 1000).__next__
    )  # every run takes as long
    monkeypatch.setattr(pace, "_BATCH_BUDGET_NS", budget_ns)
    monkeypatch.setattr(pace, "_BATCH_BUDGET_RUNS", budget_runs)
    harness = Harness(add)
    for _ in range(8):
        harness.submit(a=[1], b=[1])
    assert harness.answers() == [[2]] * 8
    assert harness.rows == rows


def test_instances_run_at_the_same_time():
    harness = Harness(add, instances=3)  # returns once three runs are under way
    harness.submit(a=[1], b=[2])
    assert harness.answers() == [[3]]
