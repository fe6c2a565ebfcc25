"""TensorFlow Serving's Predict. What a TensorProto means was found with TensorFlow 2.22's `parse_tensor`."""

import gzip

import numpy as np
import pytest

from graphferry.protos import tensorflow as tf
from graphferry.protos import tf_serving as pb
from graphferry.protos.wire import field_prefix
from support.serving import PATIENCE_S
from support.tf_serving import DTYPES, Stub, predict_request, refusal, tensor_of, to_array, to_tensor

PREDICT = "/tensorflow.serving.PredictionService/Predict"
ROWS = np.float32([[1, 2], [3, 4]])
PAIR = {"a": np.float32([5]), "b": np.float32([3])}


@pytest.fixture
def stub(channel):
    return Stub(channel)


def flip_model(dtype):
    name = {tf.DT_HALF: "float16"}.get(dtype) or tf.DataType.Name(dtype).removeprefix("DT_").lower()
    return f"flip_{name}"


def read(stub, tensor):
    """Return what the server reads from a tensor of one row."""
    return stub.predict(flip_model(tensor.dtype), {"x": tensor})["y"].T


def any_values(dtype, shape):
    random, numpy_type = np.random.default_rng(dtype), DTYPES[dtype][0]
    if dtype == tf.DT_STRING:
        lengths = random.choice([0, 1, 2, 130], shape).ravel()
        return np.array([random.bytes(length) for length in lengths], object).reshape(shape)
    if not np.issubdtype(numpy_type, np.integer):
        return random.integers(-2, 3, shape).astype(numpy_type)
    limits = np.iinfo(numpy_type)
    numbers = random.integers(limits.min, limits.max, shape, numpy_type, endpoint=True)
    return numbers >> random.integers(0, limits.bits, shape).astype(numpy_type)  # varints of every length


@pytest.mark.parametrize("dtype", DTYPES, ids=tf.DataType.Name)
def test_every_dtype_goes_in_either_way_and_comes_back_typed(stub, dtype):
    for shape in (2, 3), (0, 3), (7, 5000):
        x = any_values(dtype, shape)
        for is_typed in False, True:
            np.testing.assert_array_equal(read(stub, to_tensor(x, is_typed)), x, strict=True)


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        (tf.DT_FLOAT, {"float_val": [1, 2]}, [1, 2, 2]),
        (tf.DT_FLOAT, {}, [0, 0, 0]),
        (tf.DT_FLOAT, {"float_val": [1, 2]}, [1]),
        (tf.DT_FLOAT, {"float_val": [1, 2]}, []),
        (tf.DT_FLOAT, {"tensor_content": b"abc"}, []),
        (tf.DT_FLOAT, {"double_val": [1, 2]}, [0, 0]),
        (tf.DT_FLOAT, {"tensor_content": b"\0\0\x80?", "float_val": [2]}, [1]),
        (tf.DT_FLOAT, {"float_val": [1, 2]}, [1] + [2] * 300_000),
        (tf.DT_FLOAT, {"float_val": range(5000)}, range(4000)),
        (tf.DT_INT8, {"int_val": [300, -200]}, [44, 56, 56]),
        (tf.DT_UINT16, {"int_val": [70000, -1]}, [4464, 65535, 65535]),
        (tf.DT_UINT32, {"int_val": [7], "uint32_val": [9]}, [9, 9]),
        (tf.DT_HALF, {"half_val": [15360, 80896]}, [1, 1, 1]),
        (tf.DT_BFLOAT16, {"half_val": [16256, -1]}, [1]),
        (tf.DT_BOOL, {"bool_val": [False, True]}, [False, True, True]),
        (tf.DT_STRING, {"string_val": [b"a", b"b"]}, [b"a", b"b", b"b"]),
        (tf.DT_STRING, {"string_val": [b"a", b"b"]}, [b"a"]),
        (tf.DT_STRING, {}, [b"", b""]),
        (tf.DT_STRING, {"string_val": [b"", b"c" * 1_100_000]}, [b"", *[b"c" * 1_100_000] * 2]),
        (tf.DT_STRING, {"tensor_content": b"\1\2abc"}, [b"a", b"bc"]),
        (tf.DT_STRING, {"tensor_content": b"\x81\x80\x80\x80\x10a"}, [b"a"]),
        (tf.DT_STRING, {"tensor_content": b"\x81\1" * 99 + b"d" * 129 * 99}, [b"d" * 129] * 99),
    ],
    ids=lambda _: "",
)
def test_values_are_read_as_tensorflow_reads_them(stub, dtype, values, expected):
    assert read(stub, tensor_of(dtype, [1, len(expected)], **values)).tolist() == [list(expected)]


@pytest.mark.parametrize(
    "tensor",
    [
        tensor_of(tf.DT_FLOAT, [1, 1], tensor_content=b"abc"),
        tensor_of(tf.DT_FLOAT, [1, 1], tensor_content=b"abcdefgh"),
        tensor_of(tf.DT_FLOAT, [1, -1], float_val=[1]),
        tensor_of(tf.DT_FLOAT, [1] * 65, float_val=[1]),
        tensor_of(tf.DT_BOOL, [1, 2], tensor_content=b"\2\0"),
        tensor_of(tf.DT_STRING, [1, 2], tensor_content=b"\1\2abcd"),
        tensor_of(tf.DT_STRING, [1, 2], tensor_content=b"\1\2ab"),
        tensor_of(tf.DT_STRING, [1, 1], tensor_content=b"\x81\x80\x80\x80\x80\0a"),
        tensor_of(tf.DT_STRING, [2**40, 2**40], tensor_content=b"\0"),
    ],
)
def test_a_tensor_that_cannot_be_read(stub, tensor):
    code, details = refusal(read, stub, tensor)
    assert code == "INVALID_ARGUMENT"
    assert details.startswith("tensor parsing error: x has")


def test_a_tensor_with_no_shape_or_of_unknown_rank_is_a_scalar(stub):
    x = tf.TensorProto(dtype=tf.DT_FLOAT, float_val=[3])
    factor = tf.TensorProto(dtype=tf.DT_FLOAT, tensor_shape={"unknown_rank": True}, float_val=[2, 9])
    y = stub.Predict(predict_request("scale", {"x": x, "factor": factor})).outputs["y"]
    assert y == tensor_of(tf.DT_FLOAT, [], float_val=[6])


@pytest.mark.parametrize("dtype", [tf.DT_FLOAT, tf.DT_STRING])
@pytest.mark.parametrize("size", [2**17, 2**62])
def test_a_tiny_request_cannot_expand_past_the_queue(stub, dtype, size):
    code, details = refusal(read, stub, tensor_of(dtype, [size, size]))
    assert code == "RESOURCE_EXHAUSTED"
    assert "--max-queued-bytes" in details


def test_an_empty_tensor_whose_other_sizes_overflow(stub):
    tensor = tensor_of(tf.DT_FLOAT, [0, 2**62, 2**62])
    assert refusal(stub.predict, "scale", {"x": tensor, "factor": np.float32(1)})[0] == "INVALID_ARGUMENT"


def test_fields_in_any_order_unpacked_and_repeated(channel):
    def delimited(number, content):
        return field_prefix(number, len(content)) + content

    unpacked = b"".join(b"\x2d" + value.tobytes() for value in ROWS.flat)
    one_dim = tf.TensorProto(tensor_shape={"dim": [{"size": 2}]}).SerializeToString()
    overridden = tf.TensorProto(dtype=tf.DT_INT32, tensor_content=b"1234").SerializeToString() + b"\x22\0"
    entry = (
        delimited(2, overridden + unpacked + one_dim) + delimited(2, one_dim + b"\x08\1") + delimited(1, b"x")
    )
    shadowed = pb.PredictRequest(inputs={"x": to_tensor(ROWS * 9)}).SerializeToString()
    payload = shadowed + delimited(2, entry) + predict_request("add", {}).SerializeToString()
    for sent in payload, gzip.compress(payload):
        response = pb.PredictResponse.FromString(channel.unary_unary(PREDICT)(sent, PATIENCE_S))
        np.testing.assert_array_equal(to_array(response.outputs["y"]), ROWS + 10, strict=True)


def test_bytes_that_are_no_request(channel):
    assert refusal(channel.unary_unary(PREDICT), b"\x12\x05abc") == (
        "INVALID_ARGUMENT",
        "the message is not a PredictRequest",
    )


@pytest.mark.parametrize("asked", [None, 10])
def test_the_answer_names_its_version_and_signature(stub, asked):
    response = stub.Predict(predict_request("add", {"x": ROWS}, version=asked))
    spec = pb.ModelSpec(name="add", version={"value": 10}, signature_name="serving_default")
    y = tensor_of(tf.DT_FLOAT, [2, 2], float_val=(ROWS + 10).flat)
    assert response == pb.PredictResponse(model_spec=spec, outputs={"y": y})


def test_the_filter_chooses_outputs(stub):
    assert stub.predict("pair", PAIR) == {"sum": 8, "difference": 2}
    assert stub.predict("pair", PAIR, output_filter=["difference"]) == {"difference": 2}


def test_inputs_with_defaults_may_be_left_out(stub):
    x = np.float32([1])
    assert stub.predict("extras", {"x": x}) == {"y": 101, "hinted": False}
    assert stub.predict("extras", {"x": x, "bias": x, "hint": x}) == {"y": 2, "hinted": True}


@pytest.mark.parametrize(
    ("name", "inputs", "options", "code", "words"),
    [
        ("", PAIR, {}, "INVALID_ARGUMENT", "Missing ModelSpec"),
        ("none", PAIR, {}, "NOT_FOUND", "Servable not found for request: Latest(none)"),
        ("pair", PAIR, {"version": 0}, "NOT_FOUND", "Servable not found for request: Specific(pair, 0)"),
        ("pair", PAIR, {"label": "new"}, "INVALID_ARGUMENT", "Unrecognized servable version label"),
        ("pair", PAIR, {"signature": "s"}, "FAILED_PRECONDITION", 'Serving signature key "s" not found.'),
        ("pair", {}, {}, "INVALID_ARGUMENT", "input size does not match signature: 0!=2"),
        ("add", PAIR, {}, "INVALID_ARGUMENT", "Sent extra: {a,b}. Missing but required: {x}."),
        ("add", {"z": ROWS}, {}, "INVALID_ARGUMENT", "Signature input alias: x"),
        ("add", {"x": ROWS > 1}, {}, "INVALID_ARGUMENT", "Expects arg[0] to be float but bool is provided"),
        ("add", {"x": tensor_of(tf.DT_COMPLEX64, [1, 2])}, {}, "INVALID_ARGUMENT", "but complex64 is"),
        ("add", {"x": tensor_of(77, [1, 2])}, {}, "INVALID_ARGUMENT", "but unknown dtype 77 is"),
        ("add", {"x": ROWS[0]}, {}, "INVALID_ARGUMENT", "input 'x' has shape [2]; expected [-1, 2]"),
        ("pair", PAIR, {"output_filter": ["y"]}, "INVALID_ARGUMENT", "alias not found in signature: y"),
        (
            "pair",
            PAIR,
            {"output_filter": ["sum"] * 2},
            "INVALID_ARGUMENT",
            "duplicate output tensor alias: sum",
        ),
    ],
)
def test_refusals_have_tensorflow_servings_codes_and_words(stub, name, inputs, options, code, words):
    found, details = refusal(stub.predict, name, inputs, **options)
    assert found == code
    assert words in details
