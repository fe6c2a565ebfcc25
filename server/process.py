"""Settings of the whole process, for a server that has the process to itself."""

import contextlib
import ctypes
import os

import psutil

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def keep_freed_memory(largest_block: int = 32 << 20) -> None:
    """Have glibc reuse tensor-sized blocks, instead of mapping and faulting them in for every call."""
    with contextlib.suppress(OSError):  # another C library
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(_M_MMAP_THRESHOLD, largest_block)
        libc.mallopt(_M_TRIM_THRESHOLD, max(256 << 20, 2 * largest_block))


def share_one_heap() -> None:
    """Have all threads allocate from the heap that glibc can shrink. Others only ever drop their pages."""
    with contextlib.suppress(OSError):  # another C library
        ctypes.CDLL("libc.so.6").mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return to the system what a model has left behind."""
    with contextlib.suppress(OSError):  # another C library
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def take_longer_turns() -> None:
    """Ask Linux that threads started from now on do not preempt others when they wake.

    On busy cores, each of a call's threads then handles several calls in a turn instead of one.
    """
    with contextlib.suppress(AttributeError, OSError):  # another system, or a sandbox
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def allow_more_descriptors() -> None:
    """Raise the soft limit on open files, which is often only 1,024, as far as the ports can use."""
    with contextlib.suppress(AttributeError, OSError, psutil.Error):  # another system, or a sandbox
        process = psutil.Process()
        soft, hard = process.rlimit(psutil.RLIMIT_NOFILE)
        process.rlimit(psutil.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
