"""CUDA's streams, and the graphs that record their work."""

import contextlib
import gc
import threading
import weakref
from collections.abc import Callable, Iterator
from ctypes import byref, c_int, c_size_t, c_ulonglong, c_void_p
from enum import IntEnum
from typing import Any

from graphferry.runtime.cuda import contexts, driver

# Opening a session waits for the whole device, which CUDA refuses while any stream is being captured.
OPENING_OR_CAPTURING = threading.Lock()

_NO_TIMING = 2
_THREAD_LOCAL = 1  # This thread's waits and allocations end a capture, and other threads' do not.
_COPY_NODE, _HOST_NODE = 1, 3
_SOURCE, _TARGET = 4, 12  # among the 20 words of cudaMemcpy3DParms
_PAGEABLE, _ON_DEVICE = 0, 2  # kinds of memory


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
    """The garbage collector may call this on any thread, in the midst of its work on another card."""
    before = c_int(card)
    _ignoring_failure("cudaGetDevice", byref(before))
    _ignoring_failure("cudaSetDevice", card)  # or this thread could make a context on another
    _ignoring_failure(function, handle)
    if before.value in contexts.cards:
        _ignoring_failure("cudaSetDevice", before)


def _ignoring_failure(function: str, *arguments: Any) -> None:
    getattr(driver.runtime(), function)(*arguments)
    driver.runtime().cudaGetLastError()


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A capturing thread may free nothing of CUDA's: that memory would be lost, and the capture too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _require_no_host_work(recording: c_void_p) -> None:
    """CUDA records a copy from a temporary without complaint, and the first replay may still find it there.

    onnxruntime keeps the pinned memory that a graph uploads from for as long as its session.
    """
    count = c_size_t()
    driver.call("cudaGraphGetNodes", recording, None, byref(count))
    nodes = (c_void_p * count.value)()
    if nodes:
        driver.call("cudaGraphGetNodes", recording, nodes, byref(count))
    for node in map(c_void_p, nodes):
        kind, copy = c_int(), (c_void_p * 20)()
        driver.call("cudaGraphNodeGetType", node, byref(kind))
        if kind.value == _HOST_NODE:
            raise driver.CudaError("a replay would call a function on the host")
        if kind.value == _COPY_NODE:
            driver.call("cudaGraphMemcpyNodeGetParams", node, copy)
            if _kind_of_memory(copy[_SOURCE]) == _PAGEABLE or _kind_of_memory(copy[_TARGET]) != _ON_DEVICE:
                raise driver.CudaError("a replay would copy from or to a temporary on the host")


def _kind_of_memory(address: int | None) -> int:
    attributes = (c_int * 64)()  # of which it is the first
    driver.call("cudaPointerGetAttributes", attributes, c_void_p(address))
    return int(attributes[0])


class Graph:
    """Recorded work, with the addresses and the arguments that it had then."""

    def __init__(self, recording: c_void_p) -> None:
        self.handle = created(self, "cudaGraphInstantiate", "cudaGraphExecDestroy", recording, c_ulonglong(0))


class Stream:
    """A queue of work on this thread's card. One thread at a time may use it."""

    def __init__(self) -> None:
        self.handle = created(self, "cudaStreamCreateWithFlags", "cudaStreamDestroy", driver.NON_BLOCKING)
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

    @_without_collection()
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
            _require_no_host_work(recording)
            return Graph(recording)
        finally:
            if recording:
                _ignoring_failure("cudaGraphDestroy", recording)

    def replay(self, graph: Graph) -> None:
        driver.call("cudaGraphLaunch", graph.handle, self.handle)
