"""Real `graphferry serve` processes on loopback, and small models for them."""

import http.client
import os
import re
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
        return http_status(self.http_address, route)


def http_status(address, route):
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
    try:
        connection.request("GET", route)
        return connection.getresponse().status
    finally:
        connection.close()


@contextmanager
def serve(path, *flags, env=None, ready=True):
    """Serve `path` (or "--demo") on free ports, and check afterwards that SIGTERM ends the server cleanly.

    `env` adds to the environment. With `ready=False`, some model is expected not to load.
    """
    with tempfile.TemporaryDirectory() as scratch:
        log_file = Path(scratch, "server.log")
        command = [*SERVE, str(path), "--grpc-port=0", "--http-port=0", *map(str, flags)]
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, env=os.environ | (env or {}), stdout=log, stderr=log)
        server = RunningServer(process, log_file)
        try:
            addresses = server.wait_for_log(r"gRPC on (\S+) .* HTTP on (\S+)\n")
            server.grpc_address, server.http_address = addresses.groups()
            server.wait_for_log("INFO ready|WARNING not ready")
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
