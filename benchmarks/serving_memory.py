"""Asks a server for several times its memory, in one way after another and then in all ways at once.

It checks the sizing advice of docs/kubernetes.md, and fails if the server's processes together pass
`--memory-bytes`, or if a flood gets no answer at all. It needs Linux. Other flags go to the server.
"""

import argparse
import http.client
import json
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import grpc
import numpy as np
from serving import print_table
from serving_chaos_calls import STREAM_METHOD, Failed, Ports, connect, exchange, wait_until_ready
from serving_peers import Peer, free_port, held_mib, serve_command, started
from serving_workloads import write_graph

from graphferry.protos.inference import ModelStreamInferResponse
from graphferry.server.protocols.open_inference.client import INFER_METHOD, make_request

TIMEOUT_S = 120
FILL = "ones = ConstantOfShape<value = float[1] {1}>(size)"
GRAPHS = {
    "negate": "g (float[N] x) => (float[N] y) { y = Neg(x) }",
    "fill": f"g (int64[1] size) => (float[N] ones) {{ {FILL} }}",
    "count": f"g (int64[1] size) => (float[1] y) {{ {FILL} y = ReduceSum(ones) }}",
}

Send = Callable[[], object]  # raises `Failed` for a refusal


def over_grpc(ports: Ports, request: bytes) -> None:
    with connect(ports) as channel:
        try:
            channel.unary_unary(INFER_METHOD)(request, TIMEOUT_S)
        except grpc.RpcError as error:
            raise Failed(error.code().name) from None


def over_stream(ports: Ports, request: bytes) -> None:
    with connect(ports) as channel:
        try:
            (response,) = channel.stream_stream(STREAM_METHOD)(iter([request]), TIMEOUT_S)
        except grpc.RpcError as error:
            raise Failed(error.code().name) from None
    if error_message := ModelStreamInferResponse.FromString(response).error_message:
        raise Failed(error_message)


def over_http(ports: Ports, model: str, body: bytes, **headers: str) -> None:
    with closing(http.client.HTTPConnection("127.0.0.1", ports.http, TIMEOUT_S)) as connection:
        exchange(connection, f"/v2/models/{model}/infer", body, **headers)


def floods(ports: Ports, limit: int) -> dict[str, Send]:
    """Return a call of each kind. Its tensor takes a share of the limit."""

    def request(model: str, **inputs: np.ndarray) -> bytes:
        return make_request(model, "", inputs).SerializeToString()

    def floats(share: float) -> np.ndarray:
        return np.array([int(limit * share) // 4])

    def as_json(name: str, datatype: str, size: int, binary: bool = False, **tensor: object) -> bytes:
        inputs = [{"name": name, "datatype": datatype, "shape": [size], **tensor}]
        return json.dumps({"inputs": inputs, "parameters": {"binary_data_output": binary}}).encode()

    x = np.ones(floats(1 / 32), np.float32)
    header = as_json("x", "FP32", x.size, binary=True, parameters={"binary_data_size": x.nbytes})
    headers = {"Inference-Header-Content-Length": str(len(header))}
    large, text = request("negate", x=x), as_json("x", "FP32", x.size // 16, data=[0.5] * (x.size // 16))
    size = partial(as_json, "size", "INT64", 1)
    return {
        "requests over gRPC": partial(over_grpc, ports, large),
        "requests on streams": partial(over_stream, ports, large),
        "requests over HTTP": partial(over_http, ports, "negate", header + x.tobytes(), **headers),
        "requests in JSON": partial(over_http, ports, "negate", text),
        "answers over gRPC": partial(over_grpc, ports, request("fill", size=floats(1 / 10))),
        "answers in JSON": partial(over_http, ports, "fill", size(data=floats(1 / 64).tolist())),
        "runs": partial(over_grpc, ports, request("count", size=floats(1 / 4))),
    }


def outcome(send: Send) -> str:
    try:
        send()
    except Failed as failure:
        return str(failure).partition(":")[0]
    return "answered"


def flood(server: Peer, sends: Sequence[Send]) -> tuple[float, Counter[str]]:
    """Make the calls all at once, and return the peak in MiB and their outcomes."""
    peak = 0.0
    with ThreadPoolExecutor(len(sends)) as threads:
        calls = [threads.submit(outcome, send) for send in sends]
        while wait(calls, 0.01).not_done:
            peak = max(peak, held_mib(server.process, *server.process.children(recursive=True)))
    return peak, Counter(call.result() for call in calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--mib", type=int, default=2048, help="the server's limit")
    parser.add_argument("--calls", type=int, default=48, help="in each flood")
    parser.add_argument("--log", type=Path, default=Path("build/serving/memory.log"), help="the server's")
    arguments, flags = parser.parse_known_args()
    arguments.log.parent.mkdir(parents=True, exist_ok=True)

    rows, has_passed = {}, True
    with tempfile.TemporaryDirectory() as scratch:
        for name, graph in GRAPHS.items():
            Path(scratch, name, "1").mkdir(parents=True)
            write_graph(Path(scratch, name, "1/model.onnx"), graph)
        ports, limit = Ports(free_port(), free_port()), arguments.mib << 20
        command = serve_command(
            Path(scratch), ports.grpc, f"--memory-bytes={limit}", *flags, http_port=ports.http
        )
        first = make_request("count", "", {"size": np.array([1])}).SerializeToString()
        kinds = floods(ports, limit)
        plans = {title: [send] * arguments.calls for title, send in kinds.items()}
        plans["all at once"] = list(kinds.values()) * (arguments.calls // 4)
        with started(command, ports.grpc, first, arguments.log) as server:
            wait_until_ready(ports)
            for title, sends in plans.items():
                start = time.monotonic()
                peak, outcomes = flood(server, sends)
                has_passed &= peak <= arguments.mib and "answered" in outcomes
                counts = ", ".join(f"{count} {name}" for name, count in outcomes.most_common())
                seconds = time.monotonic() - start
                rows[title] = [f"{peak:.0f}", f"{peak / arguments.mib:.0%}", f"{seconds:.1f}", counts]
    print_table(f"Under {arguments.mib} MiB:", ["peak, MiB", "of the limit", "seconds", "calls"], rows)
    sys.exit(not has_passed)


if __name__ == "__main__":
    main()
