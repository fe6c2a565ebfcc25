"""Requests whose framing no usual client writes: they get the verdict of protobuf, or a refusal."""

import pytest
from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.inference import ModelInferRequest
from graphferry.protos.wire import Damaged, fields
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.open_inference.http_upload import Upload


@pytest.mark.parametrize(
    "field",
    [
        b"\xba\x80\x80\x80\x80\x00\x01a",  # a tag of six bytes
        b"\x02\x01a",  # the number 0
        b"\x82\x80\x80\x80\x10\x01a",  # the number 2**29
    ],
)
def test_a_field_that_protobuf_refuses(field):
    with pytest.raises(DecodeError):
        ModelInferRequest.FromString(field)
    with pytest.raises(Damaged):
        list(fields(field, 0, len(field)))


def test_the_longest_tag_that_protobuf_takes():
    field = b"\xba\x80\x80\x80\x00\x81\x80\x80\x80\x00a"
    assert ModelInferRequest.FromString(field).raw_input_contents == [b"a"]
    assert list(fields(field, 0, len(field))) == [(7, 0, 10, 11)]


@pytest.mark.parametrize("name", ["boundary", "filename"])
@pytest.mark.parametrize(
    ("parameter", "message"),
    [
        ("$*0=a; $*=b", "cannot be decoded"),
        ("$*=idna''%ff", "cannot be decoded"),
        (f"$*{'9' * 5000}=a", "cannot be decoded"),
        ('$="' + ";" * 65, "over 64 semicolons"),
    ],
    ids=["parts", "charset", "number", "semicolons"],
)
def test_a_parameter_of_a_form(name, parameter, message):
    parameters = {"boundary": "boundary=b", "filename": "filename=a", name: parameter.replace("$", name)}
    body = f"--b\r\nContent-Disposition: form-data; name=x; {parameters['filename']}\r\n\r\na\r\n--b--"
    with pytest.raises(StatusError, match=message) as refusal:
        Upload("model", "", body.encode(), f"multipart/form-data; {parameters['boundary']}", {})
    assert refusal.value.code is StatusCode.INVALID_ARGUMENT
