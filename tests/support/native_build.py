"""Compiles the library's sources for tests."""

import fcntl
import os
import shutil
from pathlib import Path

import pytest

from support.native_host import HOST, INCLUDE, SOURCES, Host, execute

EMULATOR_FLAGS = [
    "-std=c++20",
    "-ffp-contract=off",
    "-pthread",
    f"-I{Path(__file__).with_name('native_emulator')}",
    "-DGF_WITH_CUDA",
    "-DGF_GENERIC_VECTORS",
    "-Wno-psabi",  # of passing those vectors
    *(f'-D{name}="emulated"' for name in ("GF_COMPILER", "GF_CUDA_VERSION", "GF_CUDA_ARCHITECTURES")),
]
SANITIZERS = {
    "address": ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"],
    "thread": ["-fsanitize=thread"],
}


def need(thing, description):
    """A developer's machine may lack a tool; CI may not."""
    if not thing:
        (pytest.fail if os.environ.get("GF_REQUIRE_TOOLS") else pytest.skip)(f"needs {description}")
    return thing


def cxx(*arguments):
    strict = ["-Wall", "-Wextra", "-Werror"]
    execute(need(shutil.which("g++"), "g++"), *strict, *arguments, f"-I{INCLUDE}", f"-I{SOURCES}")


def nvcc():
    return need(shutil.which(os.environ.get("CUDACXX", "nvcc")), "nvcc")


def with_fault(source, correct, faulty, folder):
    """Copy a source file into `folder` with one mistake planted in it."""
    text = source.read_text()
    assert text.count(correct) == 1, f"{source.name} no longer holds {correct!r} once"
    folder.mkdir(exist_ok=True)
    copy = folder / source.name
    copy.write_text(text.replace(correct, faulty))
    return copy


def as_one_file(sources, path):
    """Compilers spend most of their time on the same headers for each source."""
    path.write_text("".join(f'#include "{source}"\n' for source in sources))
    return path


def emulated_host(program, sanitizer, sources, *flags):
    """Build the host for the emulator, unless another test or worker has built `program`."""
    with program.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            unit = as_one_file([*sources, HOST], program.with_suffix(".cc"))
            cxx(
                *EMULATOR_FLAGS, *SANITIZERS[sanitizer], "-Wno-subobject-linkage", *flags, unit, "-o", program
            )
    return Host(program, TSAN_OPTIONS="halt_on_error=1:atexit_sleep_ms=0")
