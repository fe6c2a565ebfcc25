"""From the values of a TensorProto to raw contents, as TensorFlow reads them.

`tensor_content` counts if it is not empty, and must fit the shape. Otherwise the dtype's typed field does:
values beyond the shape are dropped, the last one repeats if they are too few, and none means zeros.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from grpc import StatusCode

from graphferry.protos.tensor_piece import TensorPiece
from graphferry.protos.wire import Damaged, read_varint
from graphferry.server.core.aside import Pause
from graphferry.server.core.contents import BadContents, Raw, check_size
from graphferry.server.core.datatypes import BOOL, BYTES, Datatype
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.large_requests import LargeField
from graphferry.server.protocols.tf_serving.dtypes import Dtype

_COPIED_BYTES = 1 << 20  # between pauses
_LENGTH_BYTES = 4  # before each raw string
_MAX_VARINT32_BYTES = 5
_MAX_REPEATED_STRINGS = 1 << 20  # each costs the server time, and the caller nothing


class Unpacking(NamedTuple):
    pause: Pause
    reserve: Callable[[int], None]  # is told of more bytes before they are taken, and may raise


def from_content(content: Raw, datatype: Datatype, shape: Sequence[int], work: Unpacking) -> Raw:
    """Return a `tensor_content` as raw contents. Raises `BadContents`."""
    count = math.prod(shape)
    if not count:
        return b""
    if datatype is BYTES:
        return _from_string_list(content, count, work)
    check_size(content, datatype, shape)
    if datatype is BOOL and np.frombuffer(content, np.uint8).max() > 1:
        raise BadContents("has a byte above 1; expected 0 or 1 for each bool")
    return content


def from_typed(
    pieces: Iterable[TensorPiece | LargeField],
    wire_bytes: int,
    dtype: Dtype,
    shape: Sequence[int],
    work: Unpacking,
) -> Raw:
    """Return the typed field as raw contents, given a tensor's `pieces` and their size in all."""
    count = math.prod(shape)
    datatype = dtype.datatype
    width = _LENGTH_BYTES if datatype is BYTES else datatype.dtype.itemsize
    # A value takes a byte at least, on the wire.
    reserved = min(count, wire_bytes) * width + (wire_bytes if datatype is BYTES else 0)
    work.reserve(reserved)
    raw = bytearray()
    missing = count
    last_bytes = width
    for piece in pieces:
        if not missing:
            break
        if not isinstance(piece, LargeField):
            values = getattr(piece, dtype.typed_field)[:missing]
            missing -= len(values)
            raw += _joined_strings(values) if datatype is BYTES else _narrowed(values, width)
            if values and datatype is BYTES:
                last_bytes = width + len(values[-1])
        elif piece.name == dtype.typed_field == "string_val":
            missing -= 1
            last_bytes = width + len(piece.content)
            _add_string(raw, piece.content, work.pause)
        elif piece.name == dtype.typed_field:
            floats = piece.content[: missing * width]
            missing -= len(floats) // width
            _extend(raw, floats, work.pause)
    if missing:
        work.reserve(max(0, len(raw) + missing * last_bytes - reserved))
        if datatype is BYTES and missing > _MAX_REPEATED_STRINGS:
            message = (
                f"a tensor repeats its last string {missing} times; the limit is {_MAX_REPEATED_STRINGS}"
            )
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        _repeat(raw, raw[-last_bytes:] or bytearray(width), missing, work.pause)
    return memoryview(raw).toreadonly()


def _narrowed(values: list[Any], width: int) -> bytes:
    """Only the low bits count, as in a C++ cast."""
    return np.array(values, np.uint64).astype(f"<u{width}").tobytes()


def _joined_strings(values: list[bytes]) -> bytes:
    return b"".join([len(value).to_bytes(_LENGTH_BYTES, "little") + value for value in values])


def _from_string_list(content: Raw, count: int, work: Unpacking) -> Raw:
    """TensorFlow writes each string's length, as a varint, and then all their bytes."""
    problem = f"has {len(content)} bytes that are not {count} lengths and then strings of those lengths"
    if count > len(content):
        raise BadContents(problem)
    work.reserve(len(content) + 2 * count * _LENGTH_BYTES)  # the lengths are kept twice
    lengths = array("I")
    start = total = 0
    for _ in range(count):
        work.pause()
        try:
            length, start = read_varint(content, start, _MAX_VARINT32_BYTES)
        except Damaged:
            raise BadContents(problem) from None
        lengths.append(length & 0xFFFFFFFF)
        total += lengths[-1]
    if start + total != len(content):
        raise BadContents(problem)
    raw = bytearray()
    for length in lengths:
        work.pause()
        _add_string(raw, content[start : start + length], work.pause)
        start += length
    return memoryview(raw).toreadonly()


def _add_string(raw: bytearray, string: Raw, pause: Pause) -> None:
    raw += len(string).to_bytes(_LENGTH_BYTES, "little")
    _extend(raw, memoryview(string), pause)


def _extend(raw: bytearray, more: memoryview, pause: Pause) -> None:
    for start in range(0, len(more), _COPIED_BYTES):
        raw += more[start : start + _COPIED_BYTES]
        pause()


def _repeat(raw: bytearray, element: bytearray, times: int, pause: Pause) -> None:
    per_step = min(times, _COPIED_BYTES // len(element)) or 1
    step = memoryview(element * per_step if per_step > 1 else element)
    for left in range(times, 0, -per_step):
        _extend(raw, step[: left * len(element)], pause)
