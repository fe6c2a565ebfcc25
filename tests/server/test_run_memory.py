"""The cap on a run's memory, under a budget of 1 GiB."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc.service_pb2_grpc import GRPCInferenceServiceStub

from graphferry import Client, GraphferryError
from support.serving import metric, serve, wait_until, write_model

MIB = 1 << 20
BUDGET = 1024 * MIB
GRAPHS = {
    # Holds as many floats as it is asked to, for a moment.
    "hold": """
        hold (int64[1] size) => (float y) {
            ones = ConstantOfShape<value = float[1] {1}>(size)
            y = ReduceMax<keepdims = 0>(ones)
        }""",
    "count": """
        count (int32 size) => (int32[N] y) <int32 zero = {0}, int32 one = {1}> {
            y = Range(zero, size, one)
        }""",
    "same": "same (uint8[N] x) => (uint8[N] y) { y = Identity(x) }",
    "measure": "measure (string[N] x) => (int64[1] y) { y = Shape(x) }",
    "words": "words (string[N] x) => (string[N] y) { y = Identity(x) }",
}
# Holds 20 such tensors at once. They are small enough to come from the heap.
GRAPHS["pile"] = f"""
    pile (int64[1] size) => (float y) {{
        z0 = ConstantOfShape(size)
        {" ".join(f"z{n + 1} = Relu(z{n})" for n in range(19))}
        sum = Sum({", ".join(f"z{n}" for n in range(20))})
        y = ReduceMax<keepdims = 0>(sum)
    }}"""
GRAPHS["hold_too"] = GRAPHS["hold"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("memory")
    for name, graph in GRAPHS.items():
        write_model(root / name / "1/model.onnx", graph)
    with serve(root, f"--memory-bytes={BUDGET}", "--workers=2") as server:
        yield server
        assert metric(server, "graphferry_worker_deaths_total") == 0


@pytest.fixture
def client(server):
    with Client(server.grpc_address) as client:
        yield client


def hold(client, size, model="hold"):
    return client.infer(model, {"size": [size // 4]})["y"]


def resident(server):
    front = psutil.Process(server.process.pid)
    return sum(x.memory_info().rss - x.memory_info().shared for x in (front, *front.children(recursive=True)))


@pytest.mark.parametrize("size", [BUDGET, 1 << 50])
def test_a_run_past_the_budget_is_refused(client, size):
    with pytest.raises(GraphferryError, match=r"RESOURCE_EXHAUSTED.*--memory-bytes"):
        hold(client, size)
    assert hold(client, 4) == 1


def test_a_run_may_have_most_of_the_budget_and_gives_it_back(server, client):
    assert hold(client, 560 * MIB) == 1
    assert resident(server) < 350 * MIB
    assert metric(server, "graphferry_reserved_memory_bytes") < 500 * MIB


def test_what_one_run_has_freed_is_not_left_open_to_the_next(server, client):
    for size in (25, 22, 24):
        assert hold(client, size * MIB, "pile") == 0
        assert resident(server) < 350 * MIB
    workers = psutil.Process(server.process.pid).children(recursive=True)
    assert max(worker.memory_info().data for worker in workers) < 1200 * MIB  # nor piled up


def test_a_model_that_keeps_needing_a_grant_keeps_it_until_another_needs_all(server, client):
    def faults():
        workers = psutil.Process(server.process.pid).children(recursive=True)
        return sum(int(Path(f"/proc/{worker.pid}/stat").read_text().split()[9]) for worker in workers)

    for _ in range(5):
        hold(client, 5 * MIB, "pile")
    before = faults()
    hold(client, 5 * MIB, "pile")
    assert faults() - before < 2000  # of its 25,000 pages
    assert [hold(client, 560 * MIB, model) for model in ("hold", "hold_too")] == [1, 1]


def test_runs_that_do_not_fit_together_take_turns(client):
    with ThreadPoolExecutor() as callers:
        calls = [callers.submit(hold, client, 400 * MIB, model) for model in ("hold", "hold_too") * 2]
        assert [call.result() for call in calls] == [1] * 4


def test_an_answer_needs_room_for_its_copy_too(server, client):
    with pytest.raises(GraphferryError, match=r"RESOURCE_EXHAUSTED.*outputs of this call"):
        client.infer("count", {"size": np.int32(450 * MIB // 4)})
    assert resident(server) < 350 * MIB
    assert np.array_equal(client.infer("count", {"size": np.int32(10 * MIB)})["y"], np.arange(10 * MIB))


def test_tensors_of_any_size_cross_whole_as_the_shared_memory_grows_and_shrinks(client):
    random = np.random.default_rng(0)
    edges = [size + offset for size in (1 << 17, 1 << 18, 1 << 20, 16 * MIB) for offset in (-1, 0, 1)]
    for size in random.permutation([0, 1, 63, 64, *edges]):
        x = np.frombuffer(random.bytes(size), np.uint8)
        assert np.array_equal(client.infer("same", {"x": x})["y"], x)


def test_many_strings_are_split_and_checked_in_the_worker(server, client):
    words = np.array([b"%d" % n for n in range(20_000)], object)
    assert np.array_equal(client.infer("words", {"x": words})["y"], words)
    with grpc.insecure_channel(server.grpc_address) as channel:
        request = pb.ModelInferRequest(model_name="words", raw_input_contents=[b"\1\0\0\0a" * 19_999])
        request.inputs.add(name="x", datatype="BYTES", shape=[20_000])
        with pytest.raises(grpc.RpcError, match=r"(?s)INVALID_ARGUMENT.*input 'x' has 99995 bytes"):
            GRPCInferenceServiceStub(channel).ModelInfer(request)


def test_a_large_file_is_not_copied_too_often(client):
    assert client.infer("measure", {"x": np.array([bytes(110 * MIB)], object)})["y"] == [1]


def test_an_idle_server_reserves_little_more_than_it_holds(server, client):
    hold(client, 20 * MIB)
    margin = BUDGET / 16 + 32 * MIB
    wait_until(lambda: metric(server, "graphferry_reserved_memory_bytes") < resident(server) + margin)
