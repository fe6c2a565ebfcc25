"""Our varints and fields agree with protobuf's own."""

import pytest
from google.protobuf.wrappers_pb2 import BytesValue, UInt64Value
from hypothesis import given, settings
from hypothesis import strategies as st

from graphferry.protos import onnx_outline, wire


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 2**64 - 1))
def test_varints(number):
    theirs = UInt64Value(value=number).SerializeToString()
    assert wire.encode_varint(number) == theirs[1:]
    assert wire.read_varint(theirs + b"\xff", 1) == (number, len(theirs))
    with pytest.raises(wire.Damaged):
        wire.read_varint(theirs[:-1], 1)


@pytest.mark.parametrize("length", [1, 127, 128, 16383, 16384])
def test_a_prefix_makes_a_field(length):
    assert wire.field_prefix(1, length) + bytes(length) == BytesValue(value=bytes(length)).SerializeToString()


def test_fields_are_found_and_a_cut_one_is_refused():
    data = onnx_outline.Attribute(name="abc", f=0, i=300, type=2).SerializeToString()
    found = [(number, data[content:end]) for number, _, content, end in wire.fields(data, 0, len(data))]
    assert found == [(1, b"abc"), (2, bytes(4)), (3, b"\xac\x02"), (20, b"\x02")]
    with pytest.raises(wire.Damaged):
        list(wire.fields(data, 0, 3))
