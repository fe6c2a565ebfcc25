"""The usual serialized PredictRequest, as a header that seldom changes and the values that do.

Protobuf would copy each tensor twice. Whatever is unusual, large or wrong is left to `predict_bulk`.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from google.protobuf.message import DecodeError

from graphferry.protos.tensor_piece import TensorPiece
from graphferry.protos.tf_serving import PredictRequest
from graphferry.protos.wire import LENGTH_DELIMITED, Damaged, content_span, delimited_tag
from graphferry.server.core.contents import BadContents, Raw
from graphferry.server.core.datatypes import BOOL, BYTES
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.signature import MAX_RANK
from graphferry.server.protocols.tf_serving import dtypes
from graphferry.server.protocols.tf_serving.predict_header import Header
from graphferry.server.protocols.tf_serving.tensor_values import Unpacking, from_content, from_typed

QUICK_BYTES = 8 << 10  # beside those that are raw already; we get through them in a few milliseconds at worst
_MAX_UNPACKED_BYTES = 64 << 10
_MAX_FIELDS = 128
_WORTH_A_VIEW = 4096  # bytes

_INPUTS_TAG = delimited_tag(PredictRequest.INPUTS_FIELD_NUMBER)
_KEY_TAG = delimited_tag(PredictRequest.InputsEntry.KEY_FIELD_NUMBER)
_VALUE_TAG = delimited_tag(PredictRequest.InputsEntry.VALUE_FIELD_NUMBER)
_DTYPE_TAG = TensorPiece.DTYPE_FIELD_NUMBER << 3
_SHAPE_TAG = delimited_tag(TensorPiece.TENSOR_SHAPE_FIELD_NUMBER)
_CONTENT_TAG = delimited_tag(TensorPiece.TENSOR_CONTENT_FIELD_NUMBER)
_FLOAT_TAGS = {
    "float_val": delimited_tag(TensorPiece.FLOAT_VAL_FIELD_NUMBER),
    "double_val": delimited_tag(TensorPiece.DOUBLE_VAL_FIELD_NUMBER),
}

_Label = tuple[bytes, bytes]  # an input's name, and the fields of its tensor's dtype and shape


class _Unusual(Exception):
    pass


class _Layout(NamedTuple):
    """What an input's label says of its values."""

    raw_tags: tuple[int, ...]  # of the fields that hold raw contents, if they have `raw_bytes`
    raw_bytes: int
    dtype: dtypes.Dtype
    shape: tuple[int, ...]


def read_quickly(payload: bytes) -> tuple[Header, list[Raw]] | None:
    """Return the header, and the contents of its inputs, which fit their shapes."""
    try:
        return _read(payload)
    except (_Unusual, BadContents, Damaged, DecodeError, IndexError, UnicodeDecodeError):
        return None


def _read(payload: bytes) -> tuple[Header, list[Raw]]:
    others = b""
    entries = []
    end = parsed_bytes = 0
    for _ in range(_MAX_FIELDS):
        start = end
        tag = payload[start]
        content, end = content_span(payload, start)
        if tag == _INPUTS_TAG:
            name, tensor, values = _cut_entry(payload, content, end)
            if (parsed_bytes := parsed_bytes + values - start) > QUICK_BYTES:
                raise _Unusual
            entries.append(((payload[name], payload[tensor:values]), values, end))
        elif tag & 0x87 == LENGTH_DELIMITED and (parsed_bytes := parsed_bytes + end - start) <= QUICK_BYTES:
            others += payload[start:end]
        else:  # the top bit would mean that the tag goes on
            raise _Unusual
        if end == len(payload):
            break
    else:
        raise _Unusual

    entries.sort()  # A map's order varies from call to call.
    header, layouts = _described(others, *[label for label, _, _ in entries])
    contents: list[Raw] = []
    work = None
    for layout, (_, start, end) in zip(layouts, entries, strict=True):
        if start < end and payload[start] in layout.raw_tags:
            first, last = content_span(payload, start)
            if last == end and last - first == layout.raw_bytes:
                is_small = layout.raw_bytes < _WORTH_A_VIEW
                contents.append(payload[first:last] if is_small else memoryview(payload)[first:last])
                continue
        if (parsed_bytes := parsed_bytes + end - start) > QUICK_BYTES:
            raise _Unusual
        work = work or _little_work()
        contents.append(_unpacked(payload[start:end], layout, work))
    return header, contents


def _cut_entry(payload: bytes, start: int, end: int) -> tuple[slice, int, int]:
    """Expect a key, then a tensor that starts with its dtype and any shape.

    Return where the key is, where the tensor starts, and where its values do.
    """
    key, value = content_span(payload, start)
    tensor, last = content_span(payload, value)
    values = tensor + 2
    is_entry = payload[start] == _KEY_TAG and payload[value] == _VALUE_TAG and last == end
    if not is_entry or payload[tensor] != _DTYPE_TAG or payload[tensor + 1] > 0x7F:
        raise _Unusual
    if values < end and payload[values] == _SHAPE_TAG:
        values = content_span(payload, values)[1]
    if values > end:
        raise _Unusual
    return slice(key, value), tensor, values


@lru_cache(maxsize=512)
def _described(others: bytes, *labels: _Label) -> tuple[Header, list[_Layout]]:
    inputs = {}
    layouts = []
    for key, description in labels:
        tensor = TensorPiece.FromString(description)
        name = key.decode()
        shape = tuple(dim.size for dim in tensor.tensor_shape.dim)
        dtype = dtypes.BY_NUMBER.get(tensor.dtype)
        if not dtype or name in inputs or len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise _Unusual
        inputs[name] = GivenInput(name, dtype.datatype.name, shape)
        raw_tags: tuple[int, ...] = () if dtype.datatype in (BOOL, BYTES) else (_CONTENT_TAG,)
        if dtype.typed_field in _FLOAT_TAGS:
            raw_tags += (_FLOAT_TAGS[dtype.typed_field],)
        layouts.append(_Layout(raw_tags, math.prod(shape) * dtype.datatype.dtype.itemsize, dtype, shape))
    return Header(others, list(inputs.values())), layouts


def _little_work() -> Unpacking:
    unpacked_bytes = 0

    def reserve(size: int) -> None:
        nonlocal unpacked_bytes
        unpacked_bytes += size
        if unpacked_bytes > _MAX_UNPACKED_BYTES:
            raise _Unusual

    return Unpacking(lambda: None, reserve)


def _unpacked(values: bytes, layout: _Layout, work: Unpacking) -> Raw:
    piece = TensorPiece.FromString(values)
    if piece.HasField("dtype") or piece.HasField("tensor_shape"):
        raise _Unusual
    if content := piece.tensor_content:
        return from_content(content, layout.dtype.datatype, layout.shape, work)
    return from_typed([piece], len(values), layout.dtype, layout.shape, work)
