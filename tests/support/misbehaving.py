"""A model that does what its input says, for tests of the workers. This file is also its plugin.

It doubles each row, and also returns its worker's pid and how many rows ran together.
"""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

CRASH, ABORT, EXIT, HANG = -1, -2, -3, -4
WAIT = -5  # for as long as the gate is shut

GRAPH = """
<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
obey (int64[N] x) => (int64[N] y, int64[N] pid, int64[N] rows) { y, pid, rows = com.example.Obey(x) }
"""


def obey(x):
    if CRASH in x:
        signal.raise_signal(signal.SIGSEGV)
    if ABORT in x:
        os.abort()
    if EXIT in x:
        os._exit(3)
    gate = Path(os.environ["GATE"])
    if WAIT in x or HANG in x:
        (gate / f"{time.monotonic_ns():020}-{os.getpid()}").touch()
    while HANG in x or (WAIT in x and (gate / "shut").exists()):
        time.sleep(0.01)
    return 2 * x, np.full_like(x, os.getpid()), np.full_like(x, len(x))


def fail_once(marker, how):
    if marker.exists():
        return "done"
    marker.touch()
    if how == "crash":
        signal.raise_signal(signal.SIGSEGV)
    raise DecodeError


class Obedient:
    """A server of such models, and a client."""

    def __init__(self, server, client, gate, callers):
        self.server, self._client, self._gate, self._callers = server, client, gate, callers

    def send(self, model, value):
        return self._callers.submit(self.call, model, value)

    def call(self, model, value):
        outputs = self._client.infer(model, {"x": np.array([value])}, timeout=120)
        return {name: int(array[0]) for name, array in outputs.items()}

    def pid(self, model):
        return self.call(model, 0)["pid"]

    def waiting(self):
        """Return the pid of each run that has reached the gate, or hangs, in order."""
        return [int(file.name.split("-")[1]) for file in sorted(self._gate.glob("*-*"))]

    @contextmanager
    def gate_shut(self):
        for file in self._gate.iterdir():
            file.unlink()
        (self._gate / "shut").touch()
        try:
            yield
        finally:
            (self._gate / "shut").unlink()


@contextmanager
def obedient(folder, names, *flags):
    import onnx

    from graphferry import Client
    from support.serving import serve

    for name in names:
        (folder / "models" / name / "1").mkdir(parents=True)
        onnx.save(onnx.parser.parse_model(GRAPH), folder / "models" / name / "1/model.onnx")
    (gate := folder / "gate").mkdir()
    with (
        ThreadPoolExecutor(64) as callers,
        serve(folder / "models", "--plugin", __file__, *flags, env={"GATE": str(gate)}) as server,
        Client(server.grpc_address) as client,
    ):
        yield Obedient(server, client, gate, callers)


if __name__ == "misbehaving":  # as a plugin
    from graphferry.custom_ops import CustomOp, register

    outputs = dict.fromkeys(["y", "pid", "rows"], "int64[n]")
    register(CustomOp("Obey", {"x": "int64[n]"}, outputs, python=obey, row_axis="n", domain="com.example"))
