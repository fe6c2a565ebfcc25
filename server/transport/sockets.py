"""What Linux knows of a port's connections, for gRPC, which tells nothing of them.

On another system there seem to be none. The C library is called directly because `socket` would let go of
the interpreter for each connection, and then wait for it behind every large message.
"""

import ctypes
import os
import re
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

Peer = tuple[str, int]

_LIBC: Any = ctypes.PyDLL(None) if sys.platform == "linux" else None
_TCP_INFO = struct.Struct("=52xI64xQQ")  # last_data_recv, bytes_acked and bytes_received of `struct tcp_info`
_Buffer = ctypes.c_char * _TCP_INFO.size
_HOST_BYTES = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}  # of `struct sockaddr`


class Counters(NamedTuple):
    quiet_ms: int  # since anything was received
    sent: int
    received: int


class Socket(NamedTuple):
    """A connection whose owner may close it at any time, and then use the descriptor for something else."""

    descriptor: int
    port: int
    peer: Peer

    def counters(self) -> Counters | None:
        """Return None if it has closed."""
        info = _ask(_LIBC.getsockopt, self.descriptor, socket.IPPROTO_TCP, socket.TCP_INFO)
        if len(info) < _TCP_INFO.size or _address(_LIBC.getpeername, self.descriptor) != self.peer:
            return None
        return Counters(*_TCP_INFO.unpack(info))

    def hang_up(self) -> None:
        """Its owner sees the connection end, and closes it."""
        with suppress(OSError):
            copy = os.dup(self.descriptor)  # which nobody can replace between the check and the deed
            if _peer_on(self.port, copy) == self.peer:
                _LIBC.shutdown(copy, socket.SHUT_RDWR)
            os.close(copy)


def accepted_on(port: int) -> list[Socket]:
    """Return the connections that this process has accepted on `port`."""
    descriptors = range(_descriptor_slots())
    return [Socket(each, port, peer) for each in descriptors if (peer := _peer_on(port, each))]


def _descriptor_slots() -> int:
    with suppress(OSError):  # there is no /proc
        if _LIBC and (slots := re.search(rb"FDSize:\s*(\d+)", Path("/proc/self/status").read_bytes())):
            return int(slots[1])
    return 0


def _peer_on(port: int, descriptor: int) -> Peer | None:
    ours = _address(_LIBC.getsockname, descriptor)
    return _address(_LIBC.getpeername, descriptor) if ours and ours[1] == port else None


def _address(function: Any, descriptor: int) -> Peer | None:
    address = _ask(function, descriptor)
    family: Any = int.from_bytes(address[:2], sys.byteorder)
    if family not in _HOST_BYTES:
        return None
    host = socket.inet_ntop(family, address[_HOST_BYTES[family]])
    return host.removeprefix("::ffff:"), int.from_bytes(address[2:4], "big")


def _ask(function: Any, *arguments: int) -> bytes:
    """Call a function whose last arguments are a buffer and its length. A failure gives no bytes."""
    buffer = _Buffer()
    length = ctypes.c_uint32(len(buffer))
    return b"" if function(*arguments, buffer, ctypes.byref(length)) else buffer.raw[: length.value]
