"""What joins a thread of the front to one of a worker: pipes for messages, and memory for tensors."""

import mmap
import os
import pickle
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from graphferry.server.core.batch import Shape
from graphferry.server.core.contents import Raw

Label = TypeVar("Label")
Placed = tuple[Label, Shape, int, int]  # a tensor, with where it starts and ends in the shared memory

_ALIGNMENT = 64
_HOLDS_THE_GIL_BYTES = 1 << 20  # NumPy copies more, since it lets other threads run meanwhile


class Link:
    """The two ends take turns. Pipes wake the other end sooner than a socket does.

    The memory is an anonymous file, which the size of /dev/shm does not limit. The front sets its size.
    """

    def __init__(self, incoming: int, outgoing: int, memory_file: int) -> None:
        self.memory = memoryview(b"")
        self._incoming = os.fdopen(incoming, "rb")
        self.outgoing = outgoing
        self._memory_file = memory_file

    def send(self, message: object) -> None:
        """Raises `ConnectionError` if the other end has gone, as `receive` does."""
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        while data:
            data = data[os.write(self.outgoing, data) :]

    def receive(self) -> Any:
        try:
            return pickle.load(self._incoming)
        except (EOFError, pickle.UnpicklingError):
            raise ConnectionResetError from None

    def resize(self, size: int) -> None:
        os.ftruncate(self._memory_file, size)
        self.map(size)

    def map(self, size: int) -> None:
        """Follow the size that the front has set."""
        self.memory = memoryview(mmap.mmap(self._memory_file, size) if size else b"")

    def write(
        self, tensors: Iterable[tuple[Label, Shape, Sequence[Raw]]], end: int = 0
    ) -> tuple[list[Placed[Label]], int]:
        """Put each tensor's parts together, after `end`, and return their places and the new end.

        If that is past the memory's end, make the memory larger and write them again.
        """
        memory = self.memory
        placed = []
        for label, shape, parts in tensors:
            end = first = end + -end % _ALIGNMENT
            for part in parts:
                start, end = end, end + len(part)
                if end > len(memory) or end == start:
                    continue
                if end - start > _HOLDS_THE_GIL_BYTES:
                    np.frombuffer(memory[start:end], np.uint8)[:] = np.frombuffer(part, np.uint8)
                else:
                    memory[start:end] = part
            placed.append((label, shape, first, end))
        return placed, end

    def read(self, placed: Iterable[Placed[Label]]) -> list[tuple[Label, Shape, Raw]]:
        memory = self.memory
        return [(label, shape, memory[start:end]) for label, shape, start, end in placed]

    def close(self) -> None:
        self.memory = memoryview(b"")
        self._incoming.close()
        os.close(self.outgoing)
        os.close(self._memory_file)
