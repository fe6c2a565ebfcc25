"""From a tensor's elements in JSON to its raw contents."""

import base64
import io
import math
import re
import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from grpc import StatusCode

from graphferry.server.core.contents import elements_in_pieces, to_raw
from graphferry.server.core.datatypes import BF16, BOOL, BYTES, Datatype
from graphferry.server.core.status import StatusError, invalid, quote
from graphferry.server.transport.json_bodies.reader import LongObject, flatten, spelled

_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
_SPELLED_CHARACTERS = 1000  # more than a message quotes


class Stray(StatusError):
    """An element that is not of its tensor's datatype."""

    def __init__(self, what: str, element: Any, datatype: Datatype) -> None:
        message = f"{what} has the element {quoted(element)}, which is not {datatype.name}"
        super().__init__(StatusCode.INVALID_ARGUMENT, message)
        self.element = element


def read_numbers(what: str, data: Any, datatype: Datatype, shape: Sequence[int]) -> bytes:
    """`data` is flat, or nested as its shape is."""
    return pack_numbers(what, _pieces(what, data, shape), datatype)


def read_strings(what: str, data: Any, shape: Sequence[int], *, is_base64: bool) -> tuple[bytes, bool]:
    return pack_strings(what, _pieces(what, data, shape), is_base64=is_base64)


def pack_numbers(
    what: str, pieces: Iterable[list[Any]], datatype: Datatype, *, allows_infinity: bool = False
) -> bytes:
    """With `allows_infinity`, a number that is too large for a type of floats rounds to that."""
    allowed = _element_types(datatype)
    contents = io.BytesIO()
    is_in_range = True
    for values in pieces:
        if not set(map(type, values)) <= allowed:
            raise Stray(what, next(value for value in values if type(value) not in allowed), datatype)
        try:
            contents.write(_packed(values, datatype, allows_infinity))
        except (OverflowError, struct.error):
            is_in_range = False
    if not is_in_range:
        raise invalid(f"{what} has a value out of range for {datatype.name}")
    return contents.getvalue()


def pack_strings(what: str, pieces: Iterable[list[Any]], *, is_base64: bool) -> tuple[bytes, bool]:
    """Return the raw contents, and whether any element was base64.

    `is_base64` says that the strings are. An element {"b64": STRING} is so in any case.
    """
    contents = io.BytesIO()
    has_base64 = is_base64
    for values in pieces:
        if is_base64 or set(map(type, values)) - {str}:
            elements = [read_bytes(what, value, is_base64) for value in values]
            has_base64 = True
        else:
            elements = list(map(str.encode, values))
        contents.write(to_raw(np.array(elements, object), BYTES))
    return contents.getvalue(), has_base64


def decode_strings(what: str, raw: bytes) -> bytes:
    """Return raw contents again, once their strings have turned out to be base64."""
    contents = io.BytesIO()
    for elements in elements_in_pieces(raw):
        decoded = [_from_base64(what, str(element, "utf-8")) for element in elements]
        contents.write(to_raw(np.array(decoded, object), BYTES))
    return contents.getvalue()


def _pieces(what: str, data: Any, shape: Sequence[int]) -> Iterable[list[Any]]:
    pieces, nesting = flatten(data)
    count = math.prod(shape)
    is_rightly_empty = 0 in nesting and count == 0
    if nesting not in ([count], list(shape)) and not is_rightly_empty:
        raise invalid(f"{what} has data of shape {nesting}; expected {list(shape)} or [{count}]")
    return pieces


def _element_types(datatype: Datatype) -> set[type]:
    if datatype is BOOL:
        return {bool}
    if datatype.dtype.kind in "iu":
        return {int}
    return {int, float}


def _packed(values: list[Any], datatype: Datatype, allows_infinity: bool) -> bytes:
    """Raises `OverflowError` or `struct.error` for a value that the datatype cannot hold."""
    if datatype is not BF16:
        code = {"INT64": "q", "UINT64": "Q"}.get(datatype.name, datatype.dtype.char)
        try:
            return struct.pack(f"<{len(values)}{code}", *values)
        except (OverflowError, struct.error):
            if not allows_infinity or datatype.dtype.kind != "f":
                raise
    exact = np.array(values, np.float64)
    with np.errstate(over="ignore"):
        rounded = exact.astype(datatype.dtype)
    if not allows_infinity and np.count_nonzero(np.isinf(rounded)) > np.count_nonzero(np.isinf(exact)):
        raise OverflowError
    return rounded.tobytes()


def read_bytes(what: str, element: Any, is_base64: bool) -> bytes:
    match element.members() if isinstance(element, LongObject) else element:
        case str(text):
            return _from_base64(what, text) if is_base64 else text.encode()
        case {"b64": str(text), **others} if not others:
            return _from_base64(what, text)
    raise Stray(what, element, BYTES)


def _from_base64(what: str, text: str) -> bytes:
    """Take it as tools write it: in lines, in the alphabet for URLs, without padding, or as a data: URL."""
    prefix = _DATA_URL.match(text)
    with suppress(ValueError):
        digits = (
            text[prefix.end() if prefix else 0 :].encode("ascii").translate(_TO_STANDARD_BASE64, b" \t\r\n")
        )
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    raise invalid(
        f"{what} has the element {quote(text)}, which is not base64. "
        "Send a file's contents in base64, or as the whole body: the server opens no path and no URL"
    )


def quoted(element: Any) -> str:
    """Return the start of any value's JSON, for a message."""
    text = ""
    for more in spelled(element):
        text += more
        if len(text) > _SPELLED_CHARACTERS:
            break
    return quote(text)
