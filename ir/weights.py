"""Weights that stay in their file until something needs their values."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import Array, DType


def fingerprint(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, slots=True)
class StoredArray:
    """Little-endian, row-major elements at an offset in a file."""

    path: Path
    file_fingerprint: tuple[int, int]
    offset: int
    dtype: DType
    shape: tuple[int, ...]

    def read(self) -> Array:
        try:
            with self.path.open("rb") as file:
                if fingerprint(os.fstat(file.fileno())) != self.file_fingerprint:
                    raise GraphferryError(
                        f"{self.path} has changed since the model was loaded: load it again"
                    )
                array = np.fromfile(file, self.dtype, math.prod(self.shape), offset=self.offset)
        except OSError as error:
            raise GraphferryError(f"cannot read the weights in {self.path}: {error.strerror}") from None
        return array.reshape(self.shape)


Weight = Array | StoredArray


def read(weight: Weight) -> Array:
    return weight.read() if isinstance(weight, StoredArray) else weight
