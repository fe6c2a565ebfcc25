"""A tensor's raw contents, which is how a job holds an input.

Numbers are little-endian, in row-major order. Each BYTES element is its length, in four bytes, and then its
bytes; as an array, they are `bytes` objects. In both cases, joining the contents of calls stacks them.
"""

import io
import itertools
import math
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.server.core.datatypes import BOOL, BYTES, Array, Datatype

Raw = bytes | memoryview

_LENGTH = struct.Struct("<I")  # comes before each raw BYTES element
_COPIED_BYTES = 1 << 20
_LONG_BYTES = 256


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    raw: Raw


class BadContents(GraphferryError):
    """The elements do not fit the tensor. The message continues a sentence that names the tensor."""


def to_raw(array: Array, datatype: Datatype) -> bytes:
    if datatype is BYTES:
        return b"".join([_LENGTH.pack(len(element)) + element for element in array.flat])
    return array.tobytes()


def as_raw(array: Array, datatype: Datatype) -> Raw:
    """Like `to_raw`, but numbers are not copied."""
    return to_raw(array, datatype) if datatype is BYTES else array.ravel().view(np.uint8).data


def from_raw(raw: Raw, datatype: Datatype, shape: Sequence[int]) -> Array:
    """Return the array that `raw` holds. A numeric one is a read-only view."""
    count = math.prod(shape)
    if datatype is BYTES:
        whole = raw if len(raw) > count * _LONG_BYTES else bytes(raw)  # which is quicker to slice
        elements = [bytes(whole[start:end]) for start, end in _spans(whole, count)]
        return reshaped(np.array(elements, object), shape)
    if len(raw) != count * datatype.dtype.itemsize:
        check_size(raw, datatype, shape)
    if datatype is BOOL and np.frombuffer(raw, np.uint8).max(initial=0) > 1:
        raise BadContents("has a byte above 1; expected 0 or 1 for each BOOL")
    return reshaped(np.frombuffer(raw, datatype.dtype), shape)


def check_size(raw: Raw, datatype: Datatype, shape: Sequence[int]) -> None:
    """Refuse contents that have too few elements or too many. Nothing is copied."""
    count = math.prod(shape)
    if datatype is BYTES:
        deque(_spans(raw, count), maxlen=0)
    elif len(raw) != (size := count * datatype.dtype.itemsize):
        raise BadContents(f"has {len(raw)} bytes; expected {size} for {datatype.name} {list(shape)}")


def split_rows(raw: Raw, datatype: Datatype, shape: Sequence[int]) -> list[Raw]:
    """Return a view of each row of valid contents that are not empty."""
    ends: Sequence[int]
    if datatype is BYTES:
        per_row = math.prod(shape[1:])
        ends = [end for _, end in _spans(raw, math.prod(shape))][per_row - 1 :: per_row]
    else:
        row_bytes = len(raw) // shape[0]
        ends = range(row_bytes, len(raw) + 1, row_bytes)
    whole = memoryview(raw)
    return [whole[start:end] for start, end in itertools.pairwise([0, *ends])]


def _spans(raw: Raw, count: int) -> Iterator[tuple[int, int]]:
    """Yield where each BYTES element starts and ends."""
    found = end = 0
    last_start = len(raw) - _LENGTH.size
    while found < count and end <= last_start:
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        found += 1
        yield start, end
    if found != count or end != len(raw):
        raise BadContents(
            f"has {len(raw)} bytes that do not divide as expected: "
            f"into {count} elements, each a 4-byte little-endian length and then that many bytes"
        )


def elements_in_pieces(raw: Raw, piece_bytes: int = 1 << 14) -> Iterator[list[Raw]]:
    """Yield the elements of valid BYTES contents, a few at a time. A long one comes alone, as a view."""
    piece: list[Raw] = []
    piece_start = end = 0
    while end < len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        if piece and end - piece_start > piece_bytes:
            yield piece
            piece, piece_start = [], start
        piece.append(raw[start:end] if end - start <= piece_bytes else memoryview(raw)[start:end])
    if piece:
        yield piece


def joined_elements(elements: Sequence[Raw]) -> bytes:
    """Return the raw contents of BYTES elements. A long one is copied in steps, so other threads can run."""
    contents = io.BytesIO(bytes(sum(_LENGTH.size + len(element) for element in elements)))
    for element in elements:
        contents.write(_LENGTH.pack(len(element)))
        for start in range(0, len(element), _COPIED_BYTES):
            contents.write(element[start : start + _COPIED_BYTES])
    return contents.getvalue()


def reshaped(elements: Array, shape: Sequence[int]) -> Array:
    try:
        return elements.reshape(shape)
    except ValueError:  # no elements, but the other dimensions overflow
        raise BadContents(f"has shape {list(shape)}, which is too large for an array") from None
