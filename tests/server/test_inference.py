"""Good requests from the stock tritonclient get NumPy's answers."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
from numpy.testing import assert_array_equal
from tritonclient.grpc import service_pb2 as pb
from tritonclient.utils import np_to_triton_dtype

from graphferry import GraphferryError
from graphferry.server import Client


def tensors(**arrays):
    return [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


def floats(*values):
    return np.array(values, np.float32)


def extremes(dtype):
    limits = np.iinfo(dtype) if np.issubdtype(dtype, np.integer) else ml_dtypes.finfo(dtype)
    return np.array([[limits.min, 0, 1], [2, 3, limits.max]], dtype)


SAMPLES = {
    "bool": (np.array([[True, False, False], [True, True, False]]), "bool_contents"),
    "uint8": (extremes(np.uint8), "uint_contents"),
    "uint16": (extremes(np.uint16), "uint_contents"),
    "uint32": (extremes(np.uint32), "uint_contents"),
    "uint64": (extremes(np.uint64), "uint64_contents"),
    "int8": (extremes(np.int8), "int_contents"),
    "int16": (extremes(np.int16), "int_contents"),
    "int32": (extremes(np.int32), "int_contents"),
    "int64": (extremes(np.int64), "int64_contents"),
    "bfloat16": (extremes(ml_dtypes.bfloat16), None),
    "float16": (extremes(np.float16), None),
    "float": (extremes(np.float32), "fp32_contents"),
    "double": (extremes(np.float64), "fp64_contents"),
    "string": (
        np.array([[b"", b"a\0b", "héllo".encode()], [b"c\0", b"d" * 300, b"e"]], object),
        "bytes_contents",
    ),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_raw_contents(client, kind):
    x, _ = SAMPLES[kind]
    assert_array_equal(client.infer(f"flip_{kind}", tensors(x=x)).as_numpy("y"), x.T, strict=True)


@pytest.mark.parametrize("kind", [kind for kind, (_, field) in SAMPLES.items() if field])
def test_typed_contents(stub, kind):
    x, field = SAMPLES[kind]
    tensor = {"name": "x", "datatype": np_to_triton_dtype(x.dtype), "shape": x.shape}
    tensor["contents"] = {field: x.ravel().tolist()}
    response = stub.ModelInfer(pb.ModelInferRequest(model_name=f"flip_{kind}", inputs=[tensor]))
    assert_array_equal(triton.InferResult(response).as_numpy("y"), x.T, strict=True)


@pytest.mark.parametrize("kind", SAMPLES)
def test_our_client(server, kind):
    x, _ = SAMPLES[kind]
    with Client(server.grpc_address) as client:
        for sent in (x, x.T, x[:0]):
            y = client.infer(f"flip_{kind}", {"x": sent})["y"]
            assert_array_equal(y, sent.T, strict=True)
            assert y.flags.writeable


def test_our_client_converts_text_and_byte_order(server):
    with Client(server.grpc_address) as client:
        assert client.infer("join", {"a": ["é"], "b": [b"t"]})["y"].tolist() == ["ét".encode()]
        assert client.infer("add", {"x": np.array([[1, 2]], ">f4")})["y"].tolist() == [[11, 12]]


def test_our_client_explains_failures(server):
    with Client(server.grpc_address) as client:
        with pytest.raises(GraphferryError, match="INVALID_ARGUMENT: input 'x' is 'FP64'; expected FP32"):
            client.infer("add", {"x": [[1.0, 2.0]]})
        with pytest.raises(GraphferryError, match="input 'x' is complex128"):
            client.infer("add", {"x": [1j]})
        with pytest.raises(GraphferryError, match="neither str nor bytes"):
            client.infer("add", {"x": [None]})


def test_messages_above_grpcs_default_limit(server):
    x = np.random.default_rng(0).random((600_000, 2), np.float32)
    with Client(server.grpc_address) as client:
        assert_array_equal(client.infer("add", {"x": x})["y"], x + 10)


def test_bfloat16_is_a_number_to_the_model(client):
    x = floats(1.5, -2)
    assert_array_equal(client.infer("widen", tensors(x=x.astype(ml_dtypes.bfloat16))).as_numpy("y"), x)
    result = client.infer("narrow", tensors(x=x))
    assert_array_equal(result.as_numpy("y"), x.astype(ml_dtypes.bfloat16), strict=True)
    assert_array_equal(result.as_numpy("negated"), -x)
    assert result.as_numpy("text").tolist() == [b"1.5", b"-2"]


@pytest.mark.parametrize("shape", [(), (3,), (2, 0), (2, 1, 3)])
def test_scalars_and_unknown_ranks(client, shape):
    x = np.random.default_rng(0).random(shape, np.float32)
    y = client.infer("scale", tensors(x=x, factor=np.array(2, np.float32))).as_numpy("y")
    assert_array_equal(y, x * 2, strict=True)


def test_inputs_go_by_name(client):
    result = client.infer("pair", tensors(b=floats(1), a=floats(5)))
    assert result.as_numpy("difference") == [4]


@pytest.mark.parametrize("wanted", [["difference"], ["difference", "sum"], []])
def test_requested_outputs(client, wanted):
    outputs = [triton.InferRequestedOutput(name) for name in wanted]
    result = client.infer("pair", tensors(a=floats(5), b=floats(1)), outputs=outputs)
    names = [output.name for output in result.get_response().outputs]
    assert names == (wanted or ["sum", "difference"])
    assert [result.as_numpy(name).item() for name in names] == [{"sum": 6, "difference": 4}[n] for n in names]


@pytest.mark.parametrize("version", ["", "10"])
def test_the_newest_version_answers_with_the_requests_id(client, version):
    for request_id in ("first", "sécond" * 50, ""):
        result = client.infer("add", tensors(x=floats([1, 2])), model_version=version, request_id=request_id)
        response = result.get_response()
        assert (response.model_name, response.model_version, response.id) == ("add", "10", request_id)
        assert result.as_numpy("y").tolist() == [[11, 12]]


def test_optional_inputs(client):
    plain = client.infer("extras", tensors(x=floats(1)))
    assert (plain.as_numpy("y").item(), plain.as_numpy("hinted").item()) == (101, False)
    full = client.infer("extras", tensors(x=floats(1), bias=floats(2), hint=floats(0)))
    assert (full.as_numpy("y").item(), full.as_numpy("hinted").item()) == (3, True)


def test_hints_and_compression_leave_the_answer_alone(client):
    result = client.infer(
        "add", tensors(x=floats([1, 2])), priority=1, parameters={"team": "a"}, compression_algorithm="gzip"
    )
    assert result.as_numpy("y").tolist() == [[11, 12]]


def test_concurrent_calls_never_mix_rows(client):
    batches = np.random.default_rng(0).integers(100, size=(300, 2, 2)).astype(np.float32)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda x: client.infer("center", tensors(x=x)).as_numpy("y"), batches))
    assert_array_equal(answers, batches - batches.mean(axis=1, keepdims=True))
