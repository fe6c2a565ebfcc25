"""The server that the requests go to, and tensors for its models."""

import contextlib
import functools
import http.client
import logging
import math
import zlib
from logging.handlers import BufferingHandler
from unittest import mock

import grpc
import ml_dtypes
import numpy as np
import onnx

from graphferry import GraphferryError
from graphferry.scratch import scratch_folder
from graphferry.server import Server, Settings
from support import mutation
from support.onnx_models import parsed

DTYPES = {
    f"{kind}{bits}": np.dtype(f"{kind.lower()}{bits}") for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)
}
DTYPES |= {f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)}
DTYPES |= {"BF16": np.dtype(ml_dtypes.bfloat16), "BOOL": np.dtype(bool), "BYTES": np.dtype(object)}
INPUT_OF = {"x": "a", "y": "b"}  # by output. Each datatype has such a model, under its own name.
SINGLE = ["FP32", "BYTES"]  # These have a model with one input too, as single_FP32.
EXAMPLES = "g (string[N] inputs) => (string[N, 1] classes) <int64[1] last = {1}>"
FORM = "g (string[N] file, float level) => (string[N] x, float y) <float level = {0.5}>"
STRINGS = [b"", b"a", b"QUJD", b"\0", b"\n\x08B", b'\\"],{', "é\U0001f600".encode(), b"\xff", b"long" * 30]

# With these sizes of piece, small requests take the paths of large ones.
_SMALL_PIECES = {
    "protocols.open_inference.wire.QUICK_BYTES": 32,
    "protocols.open_inference.bulk._PIECE_BYTES": 32,
    "transport.json_bodies.reader.PIECE_BYTES": 16,
    "transport.json_bodies.writer.NUMBERS_IN_A_PIECE": 4,
    "transport.json_bodies.writer.STRING_BYTES_IN_A_PIECE": 6,
    "protocols.open_inference.http_upload._STEP_BYTES": 64,
}
_CALLERS_FAULTS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND)
_PATIENCE_S = 120
_running = contextlib.ExitStack()


class Refused(GraphferryError):
    """The server has blamed the request."""


def _models():
    yield "form", parsed(f"{FORM} {{ x = Identity(file)  y = Identity(level) }}")
    yield "examples", parsed(f"{EXAMPLES} {{ classes = Unsqueeze(inputs, last) }}")
    yield "spare", parsed("g (float[N] a) => (float[N] x) { x = Identity(a) }")
    for name, dtype in DTYPES.items():
        kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(dtype)).lower()
        signature = f"g ({kind}[] a, {kind}[] b) => ({kind}[] x, {kind}[] y)"
        yield name, parsed(f"{signature} {{ x = Identity(a)  y = Identity(b) }}")
        if name in SINGLE:
            yield f"single_{name}", parsed(f"g ({kind}[] a) => ({kind}[] x) {{ x = Identity(a) }}")


class Echo:
    def __init__(self, parts):
        folder = parts.enter_context(scratch_folder())
        for name, model in _models():
            (folder / name / "1").mkdir(parents=True)
            onnx.save(model, folder / name / "1" / "model.onnx")
        ports = {"grpc_port": 0, "http_port": 0}
        settings = Settings(folder, **ports, in_process=True, model_control=True, poll_seconds=0, threads=1)
        server = parts.enter_context(Server(settings))
        self.channel = parts.enter_context(grpc.insecure_channel(server.grpc_address))
        self.connection = http.client.HTTPConnection(server.http_address, timeout=_PATIENCE_S)
        parts.callback(self.connection.close)

    def over_grpc(self, method, payload, *, is_stream=False, also_allowed=()):
        try:
            if is_stream:
                (answer,) = self.channel.stream_stream(method)(iter([payload]), timeout=_PATIENCE_S)
                return answer
            return self.channel.unary_unary(method)(payload, timeout=_PATIENCE_S)
        except grpc.RpcError as error:
            assert error.code() in (*_CALLERS_FAULTS, *also_allowed), (error.code(), error.details())
            raise Refused(error.details()) from None

    def over_http(self, method, route, body, headers, *, also_allowed=()):
        """Return the answer's headers and body."""
        try:
            self.connection.request(method, route, body, headers)
            response = self.connection.getresponse()
            answer = response.read()
        except BaseException:
            self.connection.close()
            raise
        if response.status == 200:
            return response.headers, answer
        self.connection.close()  # as the server may, if it has left the body unread
        assert response.status in (400, 404, *also_allowed), (response.status, answer)
        raise Refused(answer.decode())


@functools.cache
def _echo():
    _running.callback(_echo.cache_clear)
    return Echo(_running)


def stop():
    _running.close()


@contextlib.contextmanager
def server(random):
    """Lend the server for one case."""
    echo, errors = _echo(), BufferingHandler(capacity=math.inf)
    errors.setLevel(logging.ERROR)
    with contextlib.ExitStack() as changes:
        for name, size in _SMALL_PIECES.items() if random.random() < 0.5 else ():
            changes.enter_context(mock.patch(f"graphferry.server.{name}", size))
        logging.root.addHandler(errors)
        try:
            yield echo
        finally:
            logging.root.removeHandler(errors)
            assert not errors.buffer, errors.format(errors.buffer[0])[-300:]


def any_tensor(random, datatype):
    shape = random.choices((0, 1, 1, 2, 2, 3, 3, 5), k=random.choice((0, 1, 1, 2, 2, 3)))
    count, dtype = math.prod(shape), DTYPES[datatype]
    if datatype == "BYTES":
        return np.array(random.choices(STRINGS, k=count), object).reshape(shape)
    if datatype == "BOOL" or random.random() < 0.5:
        return np.array(random.choices(range(100), k=count)).astype(dtype).reshape(shape)
    return np.frombuffer(random.randbytes(count * dtype.itemsize), dtype).reshape(shape)


def as_raw(array):
    if array.dtype != object:
        return array.tobytes()
    return b"".join(len(element).to_bytes(4, "little") + element for element in array.flat)


def compressed(random, data):
    """Return gzip, perhaps damaged, and what it expands to, if anything."""
    packed = zlib.compress(data, wbits=31)
    if random.random() < 0.5:
        packed = mutation.in_bytes(random, packed)
    with contextlib.suppress(zlib.error):
        return packed, zlib.decompress(packed, wbits=31)
    return packed, None
