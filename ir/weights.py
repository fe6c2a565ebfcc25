"""Weights that stay in their file until something needs their values."""

from __future__ import annotations

import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import Array, DType
from graphferry.scratch import scratch_folder


class TemporaryFolder:
    """A folder that lasts as long as this object does, or any weight that lies in it."""

    living: ClassVar[weakref.WeakValueDictionary[Path, TemporaryFolder]] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        lease = contextlib.ExitStack()
        self.path = lease.enter_context(scratch_folder())
        self.living[self.path] = self
        weakref.finalize(self, lease.close)


class WeightFile:
    """A file as it is now. Reading it after a change is refused: the offsets would be another model's."""

    def __init__(self, path: Path, *, keep_open: bool = False) -> None:
        """With `keep_open`, the weights stay readable after a new file has taken this one's name."""
        self.path = path.absolute()
        self._folders = [TemporaryFolder.living.get(folder) for folder in self.path.parents]  # keeps them
        self._lock = threading.Lock()
        self._file = self.path.open("rb") if keep_open else None
        if self._file:
            weakref.finalize(self, self._file.close)
        status = os.fstat(self._file.fileno()) if self._file else self.path.stat()
        self.size, self._modified = status.st_size, status.st_mtime_ns

    def read(self, offset: int, dtype: DType, shape: tuple[int, ...]) -> Array:
        array = np.empty(shape, dtype)
        try:
            with (
                self._lock,
                contextlib.nullcontext(self._file) if self._file else self.path.open("rb") as file,
            ):
                file.seek(offset)
                count = file.readinto(array.reshape(-1).view(np.uint8).data)
                status = os.fstat(file.fileno())
        except OSError as error:
            raise GraphferryError(f"cannot read the weights in {self.path}: {error.strerror}") from None
        if (count, status.st_size, status.st_mtime_ns) != (array.nbytes, self.size, self._modified):
            raise GraphferryError(f"{self.path} has changed since the model was loaded: load it again")
        array.flags.writeable = False
        return array


@dataclass(frozen=True, slots=True)
class StoredArray:
    """Little-endian, row-major elements at an offset in a file."""

    file: WeightFile
    offset: int
    dtype: DType
    shape: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class LazyArray:
    """Elements that take more than a read: they are checked, or put together from pieces."""

    dtype: DType
    shape: tuple[int, ...]
    load: Callable[[], Array]
    # Yields the same elements as vectors of up to so many, for a weight too large to hold.
    load_in_pieces: Callable[[int], Iterator[Array]] | None = field(default=None, kw_only=True)


Weight = Array | StoredArray | LazyArray


def read(weight: Weight) -> Array:
    if isinstance(weight, StoredArray):
        return weight.file.read(weight.offset, weight.dtype, weight.shape)
    return weight.load() if isinstance(weight, LazyArray) else weight
