"""An inference call's response, written a piece at a time.

It is JSON. With the binary-tensor extension, raw contents follow it, in the order of their tensors.
"""

import base64
import enum
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import orjson
from aiohttp import web

from graphferry.server.core.contents import Raw, elements_in_pieces
from graphferry.server.core.datatypes import BYTES, Array, Datatype
from graphferry.server.core.signature import TensorSpec
from graphferry.server.transport.http_exchange import STEP_BYTES, WRITE_BYTES, Exchange
from graphferry.server.transport.json_bodies import writer

JSON_LENGTH = "Inference-Header-Content-Length"


class Form(enum.Enum):
    """How an output's elements are sent."""

    JSON = enum.auto()
    BASE64 = enum.auto()
    BINARY = enum.auto()


@dataclass(frozen=True)
class Outputs:
    """A call's answer, before it is written as JSON. That is slow, so the model's thread does not do it."""

    model_version: str
    specs: list[TensorSpec]
    shapes: list[tuple[int, ...]]
    contents: list[Raw]


@dataclass
class Response:
    """What a request says of its response. This outlasts the request, and so holds none of its tensors."""

    model_name: str
    id: bytes = b""  # in UTF-8
    # Whoever sends a file gets text that they can read. The protocol's own clients get ASCII escapes.
    is_readable: bool = False
    usual_form: Form = Form.JSON
    forms: dict[str, Form] = field(default_factory=dict)  # by output

    async def send(self, answer: Outputs, exchange: Exchange) -> web.StreamResponse:
        size = len(self.id) + sum(map(len, answer.contents))
        exchange.hold_answer(size, writer.writing_cost(size))
        binaries = self.binaries(answer)
        if size - sum(map(len, binaries)) > STEP_BYTES:
            await exchange.give_way()
        pieces = self.json_pieces(answer)
        first, second = next(pieces), next(pieces, None)
        if not binaries:
            headers = {"Content-Type": "application/json" + ("; charset=utf-8" if self.is_readable else "")}
            if second is None:
                return web.Response(body=first, headers=headers)
            return await exchange.send(chain([first, second], pieces), headers, size)

        length = len(first) + len(second or b"")
        for piece in pieces:  # The header needs the length, so long JSON is made twice rather than kept.
            length += len(piece)
            await exchange.give_way()
        total = length + sum(map(len, binaries))
        headers = {
            "Content-Type": "application/octet-stream",
            "Content-Length": str(total),
            JSON_LENGTH: str(length),
        }
        body = chain([first] if second is None else self.json_pieces(answer), binaries)
        if total <= WRITE_BYTES:
            return web.Response(body=b"".join(body), headers=headers)
        return await exchange.send(body, headers, size)

    def binaries(self, answer: Outputs) -> list[Raw]:
        outputs = zip(answer.specs, answer.contents, strict=True)
        return [raw for spec, raw in outputs if self._form(spec) is Form.BINARY]

    def json_pieces(self, answer: Outputs) -> Iterator[bytes]:
        """Yield the JSON. Each piece takes little time to make, and may be empty."""
        return writer.in_pieces(self._document(answer))

    def _form(self, spec: TensorSpec) -> Form:
        return self.forms.get(spec.name, self.usual_form)

    @property
    def _encoder(self) -> json.JSONEncoder:
        return writer.IN_UTF_8 if self.is_readable else writer.IN_ASCII

    def _dumps(self, value: Any) -> bytes:
        return self._encoder.encode(value).encode()

    def _document(self, answer: Outputs) -> writer.Parts:
        names = self._dumps(self.model_name), self._dumps(answer.model_version)
        yield b'{"model_name": %b, "model_version": %b, "outputs": [' % names
        outputs = zip(answer.specs, answer.shapes, answer.contents, strict=True)
        for position, (spec, shape, raw) in enumerate(outputs):
            description = self._dumps(spec.name), spec.datatype.name.encode(), _listed(shape)
            yield b", " if position else b""
            yield b'{"name": %b, "datatype": "%b", "shape": [%b], ' % description
            form = self._form(spec)
            if form is Form.BINARY:
                yield b'"parameters": {"binary_data_size": %d}}' % len(raw)
                continue
            if form is Form.BASE64:
                yield b'"parameters": {"content_type": "base64"}, '
            yield b'"data": ['
            yield from self._strings(raw, form) if spec.datatype is BYTES else _numbers(raw, spec.datatype)
            yield b"]}"
        yield b"]"
        if self.id:
            yield b', "id": '
            yield from writer.long_text(self.id, self._encoder)
        yield b"}"

    def _strings(self, raw: Raw, form: Form) -> writer.Parts:
        for position, elements in enumerate(elements_in_pieces(raw, writer.STRING_BYTES_IN_A_PIECE)):
            yield b", " if position else b""
            if len(elements[0]) <= writer.STRING_BYTES_IN_A_PIECE:
                yield self._dumps([_short_string(element, form) for element in elements])[1:-1]
            elif form is Form.BASE64:
                yield from writer.long_base64(elements[0])
            else:
                yield from writer.long_string(elements[0], self._encoder)


def _numbers(raw: Raw, datatype: Datatype) -> Iterator[bytes]:
    numbers = np.frombuffer(raw, datatype.dtype)
    for start in range(0, len(numbers), writer.NUMBERS_IN_A_PIECE):
        piece = numbers[start : start + writer.NUMBERS_IN_A_PIECE]
        yield b", " if start else b""
        if piece.dtype.kind in "biu":
            yield _listed(piece.copy())  # a copy is aligned
        else:
            yield _floats(piece)


def _floats(piece: Array) -> bytes:
    """Write each as the double that it equals, so that it reads back exactly at any precision."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        doubles = piece.astype(np.float64)
    return writer.with_names(_listed(doubles), doubles)


def _listed(numbers: Array | tuple[int, ...]) -> bytes:
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b", ")


def _short_string(element: Raw, form: Form) -> str | dict[str, str]:
    if form is Form.BASE64:
        return base64.b64encode(element).decode()
    return writer.short_string(element)
