"""The one file of weights that all graphs of a folder name. Equal bytes are written once."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from graphferry.exporter.rewrites.constants import Joined, byte_count, digest_of, pieces
from graphferry.exporter.writing.serialization import PAGE
from graphferry.ir.weights import Weight


class SharedWeights:
    def __init__(self, path: Path) -> None:
        self.path = path  # which exists only once it holds a weight
        self._size = 0
        self._offsets: dict[bytes, int] = {}  # by the digest of what lies there
        # By `id`, to read no weight twice. Holding the weight keeps its `id` from being reused.
        self._known: dict[int, tuple[Weight, int]] = {}

    def offset_of(self, weight: Weight, wrote: Callable[[int], None]) -> int:
        """Return where the weight's bytes lie, appending them if they are new."""
        if id(weight) not in self._known:
            self._known[id(weight)] = weight, self._append(weight, wrote)
        return self._known[id(weight)][1]

    @contextlib.contextmanager
    def undone_on_error(self) -> Iterator[None]:
        before = self._size, dict(self._offsets), dict(self._known)
        try:
            yield
        except Exception:
            self._size, self._offsets, self._known = before
            if self._size:
                os.truncate(self.path, self._size)
            else:
                self.path.unlink(missing_ok=True)
            raise

    def _append(self, weight: Weight, wrote: Callable[[int], None]) -> int:
        """A weight may be too large to hold, so it is written first, and taken back if it was there."""
        digest = hashlib.sha256()
        with self.path.open("ab") as file:
            start = self._size + file.write(bytes(-self._size % PAGE))
            for piece in pieces(weight):
                data = piece.view(np.uint8).data
                digest.update(data)
                wrote(file.write(data))
            offset = self._offsets.setdefault(digest.digest(), start)
            if offset == start:
                self._size = file.tell()
            else:
                file.truncate(self._size)
        if isinstance(weight, Joined):
            self._note_parts(weight, offset)
        return offset

    def _note_parts(self, weight: Joined, offset: int) -> None:
        """Another graph may read these tables one by one."""
        for part in weight.parts:
            self._offsets.setdefault(digest_of(pieces(part)), offset)
            offset += byte_count(part)
