"""CUDA's streams, and the graphs that record their work."""

import threading
import weakref
from collections.abc import Callable
from ctypes import byref, c_size_t, c_ulonglong, c_void_p
from enum import IntEnum
from typing import Any

from graphferry.runtime.cuda import driver

# Opening a session waits for the whole device, which CUDA refuses while any stream is being captured.
OPENING_OR_CAPTURING = threading.Lock()

_NON_BLOCKING = 1  # or the stream would take turns with the default one
_NO_TIMING = 2
_THREAD_LOCAL = 1  # This thread's waits and allocations end a capture, and other threads' do not.


class Direction(IntEnum):
    UP = 1
    DOWN = 2
    ON_DEVICE = 3


def created(owner: object, create: str, destroy: str, *arguments: Any) -> c_void_p:
    """Return a new handle of CUDA's, which lasts as long as its owner."""
    handle = c_void_p()
    driver.call(create, byref(handle), *arguments)
    weakref.finalize(owner, _destroy, destroy, handle, driver.current_card()).atexit = False
    return handle


def _destroy(function: str, handle: c_void_p, card: int) -> None:
    _ignoring_failure("cudaSetDevice", card)  # or this thread could make a context on another
    _ignoring_failure(function, handle)


def _ignoring_failure(function: str, *arguments: Any) -> None:
    getattr(driver.runtime(), function)(*arguments)
    driver.runtime().cudaGetLastError()


class Graph:
    """Recorded work, with the addresses and the arguments that it had then."""

    def __init__(self, recording: c_void_p) -> None:
        self.handle = created(self, "cudaGraphInstantiate", "cudaGraphExecDestroy", recording, c_ulonglong(0))


class Stream:
    """A queue of work on this thread's card. One thread at a time may use it."""

    def __init__(self) -> None:
        self.handle = created(self, "cudaStreamCreateWithFlags", "cudaStreamDestroy", _NON_BLOCKING)
        self._event = created(self, "cudaEventCreateWithFlags", "cudaEventDestroy", _NO_TIMING)

    def copy(self, target: int, source: int, size: int, direction: Direction) -> None:
        if size:
            addresses = c_void_p(target), c_void_p(source)
            driver.call("cudaMemcpyAsync", *addresses, c_size_t(size), direction, self.handle)

    def fill(self, target: int, size: int, byte: int) -> None:
        driver.call("cudaMemsetAsync", c_void_p(target), byte, c_size_t(size), self.handle)

    def follow(self, other: "Stream") -> None:
        """Make later work wait for what the other stream has been given so far. The host does not wait."""
        driver.call("cudaEventRecord", other._event, other.handle)
        driver.call("cudaStreamWaitEvent", self.handle, other._event, 0)

    def finish(self) -> None:
        driver.call("cudaStreamSynchronize", self.handle)

    def capture(self, work: Callable[[], object]) -> Graph:
        """Record what a function queues, instead of doing it. The stream is usable after a failure too."""
        recording = c_void_p()
        driver.call("cudaStreamBeginCapture", self.handle, _THREAD_LOCAL)
        try:
            try:
                work()
            finally:
                _ignoring_failure("cudaStreamEndCapture", self.handle, byref(recording))
            if not recording:
                raise driver.CudaError("CUDA recorded nothing")
            return Graph(recording)
        finally:
            if recording:
                _ignoring_failure("cudaGraphDestroy", recording)

    def replay(self, graph: Graph) -> None:
        driver.call("cudaGraphLaunch", graph.handle, self.handle)
