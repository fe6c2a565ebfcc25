"""The protocol's JSON: documents, their fields, and the elements of tensors."""

import base64
import json
import math
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from graphferry.server.core.contents import from_raw, to_raw
from graphferry.server.core.datatypes import BOOL, BYTES, Datatype
from graphferry.server.core.status import invalid, quote

MAX_JSON_BYTES = 16 << 20  # the parser lets no other thread run
MAX_JSON_DEPTH = 72  # a tensor of the highest rank, inside a request

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = np.zeros(256, np.int8)  # what each byte outside a string does to the depth
_STEPS[[*b"[{"]] = 1
_STEPS[[*b"]}"]] = -1
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/", " \t\r\n")
_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}

T = TypeVar("T")


def read_json(text: bytes, advice: str = "") -> dict[str, Any]:
    """`advice` ends the error for what is not JSON."""
    if len(text) > MAX_JSON_BYTES:
        raise invalid(
            f"the JSON is over its limit of {MAX_JSON_BYTES} bytes; send large tensors as binary data"
        )
    steps = _STEPS[np.frombuffer(_STRING.sub(b"", text), np.uint8)]
    if steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH:
        raise invalid(f"the JSON is nested more than {MAX_JSON_DEPTH} deep")
    try:
        return expect(json.loads(text.decode("utf-8-sig") or "{}"), dict, "the body")
    except ValueError as error:
        raise invalid(f"the body is not JSON: {error}{advice}") from None


def as_json(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own mapping, the protocol's writes 64-bit integers as numbers."""

    def convert(descriptor: Any, value: Any) -> Any:
        if descriptor.enum_type:
            return descriptor.enum_type.values_by_number[value].name
        return as_json(value) if descriptor.message_type else value

    document: dict[str, Any] = {}
    for descriptor in message.DESCRIPTOR.fields:
        value = getattr(message, descriptor.name)
        if descriptor.message_type and descriptor.message_type.GetOptions().map_entry:
            continue  # no description fills one
        if descriptor.is_repeated:
            document[descriptor.name] = [convert(descriptor, element) for element in value]
        elif not descriptor.message_type or message.HasField(descriptor.name):
            document[descriptor.name] = convert(descriptor, value)
    return document


def field(owner: dict[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    return expect(default if owner.get(key) is None else owner[key], kind, f"`{key}`")


def expect(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise invalid(f"{what} must be {_JSON_NAMES[kind]}")
    return value


def read_data(
    what: str, data: Any, datatype: Datatype, shape: Sequence[int], *, is_base64: bool = False
) -> bytes:
    """Return the raw contents of a tensor's `data`, which is flat or nested as its shape is.

    `is_base64` says that its strings are. An element {"b64": STRING} is so in any case.
    """
    values, nesting = _flatten(data)
    count = math.prod(shape)
    is_rightly_empty = not values and count == 0
    if nesting not in ([count], list(shape)) and not is_rightly_empty:
        raise invalid(f"{what} has data of shape {nesting}; expected {list(shape)} or [{count}]")

    if datatype is BYTES:
        return to_raw(np.array([_read_bytes(what, value, is_base64) for value in values], object), BYTES)
    allowed = _element_types(datatype)
    if not set(map(type, values)) <= allowed:
        stray = next(value for value in values if type(value) not in allowed)
        raise invalid(f"{what} has the element {quote(json.dumps(stray))}, which is not {datatype.name}")
    try:
        exact = np.array(values, np.float64 if float in allowed else datatype.dtype)
        with np.errstate(over="ignore"):
            rounded = exact.astype(datatype.dtype)
        if (np.isinf(rounded) != np.isinf(exact)).any():
            raise OverflowError
    except OverflowError:
        raise invalid(f"{what} has a value out of range for {datatype.name}") from None
    return rounded.tobytes()


def has_base64(data: Any) -> bool:
    values, _ = _flatten(data)
    return dict in map(type, values)


def _read_bytes(what: str, element: Any, is_base64: bool) -> bytes:
    match element:
        case str(text):
            return _from_base64(what, text) if is_base64 else text.encode()
        case {"b64": str(text)} if len(element) == 1:
            return _from_base64(what, text)
    raise invalid(f"{what} has the element {quote(json.dumps(element))}, which is not BYTES")


def _from_base64(what: str, text: str) -> bytes:
    """Take it as tools write it: in lines, in the alphabet for URLs, without padding, or as a data: URL."""
    prefix = _DATA_URL.match(text)
    digits = text[prefix.end() if prefix else 0 :].translate(_TO_STANDARD_BASE64)
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise invalid(
            f"{what} has the element {quote(text)}, which is not base64. "
            "Send a file's contents in base64, or as the whole body: the server opens no path and no URL"
        ) from None


def write_data(raw: bytes, datatype: Datatype, shape: Sequence[int]) -> list[Any]:
    """Return an output's `data`, flat."""
    values: list[Any] = from_raw(raw, datatype, [math.prod(shape)]).tolist()
    return list(map(_write_bytes, values)) if datatype is BYTES else values


def write_base64(raw: bytes, shape: Sequence[int]) -> list[str]:
    return [base64.b64encode(element).decode() for element in from_raw(raw, BYTES, [math.prod(shape)])]


def _write_bytes(element: bytes) -> str | dict[str, str]:
    try:
        return element.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(element).decode()}


def _flatten(data: Any) -> tuple[list[Any], list[int]]:
    """Open nested lists for as long as they are of equal length. Return their elements, and the lengths."""
    values = [data]
    nesting = []
    while values and set(map(type, values)) == {list} and len(set(map(len, values))) == 1:
        nesting.append(len(values[0]))
        values = [value for row in values for value in row]
    return values, nesting


def _element_types(datatype: Datatype) -> set[type]:
    if datatype is BOOL:
        return {bool}
    if datatype.dtype.kind in "iu":
        return {int}
    return {int, float}
