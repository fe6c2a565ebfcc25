"""Protobuf's wire format, for code that must not copy a whole message to read or write a part of it."""

import mmap
from collections.abc import Callable, Collection, Iterator
from typing import Any

from graphferry.errors import GraphferryError

Bytes = bytes | mmap.mmap

# The wire types, which are the low three bits of a field's tag.
VARINT = 0
FIXED64 = 1
LENGTH_DELIMITED = 2
FIXED32 = 5

MAX_MESSAGE_BYTES = 2**31 - 2**20  # of tensors: protobuf's limit, less room for their names

_MAX_LENGTH_BYTES = 5  # protobuf refuses a length that is spelt with more
_MAX_TAG_BYTES = 5  # protobuf refuses a tag that is spelt with more
_MAX_FIELD_NUMBER = 2**29 - 1
_LARGE = 1 << 16  # bytes
_MAX_DEPTH = 100  # protobuf's own limit


class Damaged(GraphferryError):
    """Bytes do not follow the format. The message continues a sentence that names their file."""

    def __init__(self, message: str = "it is cut off or damaged. Copy or download it again") -> None:
        super().__init__(message)


def encode_varint(number: int) -> bytes:
    """Encode a number that is not negative: seven bits to a byte, the lowest first."""
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def read_varint(data: Bytes | memoryview, position: int, max_bytes: int = 10) -> tuple[int, int]:
    """Return the number at `position`, and the position after it."""
    number = 0
    for index, byte in enumerate(data[position : position + max_bytes]):
        number |= (byte & 0x7F) << 7 * index
        if byte <= 0x7F:
            return number, position + index + 1
    raise Damaged


def delimited_tag(field_number: int) -> int:
    """Return the tag of a field that holds bytes, a string or a message."""
    return field_number << 3 | LENGTH_DELIMITED


def field_prefix(field_number: int, length: int) -> bytes:
    """Return the tag and the length that come before a field's `length` bytes."""
    return encode_varint(delimited_tag(field_number)) + encode_varint(length)


def content_span(data: bytes, position: int) -> tuple[int, int]:
    """Return where the content of a delimited field starts and ends, if its tag is the byte at `position`.

    It is for hot paths, so the end is not checked against `data`. Raises `IndexError` or `Damaged`.
    """
    size = data[position + 1]
    if size <= 0x7F:
        return position + 2, position + 2 + size
    size, start = read_varint(data, position + 1, _MAX_LENGTH_BYTES)
    return start, start + size


def fields(data: Bytes, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each field's number, where it starts, where its content starts, and where it ends."""
    while position < end:
        tag, content = read_varint(data, position, _MAX_TAG_BYTES)
        if not 0 < tag >> 3 <= _MAX_FIELD_NUMBER:
            raise Damaged
        wire_type = tag & 7
        if wire_type == LENGTH_DELIMITED:
            size, content = read_varint(data, content)
        elif wire_type == VARINT:
            size = read_varint(data, content)[1] - content
        elif wire_type == FIXED64:
            size = 8
        elif wire_type == FIXED32:
            size = 4
        else:
            raise Damaged
        if content + size > end:
            raise Damaged
        yield tag >> 3, position, content, content + size
        position = content + size


def without_large_fields(
    data: Bytes, descriptor: Any, bulky: Collection[Any], pointer: Callable[[int, int], bytes]
) -> bytes:
    """Return a message in which `pointer(offset, length)` stands for each large field among `bulky`."""

    def copied(start: int, end: int, message: Any, depth: int) -> bytes:
        parts = []
        for number, first, content, last in fields(data, start, end):
            known = message.fields_by_number.get(number)
            if known is None:
                continue
            if last - content < _LARGE or depth > _MAX_DEPTH or not (known.message_type or known in bulky):
                parts.append(data[first:last])
            elif known in bulky:
                parts.append(pointer(content, last - content))
            else:
                inner = copied(content, last, known.message_type, depth + 1)
                parts += [field_prefix(number, len(inner)), inner]
        return b"".join(parts)

    return copied(0, len(data), descriptor, 0)
