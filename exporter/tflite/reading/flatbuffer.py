"""Decode a FlatBuffer by TFLite's schema, checking every offset. A table becomes a dict."""

from __future__ import annotations

import functools
import json
import mmap
import struct
from importlib.resources import files
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError

NEWER = "Upgrade graphferry, or convert the model with TensorFlow 2.22 or earlier"
_CODES = dict(
    zip("bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32".split(), "?bBhHiIqQf", strict=True)
)
# Tables may share their parts, so a small file could decode to any size. This many values are decoded at
# most, and one more for each byte of the file.
_SPARE_VALUES = 100_000


class Span(NamedTuple):
    """A vector of bytes, which stays in the file."""

    offset: int
    size: int


class Damaged(GraphferryError):
    """The file contradicts itself."""

    def __init__(self, how: str) -> None:
        super().__init__(f"{how}, so it is damaged or cut short. Copy or convert it again")


class TooNew(GraphferryError):
    """The file uses something that our schema lacks, and that may change its answers."""

    def __init__(self, what: str, way_out: str = NEWER) -> None:
        super().__init__(f"it {what}. {way_out}")


@functools.cache
def schema() -> dict[str, dict[str, Any]]:
    """Return what tools/generate_tflite_schema.py wrote."""
    table: dict[str, dict[str, Any]] = json.loads((files(__package__) / "schema.json").read_bytes())
    return table


class Decoder:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = data
        self._allowance = len(data) + _SPARE_VALUES

    def root(self, table: str) -> dict[str, Any]:
        return self._table(table, self._target(0))

    def span(self, offset: int, size: int) -> Span:
        if offset < 0 or offset + size > len(self._data):
            raise Damaged(f"it has {len(self._data):,} bytes, but points at byte {offset + size:,}")
        return Span(offset, size)

    def bytes_at(self, offset: int, size: int) -> bytes:
        self.span(offset, size)
        self._spend(size // 8)
        return self._data[offset : offset + size]

    def _spend(self, values: int) -> None:
        self._allowance -= values
        if self._allowance < 0:
            raise Damaged("its tables describe far more than a file of its size can hold")

    def _numbers(self, code: str, offset: int, count: int) -> tuple[Any, ...]:
        self.span(offset, count * struct.calcsize(code))
        self._spend(count)
        return struct.unpack_from(f"<{count}{code}", self._data, offset)

    def _number(self, code: str, offset: int) -> Any:
        return self._numbers(code, offset, 1)[0]

    def _target(self, offset: int) -> int:
        return offset + int(self._number("I", offset))

    def _table(self, table: str, start: int) -> dict[str, Any]:
        slots = schema()["tables"][table]
        vtable = start - self._number("i", start)
        offsets = self._numbers("H", vtable + 4, max(self._number("H", vtable) // 2 - 2, 0))
        if any(offsets[len(slots) :]):
            raise TooNew(f"has a field that we do not know in a table of the type {table}")
        fields: dict[str, Any] = {}
        for slot, field in enumerate(slots):
            if field is None:
                continue
            name, kind, *details = field
            place = start + offsets[slot] if slot < len(offsets) and offsets[slot] else None
            if kind in _CODES:
                fields[name] = self._scalar(kind, place, *details)
                continue
            if kind in schema()["unions"]:
                kind = fields[f"{name}_type"] = _member("unions", kind, fields[f"{name}_type"])
            if place is None or kind == "NONE":
                fields[name] = None
            else:
                fields[name] = self._pointed_at(kind, self._target(place))
        return fields

    def _scalar(self, kind: str, place: int | None, default: Any, enum: str | None = None) -> Any:
        value = default if place is None else self._number(_CODES[kind], place)
        if enum:
            return _member("enums", enum, value)
        return bool(value) if kind == "bool" else value

    def _pointed_at(self, kind: str, start: int) -> Any:
        if kind in schema()["tables"]:
            return self._table(kind, start)
        count, first = self._number("I", start), start + 4
        if kind == "string":
            return self.bytes_at(first, count).decode(errors="replace")
        element = kind.strip("[]")
        if element == "uint8":
            return self.span(first, count)
        if element in _CODES:
            return list(self._numbers(_CODES[element], first, count))
        jumps = self._numbers("I", first, count)
        return [self._pointed_at(element, first + 4 * i + jump) for i, jump in enumerate(jumps)]


def _member(section: str, name: str, number: int) -> str:
    members: list[str] = schema()[section][name]
    if not 0 <= number < len(members):
        raise TooNew(f"has the {name} number {number}, which we do not know")
    return members[number]
