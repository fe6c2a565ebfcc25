"""What only a card can show: with bad indices, graphs, padding and streams, it does as the CPU does."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx

from gpu_steps.cases import Case, Trial, op_feeds, op_model
from graphferry import Client
from graphferry.runtime.errors import InputsRejected
from graphferry.runtime.runner import Runner
from support.op_suites import SUITES
from support.serving import serve

SIZES = (1, 2, 4, 8)
# Each reads or writes the rows of `x`, [4, 3], at the indices `i`, [2, 1].
INDEXING = {
    "Gather": "y = Gather(x, i)",
    "GatherElements": "y = GatherElements(x, i)",
    "GatherND": "y = GatherND(x, i)",
    "ScatterElements": "new = Cast<to = 1>(i) y = ScatterElements(x, i, new)",
    "ScatterND": "c = Cast<to = 1>(i) new = Concat<axis = 1>(c, c, c) y = ScatterND(x, i, new)",
}
INDICES = {"fed": "i = Cast<to = 7>(at)", "computed": "product = MatMul(at, one) i = Cast<to = 7>(product)"}
STREAMS = {"left": "one", "right": "another"}  # of the nodes that make these values
_FEATURES = "a = Conv<pads = [1, 1, 1, 1]>(x, filter) b = Relu(a) c = GlobalAveragePool(b) d = Flatten(c)"
NETWORKS = {
    "whole": f"{_FEATURES} e = MatMul(d, matrix) y = Tanh(e)",
    "with-a-data-dependent-end": f"{_FEATURES} e = MatMul(d, matrix) f = Floor(e) g = Relu(f) h = NonZero(g)"
    " i = Cast<to = 1>(h) j = ReduceL1<keepdims = 0>(i) k = Sub(j, j) y = Add(e, k)",
    "on-streams": f"{_FEATURES} left = MatMul(d, matrix) e = Sin(d) right = MatMul(e, matrix)"
    " y = Sub(left, right)",
}


def _model(graph: str, **weights: Any) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(array), name))
    for node in model.graph.node:
        if stream := STREAMS.get(node.output[0]):
            node.metadata_props.add(key="graphferry.stream", value=stream)
    return model.SerializeToString()


def _network(name: str) -> bytes:
    normal = np.random.default_rng(0).normal
    graph = f"g (float[N, 3, 32, 32] x) => (float[N, 5] y) {{ {NETWORKS[name]} }}"
    return _model(graph, filter=normal(0, 0.2, (8, 3, 3, 3)), matrix=normal(size=(8, 5)))


def _pictures(seed: int, rows: int) -> dict[str, Any]:
    """Each row has a brightness of its own, so that another's answer is a wrong one."""
    random = np.random.default_rng(seed)
    return {"x": np.float32(random.normal(random.normal(size=(rows, 3, 1, 1)), 1, (rows, 3, 32, 32)))}


def _assert_close(ours: list[Any], on_cpu: list[Any], note: object) -> None:
    for got, wanted in zip(ours, on_cpu, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True, err_msg=str(note))


def _refusal(runner: Runner, feeds: dict[str, Any]) -> str | None:
    try:
        runner.run(None, feeds)
    except InputsRejected as error:
        return str(error)
    return None


def _bad_index(op: str, source: str, captures: bool, trial: Trial) -> None:
    rank = "A, B, C" if op == "Gather" else "A, B"
    graph = f"g (float[4, 3] x, float[2, 1] at) => (float[{rank}] y) {{ {INDICES[source]} {INDEXING[op]} }}"
    model = _model(graph, **({"one": [[1]]} if source == "computed" else {}))
    ours, cpu = trial.open(model, captures_graphs=captures), trial.open_on_cpu(model)
    x = np.arange(12, dtype="float32").reshape(4, 3)
    for index in (1, 2, -1, 3, 4, 2, -5, 2**30, 1):  # Any capture has been made before the first bad one.
        feeds = {"x": x + index % 7, "at": np.float32([[0], [index]])}
        got, wanted = _refusal(ours, feeds), _refusal(cpu, feeds)
        assert got == wanted, f"at index {index} the error is {got!r}, and on the CPU {wanted!r}"
        if not wanted:
            _assert_close(ours.run(None, feeds), cpu.run(None, feeds), f"index {index}")


def _in_turn(name: str, captures: bool, threads: int, trial: Trial) -> None:
    model = _network(name)
    ours, cpu = trial.open(model, captures_graphs=captures, batch_sizes=SIZES), trial.open_on_cpu(model)

    def call_often(thread: int) -> None:
        instance = ours.instance()
        calls = [_pictures(100 * thread + turn, rows) for turn, rows in enumerate([*SIZES, 3] * 8)]
        answers = [instance.run(["y"], feeds) for feeds in calls]  # A later run must not overwrite one.
        for turn, (feeds, answer) in enumerate(zip(calls, answers, strict=True)):
            _assert_close(answer, cpu.run(None, feeds), f"run {turn}")

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(call_often, range(threads)))
    if captures and trial.device == "cuda" and name != "on-streams":
        assert ours.captures_graphs, "the answers are right, but no graph was replayed"


def _served(name: str, trial: Trial) -> None:
    (file := trial.folder / "model.onnx").write_bytes(_network(name))
    calls, cpu = [_pictures(seed, 1 + seed % 3) for seed in range(200)], trial.open_on_cpu(file)
    with (
        serve(file, "--name=model", f"--device={trial.device}") as server,
        Client(server.grpc_address) as client,
        ThreadPoolExecutor(12) as pool,
    ):
        answers = list(pool.map(lambda feeds: client.infer("model", feeds)["y"], calls))
    for number, (feeds, answer) in enumerate(zip(calls, answers, strict=True)):
        _assert_close([answer], cpu.run(None, feeds), f"call {number}")


def _op_with_graphs(suite: Any, trial: Trial) -> None:
    """Whether or not the op can be captured, a run must see its own inputs, on the host as on the card."""
    drawn = suite.large[0]
    model = op_model(suite.op, drawn)
    ours, cpu = trial.open(model, captures_graphs=True).instance(), trial.open_on_cpu(model)
    changed = [
        [np.flip(x, 0).copy() if place == changing else x for place, x in enumerate(drawn.inputs)]
        for changing in range(len(drawn.inputs))
    ]
    for turn, inputs in enumerate([drawn.inputs] * 4 + changed):
        feeds = op_feeds(suite.op, inputs)
        suite.assert_equal(ours.run(cpu.output_names, feeds), cpu.run(None, feeds), f"run {turn}")


def _op_with_odd_numbers(suite: Any, trial: Trial) -> None:
    for seed in range(10):
        drawn = suite.hostile(seed)
        if drawn.attributes == suite.drawn(seed).attributes:  # or it may not load
            model, feeds = op_model(suite.op, drawn), op_feeds(suite.op, drawn.inputs)
            got, wanted = _refusal(trial.open(model), feeds), _refusal(trial.open_on_cpu(model), feeds)
            assert got == wanted, f"with seed {seed} the error is {got!r}, and on the CPU {wanted!r}"


def behaviours() -> Iterator[Case]:
    def case(family: str, member: str, check: Any, *arguments: Any) -> Case:
        return Case("behaviours", family, member, functools.partial(check, *arguments))

    ways = {"plain": False, "graphs": True}
    for name in NETWORKS:
        yield case("served", name, _served, name)
        for way, captures in ways.items():
            yield case("one-thread", f"{name}-{way}", _in_turn, name, captures, 1)
            yield case("four-threads", f"{name}-{way}", _in_turn, name, captures, 4)
    for op in INDEXING:
        for source in INDICES:
            for way, captures in ways.items():
                yield case(op, f"bad-index-{source}-{way}", _bad_index, op, source, captures)
    for op, suite in SUITES.items():
        if suite.cuda:
            yield case(op, "odd-numbers", _op_with_odd_numbers, suite)
            yield case(op, "graphs", _op_with_graphs, suite)
