"""Reading a request a piece at a time agrees with protobuf's parser, on any bytes."""

from unittest.mock import patch

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient.grpc.service_pb2 import InferTensorContents, ModelInferRequest

from graphferry.protos.wire import Damaged, encode_varint
from graphferry.server.core.contents import BadContents
from graphferry.server.core.datatypes import BY_NAME
from graphferry.server.core.status import StatusError
from graphferry.server.protocols import large_requests
from graphferry.server.protocols.open_inference import bulk

ELEMENTS = {
    "BOOL": st.booleans(),
    "INT8": st.integers(-128, 127),
    "INT64": st.integers(-(2**63), 2**63 - 1),
    "UINT32": st.integers(0, 2**32 - 1),
    "FP32": st.floats(width=32, allow_nan=False),
    "FP64": st.floats(allow_nan=False),
    "BYTES": st.lists(st.sampled_from(b"B\0\1a"), max_size=40).map(bytes),  # B is also the field's tag
}


@st.composite
def contents(draw):
    """Messages merge when they are joined, which gives a field in several parts. Some are then cut short."""
    datatype = BY_NAME[draw(st.sampled_from(list(ELEMENTS)))]
    parts = draw(st.lists(st.lists(ELEMENTS[datatype.name], max_size=20), max_size=3))
    joined = b"".join(InferTensorContents(**{datatype.typed_field: x}).SerializeToString() for x in parts)
    return datatype, joined[: len(joined) - draw(st.sampled_from([0, 0, 0, 1, 3]))]


def unpacked(payload, datatype, count):
    with patch.object(bulk, "_PIECE_BYTES", 24):
        return bytes(bulk.unpack(payload, [(0, len(payload))], datatype, [count], lambda: None))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(contents())
def test_typed_contents_unpack_as_protobuf_reads_them(case):
    datatype, payload = case
    try:
        values = list(getattr(InferTensorContents.FromString(payload), datatype.typed_field))
    except DecodeError:
        with pytest.raises((Damaged, DecodeError)):
            unpacked(payload, datatype, 60)
        return
    if datatype.name == "BYTES":
        expected = b"".join(len(value).to_bytes(4, "little") + value for value in values)
    else:
        expected = np.array(values, datatype.dtype).tobytes()
    assert unpacked(payload, datatype, len(values)) == expected
    assert bulk.most_unpacked_bytes([(0, len(payload))], datatype, [len(values)]) >= len(expected)
    with pytest.raises(BadContents, match=f"has {len(values)} elements"):
        unpacked(payload, datatype, len(values) + 1)


def test_numbers_need_not_be_packed():
    payload = b"".join(b"\x18" + encode_varint(number) for number in range(300))
    assert unpacked(payload, BY_NAME["INT64"], 300) == np.arange(300, dtype=np.int64).tobytes()


@pytest.mark.parametrize(
    ("given", "problem"), [({"fp32_contents": [1] * 50}, "has fp32"), ({"int_contents": [200] * 50}, "range")]
)
def test_contents_that_do_not_fit_the_datatype_are_refused(given, problem):
    with pytest.raises(BadContents, match=problem):
        unpacked(InferTensorContents(**given).SerializeToString(), BY_NAME["INT8"], 50)


def test_the_parts_are_the_request():
    inputs = [{"name": "a", "shape": [2], "contents": {"int_contents": [1, 2]}}, {"name": "b"}]
    request = ModelInferRequest(id="7", inputs=inputs, outputs=[{"name": "y"}], raw_input_contents=[b"r"])
    payload = request.SerializeToString()
    header, raw, typed = bulk.split(payload, lambda: None)
    rejoined = ModelInferRequest.FromString(header)
    assert not rejoined.inputs[0].HasField("contents")
    rejoined.raw_input_contents.extend(raw)
    for tensor, spans in zip(rejoined.inputs, typed, strict=True):
        for start, end in spans:
            tensor.contents.MergeFromString(payload[start:end])
    assert rejoined == request


def test_countless_tiny_fields_are_refused_early(monkeypatch):
    monkeypatch.setattr(large_requests, "MAX_HEADER_BYTES", 4096)
    pauses = []
    with pytest.raises(StatusError, match="beside its tensors"):
        bulk.split(b"\x2a\0" * 1_000_000, lambda: pauses.append(None))
    assert len(pauses) == 8
