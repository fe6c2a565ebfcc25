"""A large request that is not just a header and raw contents, read a piece at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphferry.protos.inference import InferTensorContents, ModelInferRequest
from graphferry.protos.wire import field_prefix
from graphferry.server.core.aside import Pause
from graphferry.server.core.contents import Raw, reshaped, to_raw
from graphferry.server.core.datatypes import BYTES, Datatype
from graphferry.server.protocols.large_requests import LargeField, Span, Walk, pieces
from graphferry.server.protocols.open_inference import typed_contents

_PIECE_BYTES = 8 << 10
_INPUTS = ModelInferRequest.INPUTS_FIELD_NUMBER
_RAW_CONTENTS = ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER
_CONTENTS = ModelInferRequest.InferInputTensor.CONTENTS_FIELD_NUMBER


class Parts(NamedTuple):
    header: bytes  # a request with no contents
    raw: list[Raw]
    typed: list[list[Span]]  # each input's InferTensorContents, which may come in several parts


def split(payload: bytes, pause: Pause) -> Parts:
    """Raises `Damaged`, or `StatusError` if the header is too large."""
    walk = Walk(payload, pause)
    header: list[bytes] = []
    raw: list[Raw] = []
    typed = []
    for number, (start, end) in walk.apart((0, len(payload)), (_INPUTS, _RAW_CONTENTS), header):
        if number == _RAW_CONTENTS:
            raw.append(memoryview(payload)[start:end] if end - start > _PIECE_BYTES else payload[start:end])
        else:
            tensor: list[bytes] = []
            contents = walk.apart((start, end), (_CONTENTS,), tensor)
            typed.append([(first, last) for _, (first, last) in contents if last > first])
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
    for span in spans:
        for piece in pieces(payload, span, InferTensorContents, _PIECE_BYTES):
            pause()
            if isinstance(piece, LargeField):  # a string, or floats, which are raw already
                typed_contents.check_field(piece.name, datatype)
                size = len(piece.content)
                found += 1 if datatype is BYTES else size // datatype.dtype.itemsize
                if found <= count:
                    raw += size.to_bytes(4, "little") if datatype is BYTES else b""
                    raw += piece.content
            else:
                values = typed_contents.values(piece, datatype)
                found += len(values)
                if found <= count:
                    raw += to_raw(typed_contents.elements(values, datatype), datatype)
    typed_contents.check_count(found, datatype, shape)
    if not count:
        reshaped(np.empty(0, datatype.dtype), shape)
    return memoryview(raw).toreadonly()
