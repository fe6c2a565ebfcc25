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

# From CUDA's headers.
_CAPABILITY = (75, 76)  # the attributes for its major and minor number
_TOTAL_MEMORY_OFFSET = 288  # in cudaDeviceProp
NON_BLOCKING = 1  # or a stream would take turns with the default one
_OUT_OF_MEMORY = 2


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


def newest_cuda() -> tuple[int, int]:
    """Return the newest version of CUDA that the driver runs."""
    version = _number("cudaDriverGetVersion")
    return version // 1000, version % 1000 // 10


def current_card() -> int:
    return _number("cudaGetDevice")


def card_count() -> int:
    return _number("cudaGetDeviceCount")


def describe_card(card: int) -> tuple[str, int, int]:
    """Return its name, its compute capability (86 for 8.6) and its memory in bytes."""
    properties = ctypes.create_string_buffer(4096)  # of which the start is the same in every release
    call("cudaGetDeviceProperties", properties, card)
    major, minor = (_number("cudaDeviceGetAttribute", attribute, card) for attribute in _CAPABILITY)
    memory = ctypes.c_size_t.from_buffer(properties, _TOTAL_MEMORY_OFFSET)
    return properties.value.decode(errors="replace"), 10 * major + minor, memory.value


def lasting_error(card: int) -> CudaError | None:
    """Return the error that has ended the context, if any.

    Making a stream fails only then. Unlike a wait for the device, it spoils no other thread's capture.
    """
    stream = ctypes.c_void_p()
    try:
        use_card(card)
        call("cudaStreamCreateWithFlags", ctypes.byref(stream), NON_BLOCKING)
        call("cudaStreamDestroy", stream)
    except CudaError as error:
        return None if error.code == _OUT_OF_MEMORY else error
    return None


def _number(function: str, *arguments: Any) -> int:
    """Call a function that writes an int through its first argument."""
    result = ctypes.c_int()
    call(function, ctypes.byref(result), *arguments)
    return result.value
