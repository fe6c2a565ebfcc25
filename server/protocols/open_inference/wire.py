"""ModelInfer's serialized messages, as a header that seldom changes and the parts that do.

Protobuf would copy each tensor twice on its way in and on its way out.
"""

from collections.abc import Iterable
from functools import lru_cache

from graphferry.protos.inference import ModelInferRequest, ModelInferResponse, ModelStreamInferResponse
from graphferry.protos.wire import LENGTH_DELIMITED, Damaged, delimited_tag, field_prefix, read_varint
from graphferry.server.core.contents import Raw

_ID_TAG = delimited_tag(ModelInferRequest.ID_FIELD_NUMBER)
_RAW_CONTENTS_TAG = delimited_tag(ModelInferRequest.RAW_INPUT_CONTENTS_FIELD_NUMBER)
_RESPONSE_ID = ModelInferResponse.ID_FIELD_NUMBER
_RESPONSE_CONTENTS = ModelInferResponse.RAW_OUTPUT_CONTENTS_FIELD_NUMBER
_STREAMED_RESPONSE = ModelStreamInferResponse.INFER_RESPONSE_FIELD_NUMBER
_WORTH_A_VIEW = 4096  # bytes
QUICK_BYTES = 8 << 10  # that protobuf and we get through in a few milliseconds at worst
_MAX_FIELDS = 64  # protobuf is the faster with more
_MAX_LENGTH_BYTES = 5  # protobuf refuses a length that is spelt with more

_field_prefix = lru_cache(maxsize=1024)(field_prefix)

Parts = tuple[bytes, str, list[Raw]]  # a request with all the other fields, the id and the raw contents


def join_response(header: bytes, response_id: str, raw_contents: Iterable[Raw]) -> bytes:
    pieces: list[Raw] = [header]
    if response_id:
        text = response_id.encode()
        pieces += _field_prefix(_RESPONSE_ID, len(text)), text
    for raw in raw_contents:
        pieces += _field_prefix(_RESPONSE_CONTENTS, len(raw)), raw
    return b"".join(pieces)


def split_quickly(payload: bytes) -> Parts | None:
    """Return None unless the request is a small header and raw contents."""
    try:
        return _cut(payload)
    except (Damaged, IndexError, ValueError):
        return None


def split_request(payload: bytes) -> Parts:
    """Raises `DecodeError` for a broken message, unless the fault lies inside the header."""
    if parts := split_quickly(payload):
        return parts
    request = ModelInferRequest.FromString(payload)  # anything unusual is for protobuf to judge
    request_id, raw_contents = request.id, request.raw_input_contents[:]
    request.ClearField("id")
    request.ClearField("raw_input_contents")
    return request.SerializeToString(), request_id, [*raw_contents]


def _cut(payload: bytes) -> Parts:
    raw_contents: list[Raw] = []
    header = []
    request_id = ""
    end = 0
    copied = 0
    for _ in range(_MAX_FIELDS):
        start = end
        tag = payload[start]
        size = payload[start + 1]
        body = start + 2
        if size > 0x7F:  # it is not the usual length of one byte
            size, body = read_varint(payload, start + 1, _MAX_LENGTH_BYTES)
        end = body + size
        if tag == _RAW_CONTENTS_TAG:
            raw_contents.append(payload[body:end] if size < _WORTH_A_VIEW else memoryview(payload)[body:end])
        elif (copied := copied + size) > QUICK_BYTES:
            break
        elif tag == _ID_TAG:
            request_id = payload[body:end].decode()
        elif tag & 0x87 == LENGTH_DELIMITED:  # the top bit would mean that the tag goes on
            header.append(payload[start:end])
        else:
            break
        if end == len(payload):
            return b"".join(header), request_id, raw_contents
    raise ValueError("not a plain request")


def stream_response(response: bytes, more: bytes) -> bytes:
    """Wrap a serialized ModelInferResponse, with `more` of its fields, in a ModelStreamInferResponse."""
    return b"".join([_field_prefix(_STREAMED_RESPONSE, len(response) + len(more)), response, more])
