"""Opening an onnxruntime session, on the device asked for."""

import contextlib
import ctypes
import functools
import io
import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime as ort

from graphferry import custom_ops
from graphferry.errors import GraphferryError
from graphferry.server.settings import Device

log = logging.getLogger(__name__)

CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_CUDA_OPTIONS = {"use_tf32": "0"}  # by default, float32 products are rounded to 10 bits
_FATAL_ONLY = 4  # lesser errors also reach us as exceptions

_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : "
    r"|/\S+:\d+ [^()]*::[^()]*\([^()]*\)(?: const)?(?: \[with [^\]]*\])? "  # a C++ file and function
)


def open_session(file: Path, device: Device, threads: int, libraries: Sequence[Path]) -> ort.InferenceSession:
    if device == "cuda" or (device == "auto" and _has_nvidia_driver()):
        try:
            return _open_on_cuda(file, threads, libraries)
        except GraphferryError as error:
            if device == "cuda":
                raise
            log.warning("using the CPU for %r: %s", str(file), error)
    return _open(file, threads, libraries, [_CPU])


def explain(error: Exception) -> str:
    """Return onnxruntime's message on one line, without the parts that only help its developers."""
    return " ".join(_NOISE.sub("", str(error)).split())


def _open(file: Path, threads: int, libraries: Sequence[Path], providers: list[Any]) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it burns CPU between calls
    try:
        for library in custom_ops.with_our_library(libraries):
            options.register_custom_ops_library(str(library))
        return ort.InferenceSession(file, options, providers, enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no other base
        raise GraphferryError(explain(error)) from error


def _open_on_cuda(file: Path, threads: int, libraries: Sequence[Path]) -> ort.InferenceSession:
    if not _has_nvidia_driver():
        raise GraphferryError("CUDA is not available: there is no NVIDIA driver")
    if CUDA in ort.get_available_providers():
        _load_cuda_libraries()
        session = _open(file, threads, libraries, [(CUDA, _CUDA_OPTIONS), _CPU])
        if CUDA in session.get_providers():  # when it cannot load, onnxruntime carries on without it
            return session
    raise GraphferryError(
        "CUDA is not available: onnxruntime's CUDA provider did not load. "
        "`pip install 'graphferry[cuda]'` brings the libraries that it needs"
    )


@functools.cache
def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


@functools.cache
def _load_cuda_libraries() -> None:
    """Load the CUDA libraries that pip installed, which are not on the loader's path."""
    with contextlib.redirect_stdout(io.StringIO()):  # it prints a line for each that is missing
        ort.preload_dlls()
