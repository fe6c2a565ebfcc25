"""The models on a card share one budget."""

import contextlib
from functools import partial

import numpy as np
import pytest

from graphferry import Client, GraphferryError
from graphferry.runtime.cuda import memory
from graphferry.runtime.errors import OutOfMemory
from graphferry.runtime.options import CudaOptions, Options
from graphferry.runtime.runner import Runner
from support.serving import http_call, metric, serve, wait_until, write_model

MIB = 1 << 20
BUDGET = 40 * MIB


def spreader(folder, weight_mib=0):
    """A row takes a MiB on the card, although its input and its output are small."""
    graph = f"""
    g (float[N, 1] x) => (float[N, 1] y) <int64[2] size = {{1, {MIB // 4}}}, int64[1] axis = {{1}}> {{
        wide = Expand(x, size)
        sums = ReduceSum(wide, axis)
        one = Constant <value_float = 1.0> ()
        count = Constant <value_ints = [{max(1, weight_mib * MIB // 4)}]> ()
        weights = Expand(one, count)
        scaled = Mul(sums, weights)
        y = ReduceMax(scaled, axis)
    }}"""
    return write_model(folder / "model.onnx", graph)


def rows(count):
    return {"x": np.ones((count, 1), np.float32)}


def opened(file, captures_graphs):
    cuda = CudaOptions(memory_bytes=BUDGET, captures_graphs=captures_graphs)
    return partial(Runner(file, Options(device="cuda", cuda=cuda)).run, None)


def on_card(gpu):
    return gpu.counts().device_bytes[0]


@pytest.mark.on_gpu
@pytest.mark.parametrize("captures_graphs", [False, True])
def test_models_together_keep_to_the_budget(gpu, tmp_path, captures_graphs):
    first, second = (opened(spreader(tmp_path), captures_graphs) for _ in range(2))
    for _ in range(3):
        first(rows(30))
    assert 30 * MIB < memory.measure(0) == pytest.approx(on_card(gpu), rel=0.001)

    with contextlib.suppress(OutOfMemory):  # A worker then tries again.
        second(rows(30))
    second(rows(30))
    memory.keep_to_budget(0)
    assert on_card(gpu) < BUDGET

    first(rows(30))
    with pytest.raises(OutOfMemory, match=r"on the GPU \(--gpu-memory-bytes"):
        first(rows(41))
    assert on_card(gpu) < MIB
    for _ in range(3):
        first(rows(30))
    assert not gpu.counts().misuses


@pytest.mark.on_gpu
def test_weights_that_do_not_fit_beside_the_others(tmp_path):
    file = spreader(tmp_path, weight_mib=25)
    first = opened(file, False)
    with pytest.raises(GraphferryError, match="--gpu-memory-bytes"):
        opened(file, False)
    del first
    opened(file, False)


@pytest.mark.slow
def test_a_call_over_the_budget_leaves_the_server_well(gpu, tmp_path):
    for name in "ab":
        spreader(tmp_path / name / "1")
    flags = ["--device=cuda", f"--gpu-memory-bytes={BUDGET}"]
    with serve(tmp_path, *flags, env=gpu.environment) as server, Client(server.grpc_address) as client:
        with pytest.raises(GraphferryError, match=r"RESOURCE_EXHAUSTED.*--gpu-memory-bytes"):
            client.infer("a", rows(100))
        for name in "aba":
            assert client.infer(name, rows(30))["y"].shape == (30, 1)
        assert metric(server, "graphferry_gpu_memory_budget_bytes", gpu="0") == BUDGET
        assert 0 < metric(server, "graphferry_gpu_memory_used_bytes", gpu="0") <= BUDGET
        assert not metric(server, "graphferry_worker_deaths_total")


@pytest.mark.slow
def test_the_metric_falls_when_a_model_in_the_front_is_unloaded(gpu, tmp_path):
    spreader(tmp_path / "a" / "1")
    with serve(tmp_path, "--device=cuda", "--in-process", "--model-control", env=gpu.environment) as server:
        used = partial(metric, server, "graphferry_gpu_memory_used_bytes", gpu="0")
        assert used() >= MIB
        assert http_call(server.http_address, "/v2/repository/models/a/unload", {})[0] == 200
        wait_until(lambda: used() == 0)
