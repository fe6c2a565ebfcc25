"""Compiles the library's sources for tests, and runs ops under the stand-in host."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

SUPPORT = Path(__file__).parent
SOURCES = SUPPORT.parents[1] / "custom_ops" / "src"
HOST = SUPPORT / "native_host.cc"
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

EMULATOR_FLAGS = [
    "-std=c++20",
    "-ffp-contract=off",
    "-pthread",
    f"-I{SUPPORT / 'native_emulator'}",
    "-DGF_WITH_CUDA",
    *(f'-D{name}="emulated"' for name in ("GF_COMPILER", "GF_CUDA_VERSION", "GF_CUDA_ARCHITECTURES")),
]


class ToolError(Exception):
    """A compiler or the host failed. The message is what it printed."""


def need(thing, description):
    """A developer's machine may lack a tool; CI may not."""
    if not thing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {description}")
    return thing


def execute(*command, stdin=b"", **environment):
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=os.environ | environment, timeout=300
    )
    if done.returncode:
        raise ToolError(done.stderr.decode())
    return done.stdout


def cxx(*arguments):
    execute(need(shutil.which("g++"), "g++"), "-Wall", "-Wextra", "-Werror", *arguments, f"-I{SOURCES}")


def nvcc():
    return need(shutil.which(os.environ.get("CUDACXX", "nvcc")), "nvcc")


def with_fault(source, correct, faulty, folder):
    """Copy a source file into `folder` with one mistake planted in it."""
    text = source.read_text()
    assert text.count(correct) == 1, f"{source.name} no longer holds {correct!r} once"
    copy = folder / source.name
    copy.write_text(text.replace(correct, faulty))
    return copy


class Host:
    """The stand-in for onnxruntime, linked with some build of the library."""

    def __init__(self, program):
        self.program = program

    def run(self, op, provider, inputs, attributes):
        """Return the outputs, and how often the op waited for its stream."""
        request = b"".join(np.int64([x.ndim, *x.shape, x.nbytes]).tobytes() + x.tobytes() for x in inputs)
        settings = [f"{name}={value}" for name, value in attributes.items()]
        environment = {"TSAN_OPTIONS": "halt_on_error=1:atexit_sleep_ms=0", "CUDA_VISIBLE_DEVICES": ""}
        reply = io.BytesIO(execute(self.program, op.name, provider, *settings, stdin=request, **environment))

        def number():
            return np.frombuffer(reply.read(8), np.int64).item()

        def tensor(dtype):
            shape = [number() for _ in range(number())]
            return np.frombuffer(reply.read(number()), dtype).reshape(shape)

        return [tensor(dtype) for dtype in op.outputs.values()], number()


class EmulatedBuild:
    """The whole library, with its CUDA files compiled for the emulator."""

    def __init__(self, folder, *flags):
        self.folder = folder
        self.flags = [*EMULATOR_FLAGS, *flags]
        sources = [HOST, *SOURCES.rglob("*.cc"), *SOURCES.rglob("*.cu")]
        self.objects = {source: self._compile(source) for source in sources}

    def host(self):
        return self._link("host", self.objects)

    def faulty_host(self, source, correct, faulty):
        replacement = self._compile(with_fault(source, correct, faulty, self.folder))
        return self._link("faulty_host", self.objects | {source: replacement})

    def _compile(self, source):
        target = self.folder / f"{source.parent.name}.{source.name}.o"
        cxx(*self.flags, "-x", "c++", "-c", source, "-o", target)
        return target

    def _link(self, name, objects):
        cxx(*self.flags, *objects.values(), "-o", self.folder / name)
        return Host(self.folder / name)
