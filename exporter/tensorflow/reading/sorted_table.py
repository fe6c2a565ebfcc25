"""A checkpoint's index: a sorted table, in LevelDB's layout."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from graphferry.errors import GraphferryError
from graphferry.protos.records import masked
from graphferry.protos.wire import read_varint

MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_BYTES = 48
_LONGEST_KEY = 1 << 14


def is_table(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - len(MAGIC), 0))
        return stream.read() == MAGIC


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise GraphferryError("it is cut off, or is no checkpoint index")
    position = len(data) - _FOOTER_BYTES
    for _ in range(2):  # the place of a block that is not used
        _, position = read_varint(data, position)
    table: dict[bytes, bytes] = {}
    end = 0
    for _, place in _entries(_block(data, data[position:])):
        offset, position = read_varint(place, 0)
        if offset < end:
            raise GraphferryError("its blocks overlap")
        end = offset + read_varint(place, position)[0]
        table.update(_entries(_block(data, place)))
    return table


def _block(data: bytes, place: bytes) -> bytes:
    offset, position = read_varint(place, 0)
    end = offset + read_varint(place, position)[0]
    checked, checksum = data[offset : end + 1], data[end + 1 : end + 5]
    if len(checksum) < 4 or masked(google_crc32c.value(checked)) != int.from_bytes(checksum, "little"):
        raise GraphferryError("it fails its checksum")
    return _unsnappy(checked[:-1]) if checked[-1] else checked[:-1]


def _unsnappy(data: bytes) -> bytes:
    """Snappy's raw format: a length, then runs that are either literal or copied from earlier output."""
    size, position = read_varint(data, 0)
    result = bytearray()
    while position < len(data):
        high, kind = divmod(data[position], 4)
        width = (max(high - 59, 0), 1, 2, 4)[kind]
        number = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            length = (number if width else high) + 1
            result += data[position : position + length]
            position += length
        else:
            length, back = (high % 8 + 4, high // 8 << 8 | number) if kind == 1 else (high + 1, number)
            if not 0 < back <= len(result):
                break
            result += (result[len(result) - back : len(result) - back + length] * length)[
                :length
            ]  # a copy may overlap its own end
    if len(result) != size:
        raise GraphferryError("a compressed block is malformed")
    return bytes(result)


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # the restart offsets follow
    position, key = 0, b""
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        if shared + fresh > _LONGEST_KEY:
            raise GraphferryError(f"one of its keys is longer than {_LONGEST_KEY} bytes, the limit")
        key = key[:shared] + block[position : position + fresh]
        position += fresh + size
        yield key, block[position - size : position]
