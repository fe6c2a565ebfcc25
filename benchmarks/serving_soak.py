"""Swaps a model again and again under load. It fails if any call does, or if memory keeps growing."""

import argparse
import os
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
from serving_peers import free_port, serve_command, started
from serving_workloads import write_graph

from graphferry.bench.load import measure
from graphferry.protos.inference import ModelInferResponse
from graphferry.server.protocols.open_inference.client import make_request

WIDTH = 1024  # 4 MB of weights, so that a version that stayed behind would show
CONCURRENCY = 16
MAX_GROWTH = 1.05  # of memory, over the second half of the run
SWAP_TIMEOUT_S = 30


def publish(model: Path, version: int) -> None:
    """Each version multiplies by its own number, so an answer shows which one made it."""
    (model / str(version)).mkdir(parents=True)
    graph = f"g (float[N, {WIDTH}] x) => (float[N, {WIDTH}] y) {{ y = MatMul(x, w) }}"
    write_graph(model / f"{version}/model.onnx", graph, w=np.eye(WIDTH) * version)
    shutil.rmtree(model / str(version - 2), ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--swaps", type=int, default=100)
    arguments = parser.parse_args()

    rows = [np.full((1, WIDTH), n, np.float32) for n in range(1, 33)]
    requests = [make_request("soak", "", {"x": row}).SerializeToString() for row in rows]
    answered = [threading.Event() for _ in range(arguments.swaps + 2)]

    def is_right(index: int, serialized: bytes) -> bool:
        response = ModelInferResponse.FromString(serialized)
        answered[version := int(response.model_version)].set()
        return response.raw_output_contents[0] == (rows[index] * version).tobytes()

    with tempfile.TemporaryDirectory() as scratch:
        publish(model := Path(scratch, "soak"), 1)
        command = serve_command(model, port := free_port(), "--threads=1", "--poll-seconds=0.1")
        with (
            started(command, port, requests[0], Path(scratch, "log")) as server,
            ThreadPoolExecutor() as pool,
        ):
            load = pool.submit(
                measure, server.channel, requests, CONCURRENCY, arguments.seconds, check=is_right
            )
            start, memory = time.monotonic(), []
            for swap in range(arguments.swaps):
                time.sleep(
                    max(0, start + arguments.seconds * swap / (arguments.swaps + 1) - time.monotonic())
                )
                memory.append(server.resident_mb())
                publish(model, swap + 2)
                if not answered[swap + 2].wait(SWAP_TIMEOUT_S):
                    sys.exit(f"version {swap + 2} answered no call")
            level = load.result()

    tenths = [median(part) for part in np.array_split(memory, 10)]
    print(f"{level.calls:,} right answers over {arguments.swaps} swaps; failures: {level.failures or 'none'}")
    print(f"latency: p50 {level.p50_ms:.1f} ms, p99 {level.p99_ms:.1f} ms")
    print("resident MB, median of each tenth:", ", ".join(f"{mb:.0f}" for mb in tenths))
    sys.exit(bool(level.failures) or bool(tenths[9] > MAX_GROWTH * tenths[4]))


if __name__ == "__main__":
    main()
