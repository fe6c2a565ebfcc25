"""The protocol's HTTP bodies, to and from its protobuf messages.

A body is JSON. With the binary-tensor extension, raw contents follow it, in the order of their tensors.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from graphferry.protos import inference as pb
from graphferry.server.core.contents import from_raw, to_raw
from graphferry.server.core.datatypes import BOOL, BY_NAME, BYTES, Datatype
from graphferry.server.core.signature import MAX_RANK
from graphferry.server.core.status import invalid, quote

MAX_JSON_BYTES = 16 << 20  # the parser lets no other thread run
MAX_JSON_DEPTH = 72  # a tensor of the highest rank, inside a request

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = np.zeros(256, np.int8)
_STEPS[[*b"[{"]], _STEPS[[*b"]}"]] = 1, -1
_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}

T = TypeVar("T")


@dataclass(frozen=True)
class Encoding:
    """Which outputs the caller wants as binary."""

    by_default: bool
    by_name: dict[str, bool]


def read_json(text: bytes) -> dict[str, Any]:
    if len(text) > MAX_JSON_BYTES:
        raise invalid(
            f"the JSON is over its limit of {MAX_JSON_BYTES} bytes; send large tensors as binary data"
        )
    steps = _STEPS[np.frombuffer(_STRING.sub(b"", text), np.uint8)]
    if steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH:
        raise invalid(f"the JSON is nested more than {MAX_JSON_DEPTH} deep")
    try:
        return _expect(json.loads(text.decode("utf-8-sig") or "{}"), dict, "the body")
    except ValueError as error:
        raise invalid(f"the body is not JSON: {error}") from None


def read_inference(name: str, version: str, body: bytes, json_length: str | None) -> tuple[bytes, Encoding]:
    """Return a serialized ModelInferRequest."""
    if json_length is not None and not (
        re.fullmatch("[0-9]{1,10}", json_length) and 0 < int(json_length) <= len(body)
    ):
        raise invalid(f"Inference-Header-Content-Length is {quote(json_length)}; expected 1 to {len(body)}")
    at = int(json_length or len(body))
    document = read_json(body[:at])
    parameters = field(document, "parameters", dict, {})
    encoding = Encoding(field(parameters, "binary_data_output", bool, False), {})
    try:
        request = pb.ModelInferRequest(
            model_name=name,
            model_version=version,
            id=field(document, "id", str, ""),
            parameters=_parameters(document),
        )
        for entry in field(document, "inputs", list):
            at = _add_input(request, _expect(entry, dict, "an input"), body, at)
        for entry in field(document, "outputs", list, []):
            output = request.outputs.add(
                name=field(_expect(entry, dict, "an output"), "name", str), parameters=_parameters(entry)
            )
            encoding.by_name[output.name] = field(
                entry.get("parameters") or {}, "binary_data", bool, encoding.by_default
            )
    except ValueError as error:  # a number too large for its field, or half of a surrogate pair
        raise invalid(f"the request holds a value that the protocol cannot carry: {error}") from None
    if at != len(body):
        raise invalid(f"the body has {len(body) - at} bytes after the last input's binary data")
    return request.SerializeToString(), encoding


def write_inference(serialized: bytes, encoding: Encoding) -> tuple[bytes, list[bytes]]:
    """Return a ModelInferResponse as JSON, and the binary data that follows it."""
    response = pb.ModelInferResponse.FromString(serialized)
    outputs, binaries = [], []
    for tensor, raw in zip(response.outputs, response.raw_output_contents, strict=True):
        output: dict[str, Any] = {"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape[:]}
        if encoding.by_name.get(tensor.name, encoding.by_default):
            output["parameters"] = {"binary_data_size": len(raw)}
            binaries.append(raw)
        else:
            datatype = BY_NAME[tensor.datatype]
            values = from_raw(raw, datatype, [math.prod(tensor.shape)]).tolist()
            output["data"] = _as_text(tensor.name, values) if datatype is BYTES else values
        outputs.append(output)
    document = {
        "model_name": response.model_name,
        "model_version": response.model_version,
        "outputs": outputs,
    }
    return json.dumps(document | ({"id": response.id} if response.id else {})).encode(), binaries


def as_json(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own mapping, the protocol's writes 64-bit integers as numbers."""

    def convert(descriptor: Any, value: Any) -> Any:
        if descriptor.enum_type:
            return descriptor.enum_type.values_by_number[value].name
        return as_json(value) if descriptor.message_type else value

    document: dict[str, Any] = {}
    for descriptor in message.DESCRIPTOR.fields:
        value = getattr(message, descriptor.name)
        if descriptor.message_type and descriptor.message_type.GetOptions().map_entry:
            continue  # no description fills one
        if descriptor.is_repeated:
            document[descriptor.name] = [convert(descriptor, element) for element in value]
        elif not descriptor.message_type or message.HasField(descriptor.name):
            document[descriptor.name] = convert(descriptor, value)
    return document


def field(owner: dict[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    return _expect(default if owner.get(key) is None else owner[key], kind, f"`{key}`")


def _expect(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise invalid(f"{what} must be {_JSON_NAMES[kind]}")
    return value


def _parameters(owner: dict[str, Any]) -> dict[str, pb.InferParameter]:
    kinds = {bool: "bool_param", int: "int64_param", float: "double_param", str: "string_param"}
    parameters = {}
    for name, value in field(owner, "parameters", dict, {}).items():
        if type(value) not in kinds:
            raise invalid(f"the parameter {quote(name)} must be a string, a number, true or false")
        parameters[name] = pb.InferParameter(**{kinds[type(value)]: value})
    return parameters


def _as_text(name: str, values: list[bytes]) -> list[str]:
    try:
        return [value.decode() for value in values]
    except UnicodeDecodeError:
        raise invalid(
            f"output {name!r} is not UTF-8 text, so JSON cannot hold it; ask for binary data"
        ) from None


def _add_input(request: pb.ModelInferRequest, entry: dict[str, Any], body: bytes, at: int) -> int:
    """Return where the next input's binary data starts."""
    name, datatype = field(entry, "name", str), field(entry, "datatype", str)
    shape = [_expect(size, int, "a size in `shape`") for size in field(entry, "shape", list)]
    tensor = request.inputs.add(name=name, datatype=datatype, shape=shape, parameters=_parameters(entry))
    what = f"input {quote(name)}"
    if "binary_data_size" in tensor.parameters:
        size = field(entry["parameters"], "binary_data_size", int)
        if "data" in entry or not 0 <= size <= len(body) - at:
            raise invalid(
                f"{what} has a binary_data_size of {size}; expected at most {len(body) - at}, and no `data`"
            )
        request.raw_input_contents.append(body[at : at + size])
        return at + size
    if "data" in entry and datatype in BY_NAME and len(shape) <= MAX_RANK and min(shape, default=0) >= 0:
        request.raw_input_contents.append(_encode(what, entry["data"], BY_NAME[datatype], shape))
    else:  # the service says what is wrong with it
        request.raw_input_contents.append(b"")
    return at


def _encode(what: str, data: Any, datatype: Datatype, shape: Sequence[int]) -> bytes:
    values, nesting, count = [data], [], math.prod(shape)
    while values and set(map(type, values)) == {list} and len(set(map(len, values))) == 1:
        nesting.append(len(values[0]))
        values = [value for row in values for value in row]
    if nesting not in ([count], list(shape)) and (values or count):
        raise invalid(f"{what} has data of shape {nesting}; expected {list(shape)} or [{count}]")

    is_integer = datatype.dtype.kind in "iu"
    allowed = (
        {str} if datatype is BYTES else {bool} if datatype is BOOL else {int} if is_integer else {int, float}
    )
    if not set(map(type, values)) <= allowed:
        stray = next(value for value in values if type(value) not in allowed)
        raise invalid(f"{what} has the element {quote(json.dumps(stray))}, which is not {datatype.name}")
    if datatype is BYTES:
        return to_raw(np.array([value.encode() for value in values], object), BYTES)
    try:
        exact = np.array(values, datatype.dtype if is_integer else np.float64)
        with np.errstate(over="ignore"):
            rounded = exact.astype(datatype.dtype)
        if (np.isinf(rounded) != np.isinf(exact)).any():
            raise OverflowError
    except OverflowError:
        raise invalid(f"{what} has a value out of range for {datatype.name}") from None
    return rounded.tobytes()
