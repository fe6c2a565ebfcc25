"""Parse a protobuf file, in binary or text, and leave its large constants where they are."""

from __future__ import annotations

import codecs
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf import text_format
from google.protobuf.message import DecodeError, Message

from graphferry.errors import GraphferryError
from graphferry.protos import POOL
from graphferry.protos import tensorflow as messages

Parsed = TypeVar("Parsed", bound=Message)
Bytes = bytes | mmap.mmap

_LARGE = 1 << 16  # bytes
_DAMAGED = "it is cut off or damaged. Copy or download it again"
_MAX_DEPTH = 100  # protobuf's own limit
_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_CONTENT = messages.TensorProto.DESCRIPTOR.fields_by_name["tensor_content"]


def varint(data: Bytes, position: int) -> tuple[int, int]:
    """Return the number and the position after it."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise GraphferryError(_DAMAGED)


def fields(data: Bytes, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each field's number, where it starts, where its content starts, and where it ends."""
    while position < end:
        tag, content = varint(data, position)
        if tag & 7 == _SIZED:
            size, content = varint(data, content)
        elif tag & 7 == _VARINT:
            size = varint(data, content)[1] - content
        else:
            size = {_FIXED64: 8, _FIXED32: 4}.get(tag & 7, end)
        if content + size > end:
            raise GraphferryError(_DAMAGED)
        yield tag >> 3, position, content, content + size
        position = content + size


def parse_binary(path: Path, kind: type[Parsed]) -> Parsed:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return kind.FromString(_without_large_constants(data, 0, len(data), kind.DESCRIPTOR, 0))
        except DecodeError:
            raise GraphferryError(_DAMAGED) from None


def parse_text(path: Path, kind: type[Parsed]) -> Parsed:
    try:
        return text_format.Merge(
            decoded(path.read_bytes()),
            kind(),
            allow_unknown_field=True,
            allow_unknown_extension=True,
            descriptor_pool=POOL,
        )
    except RecursionError:
        raise GraphferryError("its messages nest too deeply") from None
    except (text_format.ParseError, ValueError) as error:
        raise GraphferryError(f"its text is cut off or damaged: {error!s:.200}") from None


def decoded(data: bytes) -> str:
    """Editors on Windows add a mark, and some save as UTF-16."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _without_large_constants(data: Bytes, start: int, end: int, descriptor: Any, depth: int) -> bytes:
    parts = []
    for number, first, content, last in fields(data, start, end):
        known = descriptor.fields_by_number.get(number)
        if known is None:
            continue
        if last - content < _LARGE or depth > _MAX_DEPTH or not (known.message_type or known is _CONTENT):
            parts.append(data[first:last])
        elif known is _CONTENT:
            parts.append(
                messages.TensorProto(content_offset=content, content_size=last - content).SerializeToString()
            )
        else:
            inner = _without_large_constants(data, content, last, known.message_type, depth + 1)
            parts += [_encoded(number << 3 | _SIZED), _encoded(len(inner)), inner]
    return b"".join(parts)


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)
