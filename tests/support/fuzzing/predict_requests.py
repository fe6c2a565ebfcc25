"""TensorFlow Serving's Predict, against protobuf and a plain reading of TensorProto.

Both ways: a request that they read must get their answer, and any other must be refused.
"""

import contextlib
import math
from unittest import mock

import grpc
import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from graphferry.protos import tf_serving as pb
from support import tf_serving
from support.fuzzing.bodies import echo
from support.fuzzing.bodies.grpc_bodies import damaged

METHOD = "/tensorflow.serving.PredictionService/Predict"
MAX_ELEMENTS = 30_000  # of a tensor that is tried; more would only be slow
PAST_THE_QUEUE = 2**32  # elements
DELIMITED, GROUP = 2, 3

# With these sizes, small requests take the paths of large ones.
_SMALL_PIECES = {
    "predict_wire.QUICK_BYTES": 48,
    "predict_wire._WORTH_A_VIEW": 8,
    "predict_bulk._PIECE_BYTES": 24,
    "tensor_values._COPIED_BYTES": 20,
    "predict_response._FEW_NUMBERS": 1,
    "predict_response._NUMBERS_IN_A_PIECE": 7,
}


class Unreadable(Exception):
    pass


def _tensor(random, datatype):
    array = echo.any_tensor(random, datatype)
    tensor = tf_serving.to_tensor(array, is_typed=random.random() < 0.6)
    values = getattr(tensor, tf_serving.DTYPES[tensor.dtype][1])
    match random.randrange(8):
        case 0:
            del values[random.randint(0, len(values)) :]
        case 1:
            values.extend(values[:2])
        case 2 if datatype == "BYTES":  # Each of these lengths takes one byte.
            tensor.tensor_content = bytes(map(len, array.flat)) + b"".join(array.flat)
    return tensor


def _payload(random):
    datatype = random.choice([*echo.DTYPES, "BYTES", "BYTES", "FP32"])
    inputs = {name: _tensor(random, datatype) for name in "ab"}
    spec = {"version": random.choice([None, 1]), "signature": random.choice(["", "serving_default"])}
    request = tf_serving.predict_request(datatype, inputs, random.sample("xy", random.randrange(3)), **spec)
    payload = damaged(random, request)
    if random.random() < 0.1:  # A key comes twice.
        again = pb.PredictRequest(inputs={random.choice("ab"): _tensor(random, datatype)})
        payload = b"".join(random.sample([payload, damaged(random, again)], 2))
    return payload


def _inputs(payload):
    """Python's protobuf drops a map's entry that has an unknown field. That of C++ reads it."""
    fields = UnknownFieldSet(Empty.FromString(payload))
    entries = [x.data for x in fields if (x.field_number, x.wire_type) == (2, DELIMITED)]
    return {entry.key: entry.value for entry in map(pb.PredictRequest.InputsEntry.FromString, entries)}


def _has_group(data, depth=3):
    """No message of the protocol has one, and the server may refuse it."""
    with contextlib.suppress(DecodeError):
        return any(
            x.wire_type == GROUP or (x.wire_type == DELIMITED and depth and _has_group(x.data, depth - 1))
            for x in UnknownFieldSet(Empty.FromString(data))
        )


def _strings(content, count):
    rest, lengths = list(content), []
    for _ in range(count):
        size = next((index + 1 for index, byte in enumerate(rest[:5]) if byte < 128), None)
        if not size:
            raise Unreadable
        lengths.append(sum(byte % 128 * 128**index for index, byte in enumerate(rest[:size])) % 2**32)
        del rest[:size]
    if sum(lengths) != len(rest):
        raise Unreadable
    return [bytes(rest.pop(0) for _ in range(length)) for length in lengths]


def _elements(tensor, count):
    numpy_type, field = tf_serving.DTYPES[tensor.dtype]
    dtype, content = np.dtype(numpy_type), tensor.tensor_content
    if content and count:
        if field == "string_val":
            return np.array(_strings(content, count), object)
        if len(content) != count * dtype.itemsize or (field == "bool_val" and max(content) > 1):
            raise Unreadable
        return np.frombuffer(content, dtype)
    values = list(getattr(tensor, field)) or [b"" if field == "string_val" else 0]
    values = [values[min(index, len(values) - 1)] for index in range(count)]
    if field in ("string_val", "float_val", "double_val"):
        return np.array(values, dtype)
    low_bytes = [(value % 256**dtype.itemsize).to_bytes(dtype.itemsize, "little") for value in values]
    return np.frombuffer(b"".join(low_bytes), dtype)


def _array(tensor, model_name):
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    numpy_type = tf_serving.DTYPES.get(tensor.dtype, [None])[0]
    if not numpy_type or np.dtype(numpy_type) != echo.DTYPES[model_name] or min(shape, default=0) < 0:
        raise Unreadable
    if math.prod(shape) >= PAST_THE_QUEUE:
        raise Unreadable
    try:
        return _elements(tensor, math.prod(shape)).reshape(shape)
    except ValueError:  # It is empty, but its other sizes overflow.
        raise Unreadable from None


def _expected(payload):
    """Return the outputs, or None for a request that must be refused."""
    try:
        request, inputs = pb.PredictRequest.FromString(payload), _inputs(payload)
    except DecodeError:
        return None
    for tensor in inputs.values():
        if MAX_ELEMENTS < math.prod(dim.size for dim in tensor.tensor_shape.dim) < PAST_THE_QUEUE:
            raise echo.Refused("it is not tried")
    spec, outputs = request.model_spec, request.output_filter or [*echo.INPUT_OF]
    is_served = spec.name in echo.DTYPES and spec.signature_name in ("", "serving_default")
    is_newest = not spec.WhichOneof("version_choice") or spec.version.value == 1
    are_known = set(inputs) == {"a", "b"} and sorted(outputs) in (["x"], ["y"], ["x", "y"])
    if is_served and is_newest and are_known:
        with contextlib.suppress(Unreadable):
            arrays = {name: _array(tensor, spec.name) for name, tensor in inputs.items()}
            return {name: arrays[echo.INPUT_OF[name]] for name in outputs}
    return None


def _assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if found.dtype in (np.float32, np.float64):  # Python's floats quieten a signalling NaN
        is_number = ~np.isnan(expected)
        assert np.isnan(found[~is_number]).all()
        found, expected = found[is_number], expected[is_number]
    assert echo.as_raw(found) == echo.as_raw(expected)


def predict(random, folder):
    payload = _payload(random)
    expected = _expected(payload)
    allowed = (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.RESOURCE_EXHAUSTED)
    with echo.server(random) as server, contextlib.ExitStack() as changes:
        for name, size in _SMALL_PIECES.items() if random.random() < 0.5 else ():
            changes.enter_context(mock.patch(f"graphferry.server.protocols.tf_serving.{name}", size))
        try:
            response = pb.PredictResponse.FromString(server.over_grpc(METHOD, payload, also_allowed=allowed))
        except echo.Refused as refusal:
            assert expected is None or _has_group(payload), f"a good request is refused: {refusal}"
            raise
    assert expected is not None, "a bad request is answered"
    assert set(response.outputs) == set(expected)
    for name, array in expected.items():
        _assert_same(tf_serving.to_array(response.outputs[name]), array)


TARGETS = {"tf-predict": predict}
