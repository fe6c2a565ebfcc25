"""Writing JSON a piece at a time, so that no answer holds up the event loop or is in memory as a whole."""

import base64
import codecs
import json
from collections.abc import Generator, Iterable, Iterator
from typing import Final

import numpy as np

from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import Array
from graphferry.server.transport.http_exchange import WRITE_BYTES

NUMBERS_IN_A_PIECE = 4096
STRING_BYTES_IN_A_PIECE = 3 << 12  # base64 takes three at a time
_PARTS_IN_A_PIECE = 2048  # A part takes a microsecond or two, however short it is.
_WRITING_MEMORY = 1 << 20  # for the pieces of a large answer
_LONG_COPY_BYTES = 1 << 20

PAUSE: Final = None  # among the JSON's parts, where there has been work but little text
Parts = Iterator[bytes | None]

IN_ASCII = json.JSONEncoder()
IN_UTF_8 = json.JSONEncoder(ensure_ascii=False)


def copied(raw: Raw) -> Raw:
    """Keep an output until it is written. NumPy lets other threads run while it copies."""
    return bytes(raw) if len(raw) < _LONG_COPY_BYTES else np.frombuffer(raw, np.uint8).copy().data


def writing_cost(size: int) -> int:
    """Return the most memory that writing so many raw bytes takes, with those bytes."""
    return size + min(_WRITING_MEMORY, 32 * size)


def in_pieces(parts: Iterable[bytes | None]) -> Iterator[bytes]:
    """Join the parts into pieces. Each takes little time to make, and may be empty."""
    piece, size = [], 0
    for part in parts:
        if part is not PAUSE:
            piece.append(part)
            size += len(part)
        if part is PAUSE or size >= WRITE_BYTES or len(piece) >= _PARTS_IN_A_PIECE:
            yield b"".join(piece)
            piece, size = [], 0
    yield b"".join(piece)


def with_names(text: bytes, floats: Array) -> bytes:
    """Put NaN and the infinities back into orjson's text, which has null for each."""
    if b"n" not in text:
        return text
    others = floats[~np.isfinite(floats)]
    names = np.where(np.isnan(others), b"NaN", np.where(others > 0, b"Infinity", b"-Infinity"))
    return text.replace(b"null", b"%b") % tuple(names.tolist())


def short_string(element: Raw) -> str | dict[str, str]:
    """Return a BYTES element as text, unless it is not UTF-8."""
    try:
        return str(element, "utf-8")
    except UnicodeDecodeError:
        return short_binary(element)


def short_binary(element: Raw) -> dict[str, str]:
    return {"b64": base64.b64encode(element).decode()}


def long_string(element: Raw, encoder: json.JSONEncoder) -> Parts:
    is_text = yield from _is_text(element)
    yield from long_text(element, encoder) if is_text else long_binary(element)


def long_binary(element: Raw) -> Parts:
    yield b'{"b64": '
    yield from long_base64(element)
    yield b"}"


def long_text(element: Raw, encoder: json.JSONEncoder) -> Parts:
    yield b'"'
    for text in codecs.iterdecode(_slices(element), "utf-8"):
        yield encoder.encode(text)[1:-1].encode()
    yield b'"'


def long_base64(element: Raw) -> Parts:
    yield b'"'
    yield from map(base64.b64encode, _slices(element))
    yield b'"'


def _is_text(element: Raw) -> Generator[None, None, bool]:
    try:
        for _ in codecs.iterdecode(_slices(element), "utf-8"):
            yield PAUSE
    except UnicodeDecodeError:
        return False
    return True


def _slices(element: Raw) -> Iterator[bytes]:
    for start in range(0, len(element), STRING_BYTES_IN_A_PIECE):
        yield bytes(element[start : start + STRING_BYTES_IN_A_PIECE])
