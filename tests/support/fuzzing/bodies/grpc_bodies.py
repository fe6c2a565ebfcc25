"""ModelInfer and ModelStreamInfer, against protobuf with Triton's own schema."""

import contextlib
import copy
import functools

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from tritonclient.grpc import service_pb2 as triton

from support import mutation
from support.fuzzing.bodies import echo

SERVICE = "/inference.GRPCInferenceService/"
TYPED_FIELDS = {
    f"{kind}{bits}": f"{kind.lower()}_contents" for kind in ("INT", "UINT") for bits in (8, 16, 32)
}
TYPED_FIELDS |= {name: f"{name.lower()}_contents" for name in "INT64 UINT64 FP32 FP64 BOOL BYTES".split()}
VARINT, FIXED_64, DELIMITED, FIXED_32 = 0, 1, 2, 5


def _request(random, is_typed):
    datatype = random.choice([*(TYPED_FIELDS if is_typed else echo.DTYPES), "BYTES"])
    request = triton.ModelInferRequest(model_name=datatype, model_version=random.choice(["", "1"]))
    request.id = random.choice(["", "7", "é" * 70])
    if random.random() < 0.3:
        request.parameters["sequence_id"].int64_param = 0
    for name in random.sample("ab", 2):
        array = echo.any_tensor(random, datatype)
        tensor = request.inputs.add(name=name, datatype=datatype, shape=array.shape)
        if is_typed:
            getattr(tensor.contents, TYPED_FIELDS[datatype]).extend(array.ravel().tolist())
        else:
            request.raw_input_contents.append(echo.as_raw(array))
    for name in random.sample("xy", random.randrange(3)):
        request.outputs.add(name=name)
    return request


def _varint(number, padding=0):
    digits = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)] + [0] * padding
    return bytes([*(digit | 128 for digit in digits[:-1]), digits[-1]])


def _field(random, number, kind, value):
    """Spell a field, now and then with more bytes than its numbers need."""

    def varint(number):
        return _varint(number, random.choice((1, 1, 2, 4, 9)) if random.random() < 0.02 else 0)

    tag = varint(number << 3 | kind)
    if kind == DELIMITED:
        return tag + varint(len(value)) + value
    return tag + (varint(value) if kind == VARINT else value.to_bytes(4 if kind == FIXED_32 else 8, "little"))


def _unpacked(field, data):
    """Yield the kind and the value of each number in a packed field."""
    if width := {field.TYPE_FLOAT: 4, field.TYPE_DOUBLE: 8}.get(field.type):
        kind = FIXED_32 if width == 4 else FIXED_64
        yield from ((kind, int(number)) for number in np.frombuffer(data, f"<u{width}"))
        return
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield VARINT, number
            number = shift = 0


def _respelt(random, data, descriptor):
    """Return a message as no usual encoder writes it. Mostly, it means the same."""
    fields = []
    for given in UnknownFieldSet(Empty.FromString(data)):
        number, kind, value = given.field_number, given.wire_type, given.data
        field = descriptor.fields_by_number[number]
        if field.message_type:
            value = _respelt(random, value, field.message_type)
        if field.is_packed and random.random() < 0.3:
            fields += [(number, *each) for each in _unpacked(field, value)]
        else:
            fields.append((number, kind, value))
    if fields and random.random() < 0.3:
        number, kind, value = random.choice(fields)
        others = [
            (number, kind, value),
            (number, DELIMITED, b""),
            (number, random.choice((VARINT, FIXED_32, FIXED_64)), 1),
            (random.choice((0, 9, 15, 16, 135, 2**29 - 1, 2**29)), kind, value),
            (random.randrange(1, 9), DELIMITED, random.randbytes(random.choice((1, 40)))),
        ]
        fields.insert(random.randint(0, len(fields)), random.choice(others))
    if random.random() < 0.3:  # Fields of one number keep their order.
        ranks = {number: random.random() for number, _, _ in fields}
        fields.sort(key=lambda field: ranks[field[0]])
    return b"".join(_field(random, *field) for field in fields)


def damaged(random, request):
    if random.random() < 0.4:
        request = mutation.in_message(random, copy.deepcopy(request))
    data = request.SerializeToString(deterministic=True)
    if random.random() < 0.6:
        data = _respelt(random, data, request.DESCRIPTOR)
    return mutation.in_bytes(random, data) if random.random() < 0.25 else data


def _infer(server, payload, is_stream):
    if not is_stream:
        return triton.ModelInferResponse.FromString(server.over_grpc(SERVICE + "ModelInfer", payload))
    data = server.over_grpc(SERVICE + "ModelStreamInfer", payload, is_stream=True)
    answer = triton.ModelStreamInferResponse.FromString(data)
    if answer.error_message:
        assert answer.error_message.startswith(("INVALID_ARGUMENT", "NOT_FOUND")), answer.error_message
        raise echo.Refused(answer.error_message)
    return answer.infer_response


def _contents(request, position):
    tensor = request.inputs[position]
    filled = [field.name for field, _ in tensor.contents.ListFields()]
    if request.raw_input_contents:
        assert not filled and len(request.raw_input_contents) == len(request.inputs)
        return request.raw_input_contents[position]
    assert filled in ([], [TYPED_FIELDS.get(tensor.datatype)])
    values = list(getattr(tensor.contents, filled[0])) if filled else []
    return echo.as_raw(np.array(values, echo.DTYPES[tensor.datatype]))


def _check(request, response):
    assert (response.id, response.model_name) == (request.id, request.model_name)
    assert [x.name for x in response.outputs] == ([x.name for x in request.outputs] or [*echo.INPUT_OF])
    positions = {tensor.name: position for position, tensor in enumerate(request.inputs)}
    for output, raw in zip(response.outputs, response.raw_output_contents, strict=True):
        position = positions[echo.INPUT_OF[output.name]]
        given = request.inputs[position]
        assert (output.datatype, output.shape) == (given.datatype, given.shape)
        expected = _contents(request, position)
        if output.datatype in ("FP32", "FP64"):  # Python's floats quieten a signalling NaN
            dtype = echo.DTYPES[output.datatype]
            np.testing.assert_array_equal(np.frombuffer(raw, dtype), np.frombuffer(expected, dtype))
        else:
            assert raw == expected


def infer(is_typed, random, folder):
    original = _request(random, is_typed)
    payload = plain = damaged(random, original)
    if random.random() < 0.05:
        payload, plain = echo.compressed(random, plain)
    request = None
    with contextlib.suppress(DecodeError):
        request = None if plain is None else triton.ModelInferRequest.FromString(plain)
    try:
        with echo.server(random) as server:
            response = _infer(server, payload, is_stream=random.random() < 0.1)
    except echo.Refused as refusal:
        if request is not None and payload is plain:
            request.DiscardUnknownFields()
            assert request != original, f"a good request is refused: {refusal}"
        raise
    assert request is not None, "protobuf refuses this request"
    _check(request, response)


TARGETS = {"grpc-raw": functools.partial(infer, False), "grpc-typed": functools.partial(infer, True)}
