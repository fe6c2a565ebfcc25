"""The few calls that we make to CUDA's runtime ourselves.

Each of them initialises CUDA, which a forked child can then never use. So the fork server makes none.
"""

import contextlib
import ctypes
import functools
import io
from typing import Any

import onnxruntime as ort

from graphferry.runtime.errors import RuntimeFailure

CUDA_MAJOR = (getattr(ort, "cuda_version", "") or "13").partition(".")[0]  # which the provider is linked to
RUNTIME = f"libcudart.so.{CUDA_MAJOR}"


class CudaError(RuntimeFailure):
    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


@functools.cache
def load_libraries() -> None:
    """Load the CUDA libraries that pip installed, which are not on the loader's path."""
    with contextlib.redirect_stdout(io.StringIO()):  # it prints a line for each that is missing
        ort.preload_dlls()


@functools.cache
def runtime() -> ctypes.CDLL:
    """Return the copy of the library that the provider uses."""
    load_libraries()
    library = ctypes.CDLL(RUNTIME)
    library.cudaGetErrorString.restype = ctypes.c_char_p
    return library


def call(function: str, *arguments: Any) -> None:
    """Call a function that returns a `cudaError_t`. Wrap pointers and sizes: a plain int has 32 bits."""
    library = runtime()
    if code := getattr(library, function)(*arguments):
        library.cudaGetLastError()  # or the provider would find it there, and blame its next kernel
        words = library.cudaGetErrorString(code).decode()
        raise CudaError(f"CUDA failure {code} in {function}: {words}", code)


def use_card(card: int) -> None:
    """Choose the card for this thread's further calls. The first use gives the process a context there."""
    call("cudaSetDevice", card)
