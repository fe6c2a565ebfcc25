"""A large request that is not just a header and raw contents, read a piece at a time.

Protobuf would hold the interpreter for all of it, and might take many times its size in memory.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.inference import InferTensorContents, ModelInferRequest
from graphferry.protos.wire import LENGTH_DELIMITED, Damaged, field_prefix, fields
from graphferry.server.core.aside import Pause
from graphferry.server.core.contents import Raw, reshaped, to_raw
from graphferry.server.core.datatypes import BYTES, Datatype
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference import typed_contents

MAX_HEADER_BYTES = 1 << 20  # everything in a request but its tensors' elements

_PIECE_BYTES = 8 << 10
_FIELDS_BETWEEN_PAUSES = 256
_INPUTS = ModelInferRequest.INPUTS_FIELD_NUMBER
_RAW_CONTENTS = ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER
_CONTENTS = ModelInferRequest.InferInputTensor.CONTENTS_FIELD_NUMBER
_BYTES_CONTENTS = InferTensorContents.BYTES_CONTENTS_FIELD_NUMBER
_FLOAT_WIDTHS = {
    InferTensorContents.FP32_CONTENTS_FIELD_NUMBER: 4,
    InferTensorContents.FP64_CONTENTS_FIELD_NUMBER: 8,
}
_TYPED_FIELDS = {field.number: field.name for field in InferTensorContents.DESCRIPTOR.fields}

Span = tuple[int, int]  # of the request's bytes


class Parts(NamedTuple):
    header: bytes  # a request with no contents
    raw: list[Raw]
    typed: list[list[Span]]  # each input's InferTensorContents, which may come in several parts


def split(payload: bytes, pause: Pause) -> Parts:
    """Raises `Damaged`, or `StatusError` if the header is too large."""
    header_bytes = count = 0

    def walk(
        start: int, end: int, apart: tuple[int, ...], kept: list[bytes]
    ) -> Iterator[tuple[int, int, int]]:
        """Yield the number and the content's span of the fields that are `apart`, and keep the others."""
        nonlocal header_bytes, count
        for number, first, content, last in fields(payload, start, end):
            is_apart = number in apart and payload[first] & 7 == LENGTH_DELIMITED
            header_bytes += (content if is_apart else last) - first
            if header_bytes > MAX_HEADER_BYTES:
                message = f"the request has over {MAX_HEADER_BYTES} bytes beside its tensors' elements"
                raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
            if count % _FIELDS_BETWEEN_PAUSES == 0:
                pause()
            count += 1
            if is_apart:
                yield number, content, last
            else:
                kept.append(payload[first:last])

    header: list[bytes] = []
    raw: list[Raw] = []
    typed = []
    for number, start, end in walk(0, len(payload), (_INPUTS, _RAW_CONTENTS), header):
        if number == _RAW_CONTENTS:
            raw.append(memoryview(payload)[start:end] if end - start > _PIECE_BYTES else payload[start:end])
        else:
            tensor: list[bytes] = []
            typed.append(
                [(first, last) for _, first, last in walk(start, end, (_CONTENTS,), tensor) if last > first]
            )
            header += field_prefix(_INPUTS, sum(map(len, tensor))), *tensor
    return Parts(b"".join(header), raw, typed)


def most_unpacked_bytes(spans: Sequence[Span], datatype: Datatype, shape: Sequence[int]) -> int:
    size = sum(end - start for start, end in spans)
    count = min(math.prod(shape), size)  # an element takes a byte at least
    return size + 2 * count if datatype is BYTES else count * datatype.dtype.itemsize


def unpack(
    payload: bytes, spans: Sequence[Span], datatype: Datatype, shape: Sequence[int], pause: Pause
) -> Raw:
    """Return typed contents as raw ones. Raises `BadContents`, `Damaged` or `DecodeError`."""
    raw = bytearray()
    count = math.prod(shape)
    found = 0
    for start, end in spans:
        for piece in _pieces(payload, start, end, datatype):
            pause()
            if isinstance(piece, memoryview):
                found += 1 if datatype is BYTES else len(piece) // datatype.dtype.itemsize
                if found <= count:
                    raw += len(piece).to_bytes(4, "little") if datatype is BYTES else b""
                    raw += piece
            else:
                values = typed_contents.values(piece, datatype)
                found += len(values)
                if found <= count:
                    raw += to_raw(typed_contents.elements(values, datatype), datatype)
    typed_contents.check_count(found, datatype, shape)
    if not count:
        reshaped(np.empty(0, datatype.dtype), shape)
    return memoryview(raw).toreadonly()


def _pieces(
    payload: bytes, start: int, end: int, datatype: Datatype
) -> Iterator[InferTensorContents | memoryview]:
    """Yield a few elements at a time, or a view of a large string or of floats, which are raw already."""
    while start < end:
        number, _, content, last = next(fields(payload, start, end))
        if last - start <= _PIECE_BYTES:
            piece, start = _small_fields(payload, start, end)
            yield piece
            continue
        start = last
        width = _FLOAT_WIDTHS.get(number)
        if width and (last - content) % width:
            raise Damaged
        if number not in _TYPED_FIELDS:
            continue
        typed_contents.check_field(_TYPED_FIELDS[number], datatype)
        if width or number == _BYTES_CONTENTS:
            yield memoryview(payload)[content:last]
        else:
            yield from _packed_varints(payload, number, content, last)


def _small_fields(payload: bytes, start: int, end: int) -> tuple[InferTensorContents, int]:
    """Parse some whole fields, of which the first is small, and return where they end."""
    # Guess that a field starts at a byte like the first one's tag. Only a right guess parses.
    guess = payload.rfind(payload[start], start + 1, min(start + _PIECE_BYTES, end))
    if guess > start + _PIECE_BYTES // 2:
        with suppress(DecodeError):
            return InferTensorContents.FromString(payload[start:guess]), guess
    stop = start
    for _, _, _, last in fields(payload, start, end):
        if last - start > _PIECE_BYTES:
            break
        stop = last
    return InferTensorContents.FromString(payload[start:stop]), stop


def _packed_varints(payload: bytes, number: int, start: int, end: int) -> Iterator[InferTensorContents]:
    while start < end:
        stop = min(start + _PIECE_BYTES, end)
        latest = min(stop + 10, end)
        while (
            stop < latest and payload[stop - 1] > 0x7F
        ):  # a number's last byte is the one without the top bit
            stop += 1
        yield InferTensorContents.FromString(field_prefix(number, stop - start) + payload[start:stop])
        start = stop
