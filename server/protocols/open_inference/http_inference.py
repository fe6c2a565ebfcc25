"""Inference over HTTP: from a request's body to a job, and from its arrays to a response's body.

A body is JSON. With the binary-tensor extension, raw contents follow it, in the order of their tensors.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from graphferry.server.core.batcher import Batcher
from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import BY_NAME, Array
from graphferry.server.core.job import Job, Reply
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.servable import DEFAULT_SIGNATURE
from graphferry.server.core.signature import MAX_RANK, TensorSpec
from graphferry.server.core.status import invalid, quote
from graphferry.server.protocols.open_inference import limits
from graphferry.server.protocols.open_inference.http_json import (
    expect,
    field,
    read_data,
    read_json,
    write_data,
)

_HEADER_BYTES = 64  # what the queue counts for a call's names and shapes, which is about their size in gRPC

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Outputs:
    """A call's answer, before it is written as JSON. That is slow, so the model's thread does not do it."""

    model_version: str
    specs: list[TensorSpec]
    shapes: list[tuple[int, ...]]
    contents: list[bytes]

    @property
    def size(self) -> int:
        return sum(map(len, self.contents))


class HttpRequest:
    """A `dispatch.Request` from an HTTP body. `json_length` is the header that says where its JSON ends."""

    signature_name = DEFAULT_SIGNATURE

    def __init__(self, model_name: str, model_version: str, body: bytes, json_length: str | None) -> None:
        self.model_name = model_name
        self.model_version = model_version
        self._inputs: list[GivenInput] = []
        self._contents: list[Raw] = []
        self._input_parameters: list[tuple[str, Parameters]] = []
        self._output_parameters: list[tuple[str, Parameters]] = []
        self._is_binary: dict[str, bool] = {}  # by output

        json_end = _json_end(body, json_length)
        document = read_json(body[:json_end])
        self._unread = memoryview(body)[json_end:]  # the binary data that no input has taken yet
        try:
            self._parameters = _parameters(document)
            self._is_binary_by_default = field(self._parameters, "binary_data_output", bool, False)
            self._id = field(document, "id", str, "")
            _check_fits(self._id)
            for entry in field(document, "inputs", list):
                self._add_input(expect(entry, dict, "an input"))
            for entry in field(document, "outputs", list, []):
                self._add_output(expect(entry, dict, "an output"))
        except ValueError as error:
            raise invalid(f"the request holds a value that the protocol cannot carry: {error}") from None
        if self._unread:
            raise invalid(f"the body has {len(self._unread)} bytes after the last input's binary data")

    def make_job(self, batcher: Batcher, reply: Reply[Outputs]) -> Job[Outputs]:
        limits.check_request_parameters(self._parameters)
        plan = Plan(batcher.signature, self._inputs, [name for name, _ in self._output_parameters])
        limits.check_tensor_parameters("input", self._input_parameters)
        limits.check_tensor_parameters("output", self._output_parameters)
        plan.check_contents(self._contents)

        def encode(arrays: list[Array]) -> Outputs:
            shapes = [array.shape for array in arrays]
            return Outputs(batcher.version, plan.outputs, shapes, limits.raw_outputs(plan, arrays))

        size = _HEADER_BYTES + len(self._id) + sum(map(len, self._contents))
        return Job(plan, self._contents, size, encode, reply)

    def write_response(self, answer: Outputs) -> tuple[bytes, list[bytes]]:
        """Return the response's JSON, and the binary data that follows it."""
        outputs = []
        binaries = []
        for spec, shape, raw in zip(answer.specs, answer.shapes, answer.contents, strict=True):
            output: dict[str, Any] = {"name": spec.name, "datatype": spec.datatype.name, "shape": shape}
            if self._is_binary.get(spec.name, self._is_binary_by_default):
                output["parameters"] = {"binary_data_size": len(raw)}
                binaries.append(raw)
            else:
                output["data"] = write_data(spec.name, raw, spec.datatype, shape)
            outputs.append(output)
        document = {"model_name": self.model_name, "model_version": answer.model_version, "outputs": outputs}
        if self._id:
            document["id"] = self._id
        return json.dumps(document).encode(), binaries

    def _add_input(self, entry: dict[str, Any]) -> None:
        name = field(entry, "name", str)
        datatype = field(entry, "datatype", str)
        shape = [expect(size, int, "a size in `shape`") for size in field(entry, "shape", list)]
        _check_fits(name, datatype, *shape)
        parameters = _parameters(entry)
        self._inputs.append(GivenInput(name, datatype, shape))
        self._input_parameters.append((name, parameters))

        what = f"input {quote(name)}"
        is_well_described = datatype in BY_NAME and len(shape) <= MAX_RANK and min(shape, default=0) >= 0
        if "binary_data_size" in parameters:
            size = field(parameters, "binary_data_size", int)
            if "data" in entry or not 0 <= size <= len(self._unread):
                expected = f"at most {len(self._unread)}, and no `data`"
                raise invalid(f"{what} has a binary_data_size of {size}; expected {expected}")
            self._contents.append(self._unread[:size])
            self._unread = self._unread[size:]
        elif "data" in entry and is_well_described:
            self._contents.append(read_data(what, entry["data"], BY_NAME[datatype], shape))
        else:  # `make_job` says what is wrong with it, and what the model expects
            self._contents.append(b"")

    def _add_output(self, entry: dict[str, Any]) -> None:
        name = field(entry, "name", str)
        _check_fits(name)
        parameters = _parameters(entry)
        self._output_parameters.append((name, parameters))
        self._is_binary[name] = field(parameters, "binary_data", bool, self._is_binary_by_default)


def _json_end(body: bytes, json_length: str | None) -> int:
    if json_length is None:
        return len(body)
    if not re.fullmatch("[0-9]{1,10}", json_length) or not 0 < int(json_length) <= len(body):
        raise invalid(f"Inference-Header-Content-Length is {quote(json_length)}; expected 1 to {len(body)}")
    return int(json_length)


def _parameters(owner: dict[str, Any]) -> Parameters:
    parameters = field(owner, "parameters", dict, {})
    for name, value in parameters.items():
        if type(value) not in (bool, int, float, str):
            raise invalid(f"the parameter {quote(name)} must be a string, a number, true or false")
        _check_fits(name, value)
    return parameters


def _check_fits(*values: object) -> None:
    """Raise `ValueError` for what JSON can spell but gRPC cannot, so that both take the same requests."""
    for value in values:
        if isinstance(value, str):
            value.encode()  # fails on half of a surrogate pair
        elif isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError(f"Value out of range: {value}")
