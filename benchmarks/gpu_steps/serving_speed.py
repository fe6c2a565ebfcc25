"""ResNet-50 and MiniLM served at concurrency 32, against onnxruntime's own time on batches of 32."""

import multiprocessing
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import onnxruntime as ort

from gpu_steps import Settings
from gpu_steps.report import Report
from gpu_steps.twins import chosen_ops
from graphferry.bench.load import Level, measure
from graphferry.protos.inference import ModelInferResponse
from graphferry.runtime.cuda import driver
from graphferry.server.protocols.open_inference.client import make_request
from support.native_host import execute
from support.serving import metric, serve

MODELS = ["resnet50", "minilm"]
CONCURRENCY = 32
CLIENTS = 4  # processes, since one cannot send pictures as fast as a card takes them
SECONDS = 5.0  # of each measurement
AIM = 1.2
Feeds = dict[str, np.ndarray]


def full_batch(session: ort.InferenceSession) -> Feeds:
    random, feeds = np.random.default_rng(0), {}
    for x in session.get_inputs():
        shape = [CONCURRENCY, *x.shape[1:]]
        if x.type == "tensor(float)":  # Each row has a brightness of its own.
            feeds[x.name] = np.float32(random.normal(size=shape).T + random.normal(size=CONCURRENCY)).T.copy()
        else:
            feeds[x.name] = (
                np.ones(shape, np.int64) if "mask" in x.name else random.integers(1000, 20000, shape)
            )
    return feeds


def _seconds_for_a_run(run: Callable[[], object], seconds: float) -> float:
    for _ in range(5):  # The first runs search for kernels, and capture.
        run()
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def time_onnxruntime(file: Path, feeds: Feeds, on_card: bool, graphs: bool, seconds: float) -> float:
    """Return its time for the batch, with its own defaults but for exact float32 products, as we have."""
    driver.load_libraries()
    provider = "CUDAExecutionProvider", {"use_tf32": "0", "enable_cuda_graph": str(int(graphs))}
    session = ort.InferenceSession(file, providers=[provider], enable_fallback=False)
    if provider[0] not in session.get_providers():
        raise RuntimeError("the CUDA provider did not load")
    if not on_card:
        return _seconds_for_a_run(lambda: session.run(None, feeds), seconds)
    binding = session.io_binding()
    values = {name: ort.OrtValue.ortvalue_from_numpy(x, "cuda") for name, x in feeds.items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    output = session.get_outputs()[0]
    result = ort.OrtValue.ortvalue_from_shape_and_type([CONCURRENCY, *output.shape[1:]], np.float32, "cuda")
    binding.bind_ortvalue_output(output.name, result)
    return _seconds_for_a_run(lambda: session.run_with_iobinding(binding), seconds)


def call_server(address: str, feeds: Feeds, expected: np.ndarray, seconds: float, start: float) -> Level:
    """Keep a call in flight for each row, from the time `start` on, and check every answer."""
    rows = [{name: x[i : i + 1] for name, x in feeds.items()} for i in range(len(expected))]
    requests = [make_request("model", "", row).SerializeToString() for row in rows]
    tolerance = 1e-3 * abs(expected).max()

    def is_right(index: int, response: bytes) -> bool:
        found = np.frombuffer(ModelInferResponse.FromString(response).raw_output_contents[0], np.float32)
        return bool(abs(found - expected[index].ravel()).max() <= tolerance)

    with grpc.insecure_channel(address) as channel:
        time.sleep(max(0, start - time.time()))
        return measure(channel, requests, len(rows), seconds, check=is_right)


def _pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))


def time_server(
    file: Path, feeds: Feeds, expected: np.ndarray, graphs: bool, seconds: float
) -> tuple[float, float, str]:
    """Return its time for a call of each row, the mean rows of its runs, and its warnings."""
    shares = [
        ({name: x[i::CLIENTS] for name, x in feeds.items()}, expected[i::CLIENTS]) for i in range(CLIENTS)
    ]
    with tempfile.TemporaryDirectory() as repository, _pool(CLIENTS) as clients:
        (folder := Path(repository, "model/1")).mkdir(parents=True)
        shutil.copy(file, folder / "model.onnx")
        (folder.parent / "config.pbtxt").write_text(
            f"max_batch_size: {CONCURRENCY} dynamic_batching {{}} "
            f"optimization {{ cuda {{ graphs: {str(graphs).lower()} }} }}"
        )
        with serve(repository, "--device=cuda") as server:
            for length in (seconds / 2, seconds):  # The first round starts the clients.
                start = time.time() + seconds / 10
                calls = [clients.submit(call_server, server.grpc_address, *x, length, start) for x in shares]
                levels = [call.result() for call in calls]
                if failed := [level for level in levels if level.failures]:
                    raise RuntimeError(f"calls failed: {failed[0].failures} {failed[0].first_failure or ''}")
            rows, runs = (metric(server, f"graphferry_batch_rows_{total}") for total in ("sum", "count"))
            warnings = " ".join(re.findall(r"WARNING (.*)", server.log))  # as when a capture fails
    return CONCURRENCY / sum(level.calls_per_second for level in levels), rows / runs, warnings[:500]


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """Each measurement has the card to itself, and a context of its own."""
    with _pool(1) as pool:
        return pool.submit(function, *arguments).result()


def compare(report: Report, name: str, file: Path, seconds: float = SECONDS) -> None:
    on_cpu = ort.InferenceSession(file, providers=["CPUExecutionProvider"])
    feeds = full_batch(on_cpu)
    expected, *_ = on_cpu.run(None, feeds)
    own = None
    with report.attempt(f"{name} in onnxruntime"):
        own = _alone(time_onnxruntime, file, feeds, False, False, seconds / 2)
    for graphs in (True, False):
        way, cells = "with" if graphs else "without", ["FAILED", "", "", "FAILED", "FAILED", ""]
        if own:
            cells[3] = f"{1e3 * own:.2f}"
        with report.attempt(f"{name} served, {way} graphs"):
            served, rows, cells[5] = time_server(file, feeds, expected, graphs, seconds)
            cells[:3] = f"{1e3 * served:.2f}", f"{rows:.1f}", f"{served / own:.2f}" if own else ""
        with report.attempt(f"{name} in onnxruntime, on the card, {way} graphs"):
            cells[4] = f"{1e3 * _alone(time_onnxruntime, file, feeds, True, graphs, seconds / 2):.2f}"
        report.row(name, way, *cells)


def _built(name: str, folder: Path) -> Path:
    if not (file := folder / f"{name}.onnx").exists():
        # With no PYTHONPATH, torch has the machine's own onnx.
        execute(
            sys.executable, "-EP", Path(__file__).with_name("torch_models.py"), name, file, HF_HUB_OFFLINE="1"
        )
    return file


def run(report: Report, settings: Settings) -> None:
    with ThreadPoolExecutor() as pool:
        files = {name: pool.submit(_built, name, settings.work) for name in MODELS if settings.selects(name)}
    if not files:
        if not chosen_ops(settings):
            report.fail("The benchmarks", f"No op or model is named like {settings.only!r}.")
        return
    title = f"Served at concurrency {CONCURRENCY}: ms for {CONCURRENCY} rows, in float32 without TF32"
    served = ["Served", "Mean batch", f"Ratio to `run` (aim: {AIM})"]
    alone = ["onnxruntime's `run`", "The same with no copies"]
    report.table(title, "Model", "Graphs", *served, *alone, "The server's warnings")
    for name, file in files.items():
        with report.attempt(name):
            compare(report, name, file.result())
