"""Reading JSON a piece at a time, with the values and the errors of the standard library.

A parser lets no other thread run, and its objects take up to 40 times the room of their text. So an array or
an object that is longer than a piece is only checked, and its pieces are parsed again when they are wanted.
"""

import codecs
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any

import numpy as np
import orjson

from graphferry.server.core.status import invalid

MAX_DEPTH = 72  # a tensor of the highest rank, inside a request
MAX_SHORT_MEMBERS_BYTES = 1 << 18  # of one object
MAX_VALUE_BYTES = 16 << 20  # of one string or number, which cannot be read in pieces
PIECE_BYTES = 1 << 15
_MOST_FOR_ORJSON = 2 * PIECE_BYTES

# What `_mark` puts in place of a comma or a bracket. It adds the depth to the first two.
_COMMA, _CLOSING, _OPENING = 0, 128, 255

_STEPS = np.zeros(256, np.int8)  # what each byte outside a string does to the depth
_STEPS[[*b"[{"]] = 1
_STEPS[[*b"]}"]] = -1
_IS_PUNCTUATION = bytes(byte in b'[]{},"' for byte in range(256))
_DIGITS_AS_ZEROS = b"".join(
    b"0" if byte in b"0123456789" else b"." if byte in b"." else b" " for byte in range(256)
)
_LONG_INTEGER = b" " + b"0" * 19


@dataclass(frozen=True)
class LongArray:
    text: bytes
    parts: "list[slice | LongArray | LongObject]"  # a slice of the text holds one or more elements
    nesting: list[int]  # as `flatten` gives it

    def pieces(self) -> Iterator[list[Any]]:
        for part in self.parts:
            _let_others_run()
            yield _loads(b"[%b]" % self.text[part]) if isinstance(part, slice) else [part]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pieces())


@dataclass(frozen=True)
class LongObject:
    text: bytes
    parts: "list[slice | dict[str, LongArray | LongObject]]"

    def members(self) -> dict[str, Any]:
        sizes = (part.stop - part.start for part in self.parts if isinstance(part, slice))
        if sum(size for size in sizes if size <= PIECE_BYTES) > MAX_SHORT_MEMBERS_BYTES:
            raise invalid(f"an object has over {MAX_SHORT_MEMBERS_BYTES} bytes of short members")
        return dict(self.items())

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield any number of members. A name that is given twice may come twice."""
        for part in self.parts:
            _let_others_run()
            yield from (_loads(b"{%b}" % self.text[part]) if isinstance(part, slice) else part).items()


def parse(text: bytes) -> Any:
    """Return the document, in which any array or object may be a long one. Raises `ValueError`."""
    text = text.removeprefix(codecs.BOM_UTF8) or b"{}"
    if len(text) > PIECE_BYTES:
        return _LongText(text).document()
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        _mark(text)
    return _loads(text)


def flatten(data: Any) -> tuple[Iterator[list[Any]], list[int]]:
    """Open nested arrays while they are of equal length. Return their elements in pieces, and the lengths."""
    if isinstance(data, LongArray):
        return _opened([data], len(data.nesting)), data.nesting
    values = [data]
    nesting = []
    while values and type(values[0]) is list and set(map(type, values)) == {list}:
        if len(set(map(len, values))) > 1:
            break
        nesting.append(len(values[0]))
        values = list(chain.from_iterable(values))
    return iter([values]), nesting


def spelled(value: Any) -> Iterator[str]:
    """Yield what `json.dumps` would return, bit by bit. A long object leaves out its long members."""
    if isinstance(value, LongArray):
        yield "["
        for position, element in enumerate(value):
            yield ", " if position else ""
            yield from spelled(element)
        yield "]"
    elif isinstance(value, LongObject):
        yield json.dumps(value.members(), default=lambda long: "...")
    else:
        yield json.dumps(value)


def _opened(values: list[Any], levels: int) -> Iterator[list[Any]]:
    if levels and values and isinstance(values[0], LongArray):  # which is alone in its piece
        for piece in values[0].pieces():
            yield from _opened(piece, levels - 1)
    else:
        for _ in range(levels):
            values = list(chain.from_iterable(values))
        yield values


def _joined(nestings: list[list[int]]) -> list[int]:
    """Return the nesting of an array, given those of its pieces."""
    lengths, *inner_levels = zip(*nestings, strict=False)
    even_levels = takewhile(lambda level: len(set(level)) == 1, inner_levels)
    return [sum(lengths), *(level[0] for level in even_levels)]


def _loads(text: bytes) -> Any:
    """orjson refuses NaN, Infinity and half of a surrogate pair, and rounds an integer of over 64 bits.

    Text much longer than a piece is one string or number, for which orjson would allocate 12 times its size.
    """
    if len(text) <= _MOST_FOR_ORJSON and _LONG_INTEGER not in b" " + text.translate(_DIGITS_AS_ZEROS):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    return json.loads(text.decode())


def _check_length(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise invalid(f"the JSON has a single value of over {MAX_VALUE_BYTES} bytes")


def _let_others_run() -> None:
    """A thread that wants the GIL would otherwise wait 5 ms for it, after each of its system calls."""
    time.sleep(0)


def _mark(text: bytes) -> bytearray:
    """Return a byte for each of the text's, which is zero but for commas and brackets outside strings."""
    marks = bytearray(len(text))
    view = np.frombuffer(marks, np.uint8)
    depth, is_in_string, is_escaped = 0, False, False
    for start in range(0, len(text), PIECE_BYTES):
        piece = text[start : start + PIECE_BYTES]
        if is_escaped:
            piece = b" " + piece[1:]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
        is_escaped = piece.endswith(b"\\")

        places = np.flatnonzero(np.frombuffer(piece.translate(_IS_PUNCTUATION), bool))
        signs = np.frombuffer(piece, np.uint8)[places]
        is_quote = signs == ord('"')
        is_outside = ~is_quote & (np.logical_xor.accumulate(is_quote) == is_in_string)
        is_in_string ^= bool(np.count_nonzero(is_quote) % 2)

        steps = _STEPS[signs[is_outside]]
        depths = depth + steps.cumsum(dtype=np.int32)
        if depths.max(initial=0) > MAX_DEPTH:
            raise invalid(f"the JSON is nested more than {MAX_DEPTH} deep")
        depth += int(steps.sum())
        kinds = np.where(steps < 0, _CLOSING + depths + 1, _COMMA + depths)
        view[start + places[is_outside]] = np.where(steps > 0, _OPENING, kinds)
    return marks


class _LongText:
    """Checks each piece between stand-ins for what surrounds it, so the first error is the whole text's."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._marks = _mark(text)
        if not text.isascii():
            text.decode()  # raises for what is not UTF-8

    def document(self) -> Any:
        start = self._marks.find(_OPENING)
        if start < 0 or self._text[:start].strip(b" \t\r\n"):
            _check_length(len(self._text))
            return json.loads(self._text.decode())  # one string or number, or else an error after it
        document, end = self._container(start, depth=1)
        self._check(b"[]", end + 1, len(self._text), b"")
        return document

    def _container(self, start: int, depth: int) -> tuple[LongArray | LongObject, int]:
        """Return the array or object whose opening bracket is at `start`, and where its closing one is."""
        is_array = self._text[start] == ord("[")
        opening, closing = (b"[[]", b"[]]") if is_array else (b'{"":[]', b'"":[]}')  # each with a member
        end = self._find(_CLOSING + depth, start, len(self._text))
        parts: list[Any] = []
        nestings = []

        left = start  # A piece lies between two of the container's own commas or brackets.
        while left < end:
            _let_others_run()
            right = self._piece_end(left, end, depth)
            before = opening if left > start else b""
            after = closing if right < end else b""
            inner_start = self._find(_OPENING, left + 1, right)
            if right - left > PIECE_BYTES and inner_start < right:
                self._check(before, left, inner_start + 1, self._closing_of(inner_start) + closing[-1:])
                inner, inner_end = self._container(inner_start, depth + 1)
                self._check(opening, inner_end + 1, right + 1, after)
                if is_array:
                    parts.append(inner)
                    nestings.append([1, *inner.nesting] if isinstance(inner, LongArray) else [1])
                else:
                    [key] = _loads(b"{%b0}" % self._text[left + 1 : inner_start])
                    parts.append({key: inner})
            else:
                members = self._check(before, left, right + 1, after)
                parts.append(slice(left + 1, right))
                if is_array:
                    nestings.append(flatten(members[bool(before) : len(members) - bool(after)])[1])
            left = right

        if not is_array:
            return LongObject(self._text, parts), end
        return LongArray(self._text, parts, _joined(nestings)), end

    def _piece_end(self, left: int, end: int, depth: int) -> int:
        """Take as many members as fit in a piece, or else one."""
        if end - left <= PIECE_BYTES:
            return end
        comma = self._marks.rfind(_COMMA + depth, left + 1, left + PIECE_BYTES + 1)
        return comma if comma >= 0 else self._find(_COMMA + depth, left + 1, end)

    def _find(self, mark: int, start: int, stop: int) -> int:
        place = self._marks.find(mark, start, stop)
        return place if place >= 0 else stop

    def _closing_of(self, start: int) -> bytes:
        return b"]" if self._text[start] == ord("[") else b"}"

    def _check(self, before: bytes, start: int, stop: int, after: bytes) -> Any:
        _check_length(stop - start)
        try:
            return _loads(b"".join([before, memoryview(self._text)[start:stop], after]))
        except json.JSONDecodeError as error:
            so_far = self._text[:start].decode() + error.doc[len(before) : error.pos]
            raise json.JSONDecodeError(error.msg, so_far, len(so_far)) from None
