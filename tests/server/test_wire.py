"""Cutting up a request agrees with protobuf's parser, on any bytes."""

from google.protobuf.message import DecodeError
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tritonclient.grpc.service_pb2 import ModelInferRequest

from graphferry.server.protocols.open_inference.wire import split_request

tensors = st.fixed_dictionaries(
    {"name": st.text(max_size=3), "shape": st.lists(st.integers(0, 999), max_size=3)}
)
contents = st.binary(max_size=8) | st.sampled_from([127, 128, 16383, 16384]).map(bytes)
requests = st.builds(
    ModelInferRequest,
    model_name=st.text(max_size=3),
    id=st.text(max_size=3),
    inputs=st.lists(tensors, max_size=2),
    raw_input_contents=st.lists(contents, max_size=3),
).map(lambda request: request.SerializeToString())


@st.composite
def payloads(draw):
    """Messages merge when they are joined, which puts fields out of order. Some are then damaged."""
    payload = b"".join(draw(st.lists(requests, max_size=2)))
    at = draw(st.integers(0, len(payload)))
    return payload[:at] + draw(st.binary(max_size=2)) + payload[at + draw(st.integers(0, 2)) :]


def rejoined(payload):
    header, request_id, raw_contents = split_request(payload)
    request = ModelInferRequest.FromString(header)
    request.MergeFrom(ModelInferRequest(id=request_id, raw_input_contents=map(bytes, raw_contents)))
    return request


def outcome(parse, payload):
    try:
        return parse(payload)
    except DecodeError:
        return "broken"


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(requests | payloads())
@example(b"\x3a\x01a" * 100)  # many fields
@example(b"\x78\x01\x3a\x01a")  # a field from a later protocol
@example(b"\xba\x00\x01a")  # a tag spelt the long way
@example(b"\x1a\x01\xff")  # an id that is not text
def test_the_parts_are_the_request(payload):
    assert outcome(rejoined, payload) == outcome(ModelInferRequest.FromString, payload)
