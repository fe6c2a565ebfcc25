"""TFRecord files: each record is its length, a checksum of that, its bytes, and a checksum of those."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

from graphferry.errors import GraphferryError

_HEADER = struct.Struct("<QI")
_CHECKSUM = struct.Struct("<I")
_LENGTH_BYTES = _HEADER.size - _CHECKSUM.size


def masked(crc: int) -> int:
    """TensorFlow stores a CRC rotated and offset, since what it covers may hold other CRCs."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def records(file: BinaryIO, max_bytes: int) -> Iterator[bytes]:
    """As in TensorFlow, a rest that is too short for a header ends the file.

    Raises `GraphferryError`, with a message about the record that was next.
    """
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        size, checksum = _HEADER.unpack(header)
        if checksum != masked(google_crc32c.value(header[:_LENGTH_BYTES])):
            raise GraphferryError("its header is damaged, or the file is not an uncompressed TFRecord")
        if size > max_bytes:
            raise GraphferryError(f"it has {size} bytes; the limit is {max_bytes}")
        record = file.read(size)
        trailer = file.read(_CHECKSUM.size)
        if len(trailer) < _CHECKSUM.size:
            raise GraphferryError("it is cut off")
        if trailer != _CHECKSUM.pack(masked(google_crc32c.value(record))):
            raise GraphferryError("it is damaged: its checksum is wrong")
        yield record
