"""A tensor's elements, to and from the wire. BYTES elements are `bytes` in an array of objects."""

import math
import struct
from collections.abc import Sequence

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.protos.inference import InferTensorContents
from graphferry.server.core.datatypes import BOOL, BYTES, Array, Datatype

Raw = bytes | memoryview

_LENGTH = struct.Struct("<I")  # comes before each raw BYTES element


class BadContents(GraphferryError):
    """The elements do not fit the tensor. The message continues a sentence that names the tensor."""


def to_raw(array: Array, datatype: Datatype) -> bytes:
    if datatype is BYTES:
        return b"".join([_LENGTH.pack(len(element)) + element for element in array.flat])
    return array.tobytes()


def from_raw(raw: Raw, datatype: Datatype, shape: Sequence[int]) -> Array:
    """Return the array that `raw` holds. A numeric one is a read-only view."""
    count = math.prod(shape)
    if datatype is BYTES:
        return _shaped(np.array(_split(bytes(raw), count), object), shape)
    if len(raw) != (size := count * datatype.dtype.itemsize):
        raise BadContents(f"has {len(raw)} bytes; expected {size} for {datatype.name} {list(shape)}")
    if datatype is BOOL and np.frombuffer(raw, np.uint8).max(initial=0) > 1:
        raise BadContents("has a byte above 1; expected 0 or 1 for each BOOL")
    return _shaped(np.frombuffer(raw, datatype.dtype), shape)


def from_typed(contents: InferTensorContents, datatype: Datatype, shape: Sequence[int]) -> Array:
    expected = datatype.typed_field or "raw_input_contents"
    for field, _ in contents.ListFields():
        if field.name != expected:
            raise BadContents(f"has {field.name}; expected {expected} for {datatype.name}")
    values = getattr(contents, expected, ())
    if len(values) != (count := math.prod(shape)):
        raise BadContents(f"has {len(values)} elements in {expected}; expected {count} for {list(shape)}")
    try:
        return _shaped(np.fromiter(values, datatype.dtype, count), shape)
    except OverflowError:
        limits = np.iinfo(datatype.dtype)
        raise BadContents(
            f"has a value out of range; expected {limits.min} to {limits.max} for {datatype.name}"
        ) from None


def _split(raw: bytes, count: int) -> list[bytes]:
    elements: list[bytes] = []
    end = 0
    while len(elements) < count and end + _LENGTH.size <= len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        elements.append(raw[start:end])
    if len(elements) != count or end != len(raw):
        raise BadContents(
            f"has {len(raw)} bytes that do not divide as expected: "
            f"into {count} elements, each a 4-byte little-endian length and then that many bytes"
        )
    return elements


def _shaped(elements: Array, shape: Sequence[int]) -> Array:
    try:
        return elements.reshape(shape)
    except ValueError:  # no elements, but the other dimensions overflow
        raise BadContents(f"has shape {list(shape)}, which is too large for an array") from None
