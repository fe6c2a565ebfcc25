"""Paddle's tensor records: the weights of an inference model. Only their headers are read."""

from __future__ import annotations

import math
import os
import struct
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.exporter.paddle.dtypes import known_dtype
from graphferry.ir.weights import StoredArray, WeightFile
from graphferry.protos import paddle

_LONGEST_DESCRIPTION = 1024  # bytes; a dtype and some sizes


def read_records(path: Path) -> list[StoredArray]:
    """Return where each tensor lies in the file."""
    records: list[StoredArray] = []
    source = WeightFile(path)
    with path.open("rb") as file:
        while file.tell() < source.size:
            try:
                records.append(_record(file, source))
            except (EOFError, struct.error):
                raise GraphferryError(
                    f"{path} ends inside weight {len(records) + 1}: it has been cut off. "
                    "Copy or download it again"
                ) from None
            except (ValueError, DecodeError):
                raise GraphferryError(
                    f"{path} is damaged at weight {len(records) + 1}, or holds no weights"
                ) from None
    return records


def _record(file: BinaryIO, source: WeightFile) -> StoredArray:
    def skip(length: int) -> None:
        if file.tell() + length > source.size:
            raise EOFError
        file.seek(length, os.SEEK_CUR)

    version, lod_levels = struct.unpack("<IQ", file.read(12))
    if version != 0:
        raise ValueError
    for _ in range(lod_levels):
        skip(*struct.unpack("<Q", file.read(8)))
    version, length = struct.unpack("<II", file.read(8))
    if version != 0 or length > _LONGEST_DESCRIPTION:
        raise ValueError
    description = paddle.TensorDesc.FromString(file.read(length))
    dtype, shape = known_dtype(description.data_type), tuple(description.dims)
    if dtype is None or any(size < 0 for size in shape):
        raise ValueError
    offset = file.tell()
    skip(math.prod(shape) * dtype.itemsize)
    return StoredArray(source, offset, dtype, shape)
