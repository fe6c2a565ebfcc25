"""Runs ops under native_host.cc, the stand-in for onnxruntime. It needs nothing but NumPy."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

HOST = Path(__file__).with_suffix(".cc")
LIBRARY = Path(__file__).parents[2] / "custom_ops"
INCLUDE, SOURCES = LIBRARY / "include", LIBRARY / "src"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

_DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 8: "object", 9: "bool", 11: "float64",
    13: "uint64",
}  # fmt: skip
_CODES = {name: code for code, name in _DTYPES.items()}


class ToolError(Exception):
    """A compiler or the host failed. The message is what it printed."""


class Reply(NamedTuple):
    error: str
    waits: int = 0  # for the stream; -1 on a real GPU, where they cannot be counted
    milliseconds: float = 0
    outputs: tuple[np.ndarray, ...] = ()


def execute(*command, **environment):
    done = subprocess.run(command, capture_output=True, env=os.environ | environment, timeout=600)
    if done.returncode:
        raise ToolError((done.stderr + done.stdout).decode(errors="replace"))
    return done.stdout


class Host:
    """The command that starts the stand-in, linked with some build of the library."""

    def __init__(self, *command, **environment):
        self.command, self.environment = command, environment

    def under(self, *tool):
        return Host(*tool, *self.command, **self.environment)

    def run(self, op, provider, cases, timed_runs=0):
        """Return a reply for each case."""
        requests = [_request(op, provider, timed_runs, *case) for case in cases]
        with tempfile.TemporaryDirectory() as folder:
            asked, answered = Path(folder, "requests"), Path(folder, "replies")
            asked.write_bytes(_numbers(len(requests)) + b"".join(requests))
            execute(*self.command, asked, answered, **self.environment)
            with answered.open("rb") as replies:
                return [_reply(replies) for _ in requests]


def _numbers(*numbers):
    return np.int64(numbers).tobytes()


def _counted(data):
    return _numbers(len(data)) + data


def _request(op, provider, timed_runs, inputs, attributes):
    parts = [_counted(op.encode()), _counted(provider.encode()), _numbers(timed_runs, len(attributes))]
    parts += [_counted(_as_text(item).encode()) for pair in attributes.items() for item in pair]
    return b"".join([*parts, _numbers(len(inputs)), *map(_tensor, inputs)])


def _as_text(attribute):
    return " ".join(map(str, attribute)) if isinstance(attribute, tuple | list) else str(attribute)


def _tensor(x):
    """Strings are arrays of `bytes` objects."""
    data, strings = (b"", x.ravel()) if x.dtype == object else (x.tobytes(), ())
    head = _numbers(_CODES[x.dtype.name], x.ndim, *x.shape) + _counted(data) + _numbers(len(strings))
    return head + b"".join(map(_counted, strings))


def _reply(stream):
    def number():
        return np.frombuffer(stream.read(8), np.int64).item()

    def tensor():
        dtype, shape = _DTYPES[number()], [number() for _ in range(number())]
        data, strings = stream.read(number()), [stream.read(number()) for _ in range(number())]
        return (np.array(strings, object) if dtype == "object" else np.frombuffer(data, dtype)).reshape(shape)

    if error := stream.read(number()).decode():
        return Reply(error)
    return Reply("", number(), number() / 1e6, tuple(tensor() for _ in range(number())))
