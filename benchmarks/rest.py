"""Compares the server's CPU for a call in JSON on TensorFlow Serving's :predict and on /v2's infer."""

import argparse
import http.client
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from serving_workloads import Workload

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.serving import serve

SHAPES_AND_CALLS = {"tiny": ((1, 16), 1000), "image": ((1, 3, 224, 224), 10)}


def calls(name: str, x: np.ndarray) -> dict[str, tuple[str, object]]:
    tensor = {"name": "x", "datatype": "FP32", "shape": x.shape}
    infer, predict = f"/v2/models/{name}/infer", f"/v1/models/{name}:predict"
    return {
        "infer, flat": (infer, {"inputs": [tensor | {"data": x.ravel().tolist()}]}),
        "infer, nested": (infer, {"inputs": [tensor | {"data": x.tolist()}]}),
        "rows": (predict, {"instances": x.tolist()}),
        "named rows": (predict, {"instances": [{"x": row} for row in x.tolist()]}),
        "columns": (predict, {"inputs": {"x": x.tolist()}}),
    }


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in [server, *server.children(recursive=True)])


def cpu_us(server: psutil.Process, address: str, route: str, document: object, count: int) -> float:
    connection = http.client.HTTPConnection(address)
    body = json.dumps(document).encode()
    start = cpu_seconds(server)
    for _ in range(count):
        connection.request("POST", route, body)
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            sys.exit(f"{route}: {answer.decode()}")
    connection.close()
    return (cpu_seconds(server) - start) / count * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as models:
        for name in SHAPES_AND_CALLS:
            Workload.named(name, Path(models))
        with serve(models, "--threads=1") as running:
            server = psutil.Process(running.process.pid)
            for name, (shape, count) in SHAPES_AND_CALLS.items():
                ways = calls(name, np.random.default_rng(0).standard_normal(shape, np.float32))
                spent: dict[str, list[float]] = {way: [] for way in ways}
                for _ in range(rounds):
                    for way, (route, document) in ways.items():
                        spent[way].append(cpu_us(server, running.http_address, route, document, count))
                medians = {way: statistics.median(times) for way, times in spent.items()}
                for way, median in medians.items():
                    print(f"{name:6} {way:14} {median:8.0f} us {median / medians['infer, flat']:5.2f}")


if __name__ == "__main__":
    main()
