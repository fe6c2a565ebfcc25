"""Real `graphferry serve` processes on loopback, and small models for them."""

import http.client
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_S = 120
SERVE = [sys.executable, "-m", "graphferry", "serve"]


@dataclass
class RunningServer:
    process: subprocess.Popen
    log_file: Path
    grpc_address: str = ""
    http_address: str = ""
    tls: ssl.SSLContext | None = None

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, pattern):
        """Return the match of `pattern` once the server has logged it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            gave_up = self.process.poll() is not None or time.monotonic() > deadline
            if match := re.search(pattern, self.log):
                return match
            assert not gave_up, f"the server never logged {pattern!r}:\n{self.log}"
            time.sleep(0.02)

    def http_status(self, route):
        return http_call(self.http_address, route, tls=self.tls)[0]


def http_status(address, route):
    return http_call(address, route)[0]


def http_call(address, route, body=None, headers=None, tls=None):
    """Return the status and body of a GET, or of a POST of `body`: bytes, or else sent as JSON."""
    if tls:
        connection = http.client.HTTPSConnection(address, timeout=PATIENCE_S, context=tls)
    else:
        connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
    try:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request("GET" if body is None else "POST", route, data, headers or {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def metric(server, name, **labels):
    """Return the sum of the server's samples that have these labels."""
    from prometheus_client.parser import text_string_to_metric_families

    lines = http_call(server.http_address, "/metrics")[1].decode().splitlines()
    families = text_string_to_metric_families("\n".join(line for line in lines if line.startswith(name)))
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def tensors(protocol=None, **arrays):
    """Return inputs for tritonclient's gRPC module, or for the one given."""
    import tritonclient.grpc
    from tritonclient.utils import np_to_triton_dtype

    make = (protocol or tritonclient.grpc).InferInput
    return [
        make(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in arrays.items()
    ]


@contextmanager
def serve(path, *flags, env=None, ready=True, tls=None):
    """Serve `path` (or "--demo") on free ports, and check afterwards that SIGTERM ends the server cleanly.

    `env` adds to the environment. With `ready=False`, some model is expected not to load. `tls` is
    a context that trusts the server, if the flags turn TLS on.
    """
    with tempfile.TemporaryDirectory() as scratch:
        log_file = Path(scratch, "server.log")
        command = [*SERVE, str(path), "--grpc-port=0", "--http-port=0", *map(str, flags)]
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, env=os.environ | (env or {}), stdout=log, stderr=log)
        server = RunningServer(process, log_file, tls=tls)
        try:
            addresses = server.wait_for_log(r"gRPC on (\S+) .* HTTP on (\S+:\d+)\D")
            server.grpc_address, server.http_address = addresses.groups()
            server.wait_for_log(r'(INFO |"message": ")ready|not ready: serving')
            assert (server.http_status("/v2/health/ready") == 200) == ready, server.log
            yield server
            process.terminate()
            assert process.wait(PATIENCE_S) == 0, server.log
            assert "Traceback" not in server.log, server.log
        finally:
            process.kill()
            process.wait()


def write_model(file, graph, **save_options):
    """Save `graph`, given in ONNX's text syntax, and return `file`."""
    import onnx

    file.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}'), file, **save_options
    )
    return file


def adder(amount):
    """Return a graph that adds `amount` to rows of two floats."""
    return f"add (float[N, 2] x) => (float[N, 2] y) <float amount = {{{amount}}}> {{ y = Add(x, amount) }}"


# Counts to its input, so a call takes as long as a test wants it to.
COUNTER = """
count (int64 steps) => (int64 total) <int64 zero = {0}, int64 one = {1}, bool go = {1}> {
    total = Loop(steps, go, zero) <body = step (int64 i, bool more, int64 sum) => (bool again, int64 next) {
        again = Identity(more)
        next = Add(sum, one)
    }>
}
"""
FOREVER = 10**15
