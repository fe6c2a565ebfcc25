"""Good requests from the stock tritonclient get NumPy's answers."""

import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.grpc.aio
import tritonclient.http
from numpy.testing import assert_array_equal
from tritonclient.grpc import service_pb2 as pb
from tritonclient.utils import np_to_triton_dtype

from graphferry import Client, GraphferryError
from support.serving import PATIENCE_S, metric, tensors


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
def test_binary_tensors_over_http(http_client, kind):
    x, _ = SAMPLES[kind]
    result = http_client.infer(f"flip_{kind}", tensors(tritonclient.http, x=x))
    assert_array_equal(result.as_numpy("y"), x.T, strict=True)


@pytest.mark.parametrize(
    "kind", [kind for kind in SAMPLES if kind != "bfloat16"]
)  # tritonclient refuses that
def test_json_tensors_over_http(http_client, kind):
    x, _ = SAMPLES[kind]
    tensor = tritonclient.http.InferInput("x", list(x.shape), np_to_triton_dtype(x.dtype))
    outputs = [tritonclient.http.InferRequestedOutput("y", binary_data=False)]
    result = http_client.infer(
        f"flip_{kind}", [tensor.set_data_from_numpy(x, binary_data=False)], outputs=outputs
    )
    expected = np.vectorize(bytes.decode, [object])(x.T) if kind == "string" else x.T
    assert_array_equal(result.as_numpy("y"), expected, strict=True)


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


def test_a_model_that_subtracts_the_batch_mean_is_never_batched(client, server):
    batches = np.random.default_rng(0).integers(100, size=(300, 2, 2)).astype(np.float32)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda x: client.infer("center", tensors(x=x)).as_numpy("y"), batches))
    assert_array_equal(answers, batches - batches.mean(axis=1, keepdims=True))
    assert metric(server, "graphferry_batch_rows_count", model="center") == 300
    server.wait_for_log("'center'.* batching is off: ReduceMean 'mean' works along the axis of the rows")


def test_the_asyncio_client_gets_its_own_rows_back_from_batches(server):
    random = np.random.default_rng(0)
    batches = [random.random((rows, 2), np.float32) for rows in random.integers(0, 4, 100)]

    async def burst():
        async with tritonclient.grpc.aio.InferenceServerClient(server.grpc_address) as client:
            results = await asyncio.gather(*(client.infer("add", tensors(x=x)) for x in batches))
            (after,) = (await client.get_inference_statistics("add")).model_stats
        for x, result in zip(batches, results, strict=True):
            assert_array_equal(result.as_numpy("y"), x + 10, strict=True)
        return after.inference_stats.success.count > after.execution_count

    assert any(asyncio.run(burst()) for _ in range(100)), "no calls were ever stacked"


def test_a_stream_answers_in_order_and_outlives_a_bad_request(client):
    events = queue.SimpleQueue()
    client.start_stream(lambda result, error: events.put(error or result))
    ids = [99 if n == 70 else n % 3 for n in range(150)]  # more than the stream takes at once
    for n, i in enumerate(ids):
        client.async_stream_infer("lookup", tensors(ids=np.array([i])), request_id=str(n))
    for n, i in enumerate(ids):
        event = events.get(timeout=PATIENCE_S)
        if i == 99:
            assert "INVALID_ARGUMENT: the model rejected these inputs" in event.message()
        else:
            response = event.get_response()
            assert (response.id, event.as_numpy("y").tolist()) == (str(n), [5 + i])
            assert response.parameters["triton_final_response"].bool_param
    client.stop_stream()
    assert events.empty()


def test_a_stream_says_which_request_failed(stub):
    (answer,) = stub.ModelStreamInfer(iter([pb.ModelInferRequest(model_name="absent", id="7")]))
    assert answer.infer_response.id == "7"
    assert answer.error_message.startswith("NOT_FOUND: Request for unknown model: there is no model 'absent'")
