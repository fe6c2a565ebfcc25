"""Lets our own CUDA ops run over the stand-in, in this process.

Their library has a static copy of CUDA's runtime, which speaks a private protocol to the driver, and so only
says that the driver is too old. Here the few functions that the ops call jump to the stand-in's instead.
"""

import ctypes
import functools
import mmap
import platform
import re

from graphferry import custom_ops
from support.native_host import execute

_CALLED = "cudaLaunchKernel|cudaMemcpyAsync|cudaStreamIsCapturing|cudaStreamSynchronize"  # by cuda.h
_EXPORTED = "RegisterCustomOps"


@functools.cache
def addresses_in(library):
    """Return nothing for a library without CUDA kernels."""
    found = re.findall(rf"(?m)^(\w+) [tT] ({_CALLED}|{_EXPORTED})$", execute("nm", library).decode())
    return {name: int(address, 16) for address, name in found}


def can_redirect():
    is_x86 = platform.machine() == "x86_64"
    return is_x86 and custom_ops.has_library() and len(addresses_in(custom_ops.library_file())) > 1


def redirect():
    if not can_redirect():
        return
    file = custom_ops.library_file()
    offsets = dict(addresses_in(file))
    start = _address(ctypes.CDLL(file), _EXPORTED) - offsets.pop(_EXPORTED)
    for name, offset in offsets.items():
        _write_jump(start + offset, _address(ctypes.CDLL("libcudart.so.13"), name))


def _address(library, function):
    return ctypes.cast(library[function], ctypes.c_void_p).value


def _write_jump(source, target):
    jump = b"\xff\x25\0\0\0\0" + target.to_bytes(8, "little")  # to the address that follows the instruction
    page = source - source % mmap.PAGESIZE
    anything = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), source + len(jump) - page, anything) == 0
    ctypes.memmove(source, jump, len(jump))
