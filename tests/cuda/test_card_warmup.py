"""Once a model has loaded on a GPU, no batch builds a plan."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from graphferry import Client
from graphferry.runtime.cuda import convolutions
from graphferry.runtime.cuda.convolutions import Timing
from graphferry.runtime.options import CudaOptions, Options
from graphferry.samples import file as samples
from graphferry.server.repository.outline import read_outline
from graphferry.server.workers.local import LocalModel
from graphferry.server.workers.recipe import Recipe
from support.serving import metric, serve, wait_until, write_model

SIZES = (1, 2, 4, 8, 16, 32, 64)


def network(side=6, last="Relu(wide)"):
    return f"""
    g (float[N, 1, {side}, {side}] x) => (float[N, 1, ?, ?] y) <float[1, 1, 2, 2] w = {{1, 2, 3, 4}}> {{
        narrow = Conv<strides = [2, 2]>(x, w)
        wide = ConvTranspose<strides = [2, 2]>(narrow, w)
        y = {last}
    }}"""


def recipe_of(folder, graph, captures_graphs=False, **fields):
    file = write_model(folder / "model.onnx", graph)
    options = Options(device="cuda", cuda=CudaOptions(batch_sizes=SIZES, captures_graphs=captures_graphs))
    recipe = Recipe("m", "1", file, 0, read_outline(file.read_bytes()).traits, None, options, None, 30)
    return replace(recipe, **fields)


def opened(recipe):
    return LocalModel(recipe, lambda _: None, 0)


def new_plans(gpu, model, side):
    before = gpu.counts()
    for rows in SIZES:
        model._model.instance().run(["y"], {"x": np.ones((rows, 1, side, side), np.float32)})
    return (gpu.counts() - before).plans


@pytest.mark.on_gpu
def test_free_sizes_come_from_the_config(gpu, tmp_path):
    model = opened(recipe_of(tmp_path, network("?"), stated_shapes={"x": (1, 10, 10)}))
    assert new_plans(gpu, model, 10) == 0
    assert new_plans(gpu, model, 12) == 2 * len(SIZES)


@pytest.mark.on_gpu
def test_free_sizes_come_from_a_sample_even_once_it_is_gone(gpu, tmp_path):
    file, zeros = tmp_path / "samples.npz", np.zeros((3, 1, 10, 10), np.float32)
    samples.write(file, samples.Samples([samples.Run({"x": zeros}, {"y": zeros})], 0, 0))
    recipe = recipe_of(tmp_path, network("?"), samples_file=file)
    with patch("graphferry.server.workers.warmup._replay"):  # which would compare values
        first = opened(recipe)
        file.unlink()
        again = opened(first.recipe)
    assert [new_plans(gpu, model, 10) for model in (first, again)] == [0, 0]


@pytest.mark.on_gpu
@pytest.mark.parametrize(("run_s", "search"), [(1, "EXHAUSTIVE"), (3, "HEURISTIC")])
def test_the_quicker_search_is_kept_and_never_measured_again(gpu, tmp_path, run_s, search):
    with patch.object(convolutions, "timings", return_value=[Timing(0, 2), Timing(1, run_s)]) as timings:
        first = opened(recipe_of(tmp_path, network()))
        again = opened(first.recipe)
    assert timings.call_count == 1
    for model in (first, again):
        assert (model._model.instance().runner.options.cuda.convolution_search or "HEURISTIC") == search
        assert new_plans(gpu, model, 6) == 0


@pytest.mark.on_gpu
def test_a_model_that_keeps_nothing_for_a_size_is_not_padded(tmp_path):
    assert (
        opened(recipe_of(tmp_path, "g (float[N, 2] x) => (float[N, 2] y) { y = Sin(x) }")).batch_sizes == ()
    )


@pytest.mark.on_gpu
def test_each_size_is_captured(gpu, tmp_path):
    graph = "g (float[N, 1, 6, 6] x) => (float[N, 1, 6, 6] y) { z = Sin(x)  y = Cos(z) }"
    model = opened(recipe_of(tmp_path, graph, captures_graphs=True))
    assert model.batch_sizes == SIZES
    before = gpu.counts()
    new_plans(gpu, model, 6)
    counts = gpu.counts() - before
    assert (counts.captures, counts.replays) == (0, len(SIZES))


@pytest.mark.on_gpu(memory=1 << 30)
def test_sizes_that_the_card_has_no_room_for_are_dropped(tmp_path):
    graph = """
    g (float[N, 1, 1, 1] x) => (float[N, 1, 1, 1] y)
    <float[1, 1, 1, 1] w = {2}, int64[4] wide = {1, 1, 4096, 2048}> {
        large = Expand(x, wide)
        features = Conv(large, w)
        y = GlobalMaxPool(features)
    }"""
    sizes = opened(recipe_of(tmp_path, graph)).batch_sizes
    assert sizes[:3] == (1, 2, 4) and sizes[-1] <= 16


def plans_of_calls(gpu, client, name="m"):
    def infer(rows):
        assert len(client.infer(name, {"x": np.ones((rows, 1, 6, 6), np.float32)})["y"]) == rows

    before = gpu.counts()
    for rows in range(1, 65):
        infer(rows)
    with ThreadPoolExecutor(8) as callers:
        list(callers.map(infer, np.random.default_rng(0).integers(1, 12, 64)))
    return (gpu.counts() - before).plans


def test_no_batch_builds_a_plan_even_after_a_restart(gpu, tmp_path):
    write_model(tmp_path / "m/model.onnx", network())
    with serve(tmp_path / "m", env=gpu.environment) as server, Client(server.grpc_address) as client:
        assert plans_of_calls(gpu, client) == 0
        family = psutil.Process(server.process.pid).children(recursive=True)
        for worker in family:
            if any("libcudnn" in mapped.path for mapped in worker.memory_maps()):
                os.kill(worker.pid, signal.SIGKILL)
        wait_until(lambda: metric(server, "graphferry_worker_deaths_total"))
        client.infer("m", {"x": np.ones((1, 1, 6, 6), np.float32)})
        assert plans_of_calls(gpu, client) == 0
        assert server.log.count("search") == 1


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--in-process", "--workers=1"])
def test_every_model_of_a_repository_is_warmed_up(gpu, tmp_path, flag):
    """With one worker, the later models move there from their trial."""
    for name in ("a", "b"):
        write_model(tmp_path / name / "1/model.onnx", network())
    write_model(tmp_path / "mixing/1/model.onnx", network(last="Softmax<axis = 0>(wide)"))
    (tmp_path / "mixing/config.pbtxt").write_text("max_batch_size: 64")
    (tmp_path / "b/config.pbtxt").write_text("dynamic_batching { preferred_batch_size: [48] }")
    with serve(tmp_path, flag, env=gpu.environment) as server, Client(server.grpc_address) as client:
        assert [plans_of_calls(gpu, client, name) for name in ("a", "b")] == [0, 0]
        assert "'b' pads its batches to 1, 4, 8, 16, 32, 48, 64 rows" in server.log
        assert "'mixing' pads" not in server.log
