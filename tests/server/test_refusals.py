"""Bad requests get a status that says what is wrong."""

import struct

import grpc
import pytest
from tritonclient.grpc import service_pb2 as pb

ROW = struct.pack("<2f", 1, 2)


def x(**changes):
    return {"name": "x", "datatype": "FP32", "shape": [1, 2]} | changes


def request(*inputs, model="add", raw=(ROW,), **fields):
    return pb.ModelInferRequest(model_name=model, inputs=inputs, raw_input_contents=raw, **fields)


def strings(raw, shape=(1, 1)):
    return request(x(datatype="BYTES", shape=shape), model="flip_string", raw=[raw])


def typed(model, datatype, **contents):
    return request(x(datatype=datatype, contents=contents), model=model, raw=[])


def failure(call, message):
    with pytest.raises(grpc.RpcError) as caught:
        call(message, timeout=60)
    return caught.value.code().name, caught.value.details()


MALFORMED = {
    "input 'x' is 'INT32'; expected FP32": request(x(datatype="INT32")),
    "input 'x' has shape [2, 1]; expected [-1, 2]": request(x(shape=[2, 1])),
    "input 'x' has shape [2]; expected [-1, 2]": request(x(shape=[2])),
    "input 'x' has shape [-1, 2]; expected no negative": request(x(shape=[-1, 2])),
    "input 'x' has 65 dimensions; expected at most 64": request(x(shape=[1] * 65), model="scale"),
    "input 'factor' has shape [1]; expected []": request(x(), x(name="factor", shape=[1]), model="scale"),
    "input 'x' has 7 bytes; expected 8": request(x(), raw=[ROW[:7]]),
    f"input 'x' has 0 bytes; expected {2**65}": request(x(shape=[2**62, 2]), raw=[b""]),
    "too large for an array": request(x(shape=[2**62, 0]), model="flip_float", raw=[b""]),
    "no input 'z'; expected 'x'": request(x(name="z")),
    "...; expected 'x'": request(x(name="é" * 20_000)),
    "input 'x' is missing; expected FP32 [-1, 2]": request(raw=[]),
    "input 'x' is given twice": request(x(), x(), raw=[ROW, ROW]),
    "2 raw_input_contents; expected one for each of 'x'": request(x(), raw=[ROW, ROW]),
    "input 'x' has 0 elements in fp32_contents; expected 2": request(x(), raw=[]),
    "input 'x' has typed contents in a request with raw": request(x(contents={"fp32_contents": [1, 2]})),
    "input 'x' has 3 elements in fp32_contents; expected 2": typed("add", "FP32", fp32_contents=[1, 2, 3]),
    "input 'x' has fp64_contents; expected fp32_contents": typed("add", "FP32", fp64_contents=[1, 2]),
    "expected raw_input_contents for FP16": typed("flip_float16", "FP16", fp32_contents=[1, 2]),
    "out of range; expected -128 to 127": typed("flip_int8", "INT8", int_contents=[1, 128]),
    "input 'x' has a byte above 1": request(x(datatype="BOOL"), model="flip_bool", raw=[b"\1\2"]),
    "input 'x' has 6 bytes that do not divide": strings(b"\3\0\0\0ab"),
    "input 'x' has 7 bytes that do not divide": strings(b"\2\0\0\0abc"),
    f"into {2**40} elements": strings(b"\0\0\0\0", shape=[2**20, 2**20]),
    "no output 'z'; expected 'y'": request(x(), outputs=[{"name": "z"}]),
    "output 'y' is requested twice": request(x(), outputs=[{"name": "y"}] * 2),
    "'classification' of output 'y' must be a number": request(
        x(), outputs=[{"name": "y", "parameters": {"classification": {"int64_param": -1}}}]
    ),
    "input 'x' has the parameter 'shared_memory_region'": request(
        x(parameters={"shared_memory_region": {"string_param": "r"}}), raw=[]
    ),
    "'sequence_id' is not supported": request(x(), parameters={"sequence_id": {"int64_param": 7}}),
    "rejected these inputs: Non-zero status code returned while running Gather": request(
        x(name="ids", datatype="INT64", shape=[1]), model="lookup", raw=[struct.pack("<q", 3)]
    ),
    "Status Message: axis == 1 || axis == largest was false. Attempting to broadcast": request(
        x(name="a", shape=[2]), x(name="b", shape=[4]), model="pair", raw=[ROW, ROW * 2]
    ),
}


@pytest.mark.parametrize("explanation", MALFORMED)
def test_invalid_argument(stub, explanation):
    for _ in range(2):  # the server remembers the requests that it has checked
        code, details = failure(stub.ModelInfer, MALFORMED[explanation])
        assert code == "INVALID_ARGUMENT"
        assert explanation in details


def test_unknown_model_and_version(stub):
    assert failure(stub.ModelInfer, request(x(), model="../add"))[0] == "NOT_FOUND"
    assert failure(stub.ModelInfer, request(x(), model_version="2")) == (
        "NOT_FOUND",
        "version '2' of model 'add' is not served, only 10",
    )


def test_a_request_over_the_limit(stub):
    code, details = failure(stub.ModelInfer, request(x(shape=[2_500_000, 2]), raw=[bytes(20_000_000)]))
    assert code == "RESOURCE_EXHAUSTED"
    assert "20000000" in details


@pytest.mark.parametrize("method", ["RepositoryModelLoad", "RepositoryModelUnload"])
def test_model_control_is_off_by_default(stub, method):
    code, details = failure(getattr(stub, method), getattr(pb, f"{method}Request")(model_name="add"))
    assert code == "PERMISSION_DENIED"
    assert "--model-control" in details


def test_an_output_too_large_for_memory(stub):
    size = request(x(name="size", datatype="INT64", shape=[1]), model="fill", raw=[struct.pack("<q", 2**55)])
    assert failure(stub.ModelInfer, size)[0] == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize("method", ["ModelInfer", "ModelMetadata"])
def test_a_message_that_does_not_parse(channel, method):
    call = channel.unary_unary(f"/inference.GRPCInferenceService/{method}")
    assert failure(call, b"\x0a\x09add") == ("INVALID_ARGUMENT", f"the message is not a {method}Request")
