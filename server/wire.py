"""Cutting a serialized ModelInferRequest into what changes from call to call and what seldom does.

Protobuf would copy each tensor twice on its way to an array, and this copies it once.
"""

from typing import NamedTuple

from graphferry.protos.inference import ModelInferRequest

_WITH_LENGTH = 2  # the wire type of every field that the message has
_ID = ModelInferRequest.ID_FIELD_NUMBER << 3 | _WITH_LENGTH
_RAW_CONTENTS = ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER << 3 | _WITH_LENGTH
_MAX_FIELDS = 64  # protobuf is the faster with more


class Parts(NamedTuple):
    header: bytes  # a request with all the other fields
    id: str
    raw_contents: list[bytes]


def split_request(payload: bytes) -> Parts:
    """Raises `DecodeError` for a broken message, unless the fault lies inside the header."""
    try:
        return _cut(payload)
    except (IndexError, ValueError):  # anything unusual is for protobuf to judge
        request = ModelInferRequest.FromString(payload)
    request_id, raw_contents = request.id, request.raw_input_contents[:]
    request.ClearField("id")
    request.ClearField("raw_input_contents")
    return Parts(request.SerializeToString(), request_id, raw_contents)


def _cut(payload: bytes) -> Parts:
    header, request_id, raw_contents = [], "", []
    end = 0
    for _ in range(_MAX_FIELDS):
        start, tag, size, body = end, payload[end], payload[end + 1], end + 2
        if size > 0x7F:
            size, body = _read_length(payload, start + 1)
        end = body + size
        if tag == _RAW_CONTENTS:
            raw_contents.append(payload[body:end])  # a view might not be aligned for its elements
        elif tag == _ID:
            request_id = payload[body:end].decode()
        elif tag & 0x87 == _WITH_LENGTH:  # the top bit would mean that the tag goes on
            header.append(payload[start:end])
        else:
            break
        if end == len(payload):
            return Parts(b"".join(header), request_id, raw_contents)
    raise ValueError("not a plain request")


def _read_length(payload: bytes, at: int) -> tuple[int, int]:
    """Return the varint at `at`, and where it ends."""
    length = 0
    for count, byte in enumerate(payload[at : at + 5]):
        length |= (byte & 0x7F) << 7 * count
        if byte <= 0x7F:
            return length, at + count + 1
    raise ValueError("not a length")
