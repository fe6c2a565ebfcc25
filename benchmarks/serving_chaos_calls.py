"""The models of serving_chaos.py, its good and bad calls, and the three ways to send one."""

import http.client
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import grpc
import numpy as np
from serving_peers import START_TIMEOUT_S
from serving_workloads import write_graph

from graphferry.protos.inference import ModelInferResponse, ModelStreamInferResponse
from graphferry.server.core.datatypes import BY_NAME, BY_NUMPY_NAME
from graphferry.server.protocols.open_inference.client import (
    INFER_METHOD,
    describe_failure,
    make_request,
    open_channel,
)

MODELS = ("divide", "fill", "project")
TIMEOUT_S = 30
INT_MIN = -(2**63)  # of int64: onnxruntime divides int32 in vectors, which does not trap
WIDTH = 1024  # 4 MB of weights, so that a copy that stayed behind would show
STREAM_METHOD = "/inference.GRPCInferenceService/ModelStreamInfer"


class Call(NamedTuple):
    model: str
    inputs: dict[str, np.ndarray]
    expected: np.ndarray | None = None


class Ports(NamedTuple):
    grpc: int
    http: int


class Failed(Exception):
    """A call got an error, or no answer."""


Send = Callable[[Call], np.ndarray]


def write_models(repository: Path) -> None:
    for name in MODELS:
        (repository / name / "1").mkdir(parents=True)
    divide = "g (int64[N, 16] a, int64[N, 16] b) => (int64[N, 16] y) { y = Div(a, b) }"
    write_graph(repository / "divide/1/model.onnx", divide)
    fill = """g (int64[2] size, float[16] x) => (float[16] y) {
        ones = ConstantOfShape<value = float[1] {1}>(size) count = ReduceSum<keepdims = 0>(ones)
        y = Add(x, count)
    }"""
    write_graph(repository / "fill/1/model.onnx", fill)
    project = f"g (float[N, {WIDTH}] x) => (float[N, {WIDTH}] y) {{ y = MatMul(x, w) }}"
    write_graph(repository / "project/1/model.onnx", project, w=np.eye(WIDTH)[::-1])


def publish_crashing_version(repository: Path, version: int) -> None:
    """Give `project` a version that divides INT_MIN by -1 when it is warmed up on ones."""
    graph = f"""g (float[N, {WIDTH}] x) => (float[N, {WIDTH}] y) {{
        least = Constant<value = int64 {{{INT_MIN}}}>() whole = Cast<to = 7>(x) divisor = Neg(whole)
        quotient = Div(least, divisor) row = Cast<to = 1>(quotient) y = MatMul(row, w)
    }}"""
    (hidden := repository / f"project/.{version}").mkdir()
    write_graph(hidden / "model.onnx", graph, w=np.eye(WIDTH) * version)  # new contents, for the cache
    hidden.rename(hidden.with_name(str(version)))
    if version > 2:
        shutil.rmtree(hidden.with_name(str(version - 1)))


def good_call(model: str, random: np.random.Generator) -> Call:
    """Draw inputs that no other call has. They are whole numbers, so each answer is exact."""
    rows = random.integers(1, 4)
    if model == "divide":
        a, b = random.integers(0, 2**62, (rows, 16)), random.integers(1, 99, (rows, 16))
        return Call(model, {"a": a, "b": b}, a // b)
    if model == "fill":
        size, x = random.integers(1, 300, 2), random.integers(0, 2**20, 16).astype(np.float32)
        return Call(model, {"size": size, "x": x}, x + np.float32(size.prod()))
    x = random.integers(0, 2**20, (rows, WIDTH)).astype(np.float32)
    return Call(model, {"x": x}, x[:, ::-1])


def crashing_call(random: np.random.Generator) -> Call:
    """Only one element tells it from a good call, so it may share their batch. x86 traps on that division."""
    inputs, column = good_call("divide", random).inputs, random.integers(16)
    inputs["a"][0, column], inputs["b"][0, column] = INT_MIN, -1
    return Call("divide", inputs)


def greedy_call(random: np.random.Generator) -> Call:
    """It wants 8 GB."""
    return Call("fill", good_call("fill", random).inputs | {"size": np.array([50_000, 40_000])})


def connect(ports: Ports) -> grpc.Channel:
    return open_channel(f"127.0.0.1:{ports.grpc}", False, None, None, None)


@contextmanager
def over_grpc(ports: Ports) -> Iterator[Send]:
    def send(call: Call) -> np.ndarray:
        try:
            return _output(ModelInferResponse.FromString(infer(_request(call), TIMEOUT_S)))
        except grpc.RpcError as error:
            raise Failed(describe_failure(error)) from None

    with connect(ports) as channel:
        infer = channel.unary_unary(INFER_METHOD)
        yield send


@contextmanager
def over_stream(ports: Ports) -> Iterator[Send]:
    """A stream has no deadline for each call, so one that is never answered waits until the server stops."""

    def send(call: Call) -> np.ndarray:
        requests.put(_request(call))
        try:
            response = ModelStreamInferResponse.FromString(next(responses))
        except grpc.RpcError as error:
            raise Failed(describe_failure(error)) from None
        except StopIteration:
            raise Failed("the stream has ended") from None
        if response.error_message:
            raise Failed(response.error_message)
        return _output(response.infer_response)

    requests: SimpleQueue[bytes | None] = SimpleQueue()
    with connect(ports) as channel:
        responses = channel.stream_stream(STREAM_METHOD)(iter(requests.get, None))
        try:
            yield send
        finally:
            requests.put(None)


@contextmanager
def over_http(ports: Ports) -> Iterator[Send]:
    def send(call: Call) -> np.ndarray:
        inputs = [
            {"name": name, "datatype": BY_NUMPY_NAME[x.dtype.name].name, "shape": x.shape, "data": x.tolist()}
            for name, x in call.inputs.items()
        ]
        body = exchange(connection, f"/v2/models/{call.model}/infer", json.dumps({"inputs": inputs}).encode())
        (output,) = json.loads(body)["outputs"]
        return np.array(output["data"], BY_NAME[output["datatype"]].dtype).reshape(output["shape"])

    with closing(http.client.HTTPConnection("127.0.0.1", ports.http, TIMEOUT_S)) as connection:
        yield send


TRANSPORTS = {"gRPC": over_grpc, "stream": over_stream, "HTTP": over_http}


def get(ports: Ports, route: str, timeout_s: float = TIMEOUT_S) -> str:
    """Make a new connection each time, as a kubelet does."""
    with closing(http.client.HTTPConnection("127.0.0.1", ports.http, timeout_s)) as connection:
        return exchange(connection, route).decode()


def wait_until_ready(ports: Ports) -> None:
    for _ in range(START_TIMEOUT_S * 10):
        with suppress(Failed):
            get(ports, "/v2/health/ready")
            return
        time.sleep(0.1)
    sys.exit("the server did not become ready")


def exchange(
    connection: http.client.HTTPConnection, route: str, body: bytes | None = None, **headers: str
) -> bytes:
    try:
        connection.request("POST" if body else "GET", route, body, headers)
        response = connection.getresponse()
        answer = response.read()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        raise Failed(repr(error)) from None
    if response.status != 200:
        raise Failed(f"HTTP {response.status}: {answer.decode()}")
    return answer


def _request(call: Call) -> bytes:
    return make_request(call.model, "", call.inputs).SerializeToString()


def _output(response: ModelInferResponse) -> np.ndarray:
    (output,), (raw,) = response.outputs, response.raw_output_contents
    return np.frombuffer(raw, BY_NAME[output.datatype].dtype).reshape(output.shape[:])
