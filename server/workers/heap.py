"""A worker's heap: quick to reuse between runs, and small in the system's count after a trim."""

import contextlib
import ctypes
import functools
import threading

from graphferry.server.process import keep_freed_memory, share_one_heap

_REUSED_BYTES = 256 << 20  # faulting in smaller tensors for every operator slows a run by up to half
_PLUG_BYTES = (64 << 20, 8 << 20, 1 << 20)

# Each aligned tensor leaves slivers beside it. In a thread's cache they never merge with their neighbours,
# so the heap grows by half and cannot shrink. glibc reads this setting only as a process starts.
TUNABLES = "glibc.malloc.tcache_count=0"

_plugs: list[int] = []
_lock = threading.Lock()


def set_up() -> None:
    keep_freed_memory()
    keep_freed_memory(_REUSED_BYTES)  # which glibc refuses before 2.35
    share_one_heap()


def trim() -> None:
    """Return what has been freed to the system, so that a run has to ask for it again.

    A block in use at the heap's top keeps the heap from shrinking. The holes below it give up their pages,
    but the limit on the worker's data would not see a run fill them again. So they are plugged with blocks
    that are never touched, until the next trim.
    """
    with _lock, contextlib.suppress(OSError):  # another C library
        libc = _glibc()
        while _plugs:
            libc.free(_plugs.pop())
        libc.malloc_trim(0)
        top = libc.sbrk(0)
        for size in _PLUG_BYTES:
            while (block := libc.malloc(size)) and block + size <= top:
                _plugs.append(block)
            libc.free(block)
        libc.malloc_trim(0)


@functools.cache
def _glibc() -> ctypes.CDLL:
    libc = ctypes.CDLL("libc.so.6")
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]
    libc.malloc.argtypes = libc.sbrk.argtypes = [ctypes.c_ssize_t]
    return libc
