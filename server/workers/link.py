"""What joins a thread of the front to one of a worker: a socket for messages, and memory for tensors."""

import mmap
import os
import pickle
import socket
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphferry.server.core.contents import Raw

Span = tuple[int, int]  # where a tensor starts and ends in the shared memory

_LENGTH = struct.Struct("<Q")
_FIRST_READ_BYTES = 4096
_ALIGNMENT = 64
_HOLDS_THE_GIL_BYTES = 1 << 20  # NumPy copies more, since it lets other threads run meanwhile


class Link:
    """The two ends take turns, so one message at most is on its way.

    The memory is an anonymous file, which the size of /dev/shm does not limit. The front sets its size.
    """

    def __init__(self, connection: socket.socket, memory_file: int) -> None:
        self.connection = connection
        self.memory = memoryview(b"")
        self._memory_file = memory_file

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.connection.sendall(_LENGTH.pack(len(data)) + data, socket.MSG_NOSIGNAL)

    def receive(self) -> Any:
        """Raises `ConnectionError` if the other end has gone."""
        pieces = [self._read(_FIRST_READ_BYTES)]
        missing = _LENGTH.size + _LENGTH.unpack_from(pieces[0])[0] - len(pieces[0])
        while missing:
            pieces.append(self._read(missing))
            missing -= len(pieces[-1])
        return pickle.loads(b"".join(pieces)[_LENGTH.size :])

    def resize(self, size: int) -> None:
        os.ftruncate(self._memory_file, size)
        self.map(size)

    def map(self, size: int) -> None:
        """Follow the size that the front has set."""
        if size != len(self.memory):
            self.memory = memoryview(mmap.mmap(self._memory_file, size) if size else b"")

    def write(self, start: int, parts: Iterable[Raw]) -> None:
        for part in parts:
            end = start + len(part)
            if end - start > _HOLDS_THE_GIL_BYTES:
                np.frombuffer(self.memory[start:end], np.uint8)[:] = np.frombuffer(part, np.uint8)
            elif part:
                self.memory[start:end] = part
            start = end

    def close(self) -> None:
        self.memory = memoryview(b"")
        self.connection.close()
        os.close(self._memory_file)

    def _read(self, size: int) -> bytes:
        if data := self.connection.recv(size):
            return data
        raise ConnectionResetError


def lay_out(sizes: Sequence[int], start: int = 0) -> tuple[list[Span], int]:
    """Return a place for a tensor of each size, and where the last one ends."""
    spans = []
    for size in sizes:
        start += -start % _ALIGNMENT
        spans.append((start, start + size))
        start += size
    return spans, start
