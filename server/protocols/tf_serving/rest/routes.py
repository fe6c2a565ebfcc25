"""The routes under /v1/models."""

import json
from collections.abc import Callable
from itertools import chain
from typing import Any, TypeVar

from aiohttp import web

from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import no_room
from graphferry.server.protocols.dispatch import Dispatcher, Request, statistics_for
from graphferry.server.protocols.tf_serving.example_input import example_tensor, tensor_bytes
from graphferry.server.protocols.tf_serving.examples import ClassifyCall, RegressCall
from graphferry.server.protocols.tf_serving.rest import documents, results
from graphferry.server.protocols.tf_serving.rest.descriptions import metadata_document, status_document
from graphferry.server.protocols.tf_serving.rest.features import Examples, read_examples
from graphferry.server.protocols.tf_serving.rest.outputs import JsonAnswer
from graphferry.server.protocols.tf_serving.rest.paths import malformed, parse_path
from graphferry.server.protocols.tf_serving.rest.predict import JsonPredictCall
from graphferry.server.transport.http_exchange import STEP_BYTES, Exchange
from graphferry.server.transport.http_routes import Route, exchange_of, metadata_of
from graphferry.server.transport.http_threads import Converter, Lane
from graphferry.server.transport.json_bodies.writer import in_pieces, writing_cost

_ANY_PATH = r"/v1/{rest:[\s\S]*}"  # `paths` takes it apart, as it was before it was decoded

_HEADERS = {"Content-Type": "application/json"}
_EXAMPLE_MEMORY = 24  # times the size of the JSON: protobuf keeps each shorter array that it has outgrown

T = TypeVar("T")


def routes(dispatcher: Dispatcher) -> list[Route]:
    handlers = _Handlers(dispatcher)
    return [
        Route("POST", _ANY_PATH, handlers.infer, is_inference=True),
        Route("GET", _ANY_PATH, handlers.describe),
        Route("*", _ANY_PATH, _refuse_method),
    ]


def _response(document: dict[str, Any]) -> web.Response:
    return web.Response(body=json.dumps(document).encode(), headers=_HEADERS)


class _Handlers:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._converter = Converter()
        self._describing = Lane("http-describe")  # A model may have thousands of inputs.

    async def describe(self, request: web.Request) -> web.Response:
        spec, verb = parse_path("GET", request.rel_url.raw_path)
        repository = self._dispatcher.repository
        if verb == "metadata":
            return _response(await self._describing.run(metadata_document, repository, spec))
        return _response(status_document(repository, spec))

    async def infer(self, request: web.Request) -> web.StreamResponse:
        exchange = exchange_of(request)
        answer = await self._run(request)  # The request's bytes go with that frame.
        try:
            exchange.hold_answer(answer.size, writing_cost(answer.size))
        except StatusError as error:
            self._dispatcher.unrouted.count_failure(error.code)
            raise
        if answer.size > STEP_BYTES:
            await exchange.give_way()
        pieces = in_pieces(answer.parts)
        first, second = next(pieces), next(pieces, None)
        if second is None:
            return web.Response(body=first, headers=_HEADERS)
        return await exchange.send(chain([first, second], pieces), _HEADERS, answer.size)

    async def _run(self, request: web.Request) -> JsonAnswer:
        exchange = exchange_of(request)
        try:
            spec, verb = parse_path("POST", request.rel_url.raw_path)
            if verb == "predict":
                call = await self._predict_call(spec, exchange)
            else:
                call = await self._example_call(spec, verb, exchange)
        except StatusError as error:
            statistics_for(error, self._dispatcher.unrouted).count_failure(error.code)
            raise
        return await self._dispatcher.answer(call, metadata_of(request))

    async def _predict_call(self, spec: ModelSpec, exchange: Exchange) -> Request[JsonAnswer]:
        def read(body: bytes) -> JsonPredictCall:
            document = documents.read_document(body)
            spec.signature_name = documents.signature_name(document)
            return JsonPredictCall(spec, document, self._dispatcher.repository)

        call = await self._read(exchange, read, documents.reading_cost)
        exchange.hold.count(0, call.size)
        return call

    async def _example_call(self, spec: ModelSpec, verb: str, exchange: Exchange) -> Request[JsonAnswer]:
        def read(body: bytes) -> tuple[Examples, int]:
            document = documents.read_document(body)
            spec.signature_name = documents.signature_name(document)
            examples = read_examples(document)
            return examples, tensor_bytes(*examples)

        examples, size = await self._read(exchange, read, _examples_cost)
        if not exchange.hold.keep(size, exchange.hold.memory + size):  # Each example gets the whole context.
            raise no_room("request")
        tensor = await self._converter.run(size, example_tensor, *examples)
        exchange.hold.count(0, size)
        if verb == "classify":
            return ClassifyCall(spec, tensor, results.classifications)
        return RegressCall(spec, tensor, results.regressions)

    async def _read(self, exchange: Exchange, read: Callable[[bytes], T], cost: Callable[[int], int]) -> T:
        body = await exchange.read(lambda _, size: cost(size))
        if len(body) > STEP_BYTES:
            await exchange.give_way()
        return await self._converter.run(len(body), read, body)


def _examples_cost(size: int) -> int:
    return documents.reading_cost(size) + _EXAMPLE_MEMORY * min(size, documents.MAX_BODY_BYTES)


async def _refuse_method(request: web.Request) -> web.Response:
    raise malformed(request.method, request.rel_url.raw_path)
