"""What Linux knows of a port's connections, for gRPC, which tells nothing of them.

On another system there seem to be none.
"""

import os
import socket
import struct
import sys
from contextlib import suppress
from typing import NamedTuple

Peer = tuple[str, int]

_TCP_INFO = struct.Struct("=52xI64xQQ")  # last_data_recv, bytes_acked and bytes_received of `struct tcp_info`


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
        with suppress(OSError, struct.error), _Borrowed(self.descriptor) as borrowed:
            counters = borrowed.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            if _peer(borrowed) == self.peer:
                return Counters(*_TCP_INFO.unpack(counters))
        return None

    def hang_up(self) -> None:
        """Its owner sees the connection end, and closes it."""
        with suppress(OSError), _Borrowed(os.dup(self.descriptor)) as copy:
            try:
                if _peer(copy) == self.peer and copy.getsockname()[1] == self.port:
                    copy.shutdown(socket.SHUT_RDWR)
            finally:
                copy.close()


def accepted_on(port: int) -> list[Socket]:
    """Return the connections that this process has accepted on `port`."""
    found = []
    for descriptor in _descriptors():
        with suppress(OSError), _Borrowed(descriptor) as borrowed:
            is_ip = borrowed.getsockopt(socket.SOL_SOCKET, socket.SO_DOMAIN) in _FAMILIES
            if is_ip and borrowed.getsockname()[1] == port:
                found.append(Socket(descriptor, port, _peer(borrowed)))
    return found


_FAMILIES = (socket.AF_INET, socket.AF_INET6)


class _Borrowed(socket.socket):
    """Leaves the descriptor open, and its mode as it is."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(socket.AF_INET6, socket.SOCK_STREAM | socket.SOCK_NONBLOCK, 0, descriptor)

    def __exit__(self, *_: object) -> None:
        self.detach()


def _descriptors() -> list[int]:
    with suppress(OSError):  # there is no /proc, or no descriptor left to read it with
        if sys.platform == "linux":
            return [int(name) for name in os.listdir("/proc/self/fd")]
    return []


def _peer(connection: socket.socket) -> Peer:
    host, port = connection.getpeername()[:2]
    return host.removeprefix("::ffff:"), port
