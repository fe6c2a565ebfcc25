"""Inference over HTTP, from a body in the protocol's JSON.

With the binary-tensor extension, raw contents follow the JSON, in the order of their tensors.
"""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import BY_NAME, BYTES
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import MAX_RANK, Signature
from graphferry.server.core.status import invalid, quote
from graphferry.server.protocols.open_inference.http_call import HttpCall
from graphferry.server.protocols.open_inference.http_response import Form
from graphferry.server.protocols.open_inference.parameters import check_tensors, class_counts
from graphferry.server.transport.json_bodies.documents import expect, field, read_json
from graphferry.server.transport.json_bodies.elements import decode_strings, read_numbers, read_strings

MAX_ITEMS = 1 << 16  # a request's tensors, their sizes and their parameters, each of which is kept as objects
_ITEM_MEMORY = 256

_OTHER_BODIES = ". Send a file as `curl --data-binary @FILE` does, and text with `Content-Type: text/plain`"

Parameters = dict[str, Any]

_MOST_PLANS = 1024
_plans: dict[object, Plan] = {}  # Callers repeat their names and shapes, so each set is checked only once.


class HttpRequest(HttpCall):
    """`json_length` is the header that says where the body's JSON ends."""

    def __init__(self, model_name: str, model_version: str, body: bytes, json_length: str | None) -> None:
        super().__init__(model_name, model_version)
        self._inputs: list[GivenInput] = []
        self._contents: list[Raw] = []
        self._texts: dict[str, bytes] = {}  # the contents of each input that is given as plain strings
        self._items = 0
        self._input_parameters: list[tuple[str, Parameters]] = []
        self._output_parameters: list[tuple[str, Parameters]] = []

        json_end = _json_end(body, json_length)
        document = read_json(body, "" if b"{" in body[:8] else _OTHER_BODIES, json_end)
        # The binary data that no input has taken yet. A view of it keeps the whole body.
        self._unread = memoryview(body)[json_end:] if json_end < len(body) else memoryview(b"")
        self.memory += len(body) if self._unread else 0
        try:
            self.parameters = parameters = self._read_parameters(document)
            if field(parameters, "binary_data_output", bool, False):
                self.response.usual_form = Form.BINARY
            self.response.id = field(document, "id", str, "").encode()
            for entry in field(document, "inputs", list):
                self._add_input(expect(entry, dict, "an input"))
            for entry in field(document, "outputs", list, []):
                self._add_output(expect(entry, dict, "an output"))
        except ValueError as error:
            raise invalid(f"the request holds a value that the protocol cannot carry: {error}") from None
        if self._unread:
            raise invalid(f"the body has {len(self._unread)} bytes after the last input's binary data")
        self.memory += len(self.response.id)

    def _checked(self, signature: Signature) -> tuple[Plan, Sequence[Raw]]:
        plan = self._plan(signature)
        check_tensors("input", self._input_parameters)
        check_tensors("output", self._output_parameters)
        self.class_counts = class_counts(self._output_parameters)
        for spec in plan.outputs:
            has_strings = spec.datatype is BYTES or spec.name in self.class_counts
            if self.response.forms.get(spec.name) is Form.BASE64 and not has_strings:
                raise invalid(f"output {spec.name!r} is {spec.datatype.name}, and only BYTES can be base64")
        contents = list(self._contents)
        for position, (spec, _) in enumerate(plan.inputs):
            if spec.is_picture and spec.name in self._texts:  # No picture is text, so this must be base64.
                self.response.is_readable = True
                what = f"input {spec.name!r}, a picture,"
                contents[position] = decode_strings(what, self._texts[spec.name])
        plan.check_contents(contents)
        return plan, contents

    def _plan(self, signature: Signature) -> Plan:
        outputs = tuple(name for name, _ in self._output_parameters)
        key = (id(signature), tuple(self._inputs), outputs)  # The plan keeps its signature, and so that id.
        plan = _plans.get(key)
        if plan is None:
            if len(_plans) >= _MOST_PLANS:
                _plans.clear()
            plan = _plans[key] = Plan(signature, self._inputs, outputs)
        return plan

    def _add_input(self, entry: dict[str, Any]) -> None:
        name = field(entry, "name", str)
        datatype = field(entry, "datatype", str)
        sizes = islice(field(entry, "shape", list), MAX_ITEMS)
        shape = [expect(size, int, "a size in `shape`") for size in sizes]
        self._count(1 + len(shape), len(name) + len(datatype))
        _check_fits(name, datatype, *shape)
        parameters = self._read_parameters(entry)
        self._inputs.append(GivenInput(name, datatype, tuple(shape)))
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
            if datatype == BYTES.name:
                self.unchecked_bytes += size
        elif "data" in entry and is_well_described:
            self._contents.append(self._read_data(what, entry["data"], self._inputs[-1], parameters))
        else:  # `make_job` says what is wrong with it, and what the model expects
            self._contents.append(b"")

    def _read_data(self, what: str, data: Any, given: GivenInput, parameters: Parameters) -> bytes:
        if given.datatype == BYTES.name:
            raw, has_base64 = read_strings(what, data, given.shape, is_base64=_take_base64_mark(parameters))
            self.unchecked_bytes += len(raw)
            if has_base64:
                self.response.is_readable = True
            else:
                self._texts[given.name] = raw
                self.memory += len(raw)  # for the pictures that they may spell
        else:
            raw = read_numbers(what, data, BY_NAME[given.datatype], given.shape)
        self.memory += len(raw)
        return raw

    def _add_output(self, entry: dict[str, Any]) -> None:
        name = field(entry, "name", str)
        self._count(1, len(name))
        _check_fits(name)
        parameters = self._read_parameters(entry)
        self._output_parameters.append((name, parameters))
        if _take_base64_mark(parameters):
            self.response.forms[name] = Form.BASE64
        elif field(parameters, "binary_data", bool, self.response.usual_form is Form.BINARY):
            self.response.forms[name] = Form.BINARY
        else:
            self.response.forms[name] = Form.JSON

    def _read_parameters(self, owner: dict[str, Any]) -> Parameters:
        parameters = field(owner, "parameters", dict, {})
        for name, value in parameters.items():
            if type(value) not in (bool, int, float, str):
                raise invalid(f"the parameter {quote(name)} must be a string, a number, true or false")
            _check_fits(name, value, above=2**64)  # a sequence's id may be that large
            self._count(1, len(name) + len(str(value)))
        return parameters

    def _count(self, items: int, characters: int) -> None:
        self._items += items
        self.memory += items * _ITEM_MEMORY + 4 * characters
        if self._items > MAX_ITEMS:
            raise invalid(f"the request has over {MAX_ITEMS} tensors, sizes and parameters")


def _take_base64_mark(parameters: Parameters) -> bool:
    """Remove the parameter if it is there. What is left must be harmless."""
    return parameters.get("content_type") == "base64" and bool(parameters.pop("content_type"))


def _json_end(body: bytes, json_length: str | None) -> int:
    if json_length is None:
        return len(body)
    if not re.fullmatch("[0-9]{1,10}", json_length) or not 0 < int(json_length) <= len(body):
        raise invalid(f"Inference-Header-Content-Length is {quote(json_length)}; expected 1 to {len(body)}")
    return int(json_length)


def _check_fits(*values: object, above: int = 2**63) -> None:
    """Raise `ValueError` for what JSON can spell but gRPC cannot, so that both take the same requests."""
    for value in values:
        if isinstance(value, str):
            value.encode()  # fails on half of a surrogate pair
        elif isinstance(value, int) and not -(2**63) <= value < above:
            raise ValueError(f"Value out of range: {value}")
