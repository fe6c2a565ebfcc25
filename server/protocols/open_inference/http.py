"""The protocol's HTTP routes."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web
from google.protobuf.message import Message

from graphferry.protos import inference as pb
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.open_inference import http_json, routing
from graphferry.server.protocols.open_inference.http_call import HttpCall
from graphferry.server.protocols.open_inference.http_inference import HttpRequest
from graphferry.server.protocols.open_inference.http_response import JSON_LENGTH, Outputs, Response
from graphferry.server.protocols.open_inference.http_upload import Upload, is_upload
from graphferry.server.protocols.open_inference.service import UNLOAD_DEPENDENTS, Service
from graphferry.server.transport.http_exchange import STEP_BYTES
from graphferry.server.transport.http_routes import Route, exchange_of, metadata_of
from graphferry.server.transport.http_threads import Converter, Lane, Report
from graphferry.server.transport.json_bodies import documents

_JSON_TYPE = "application/json; charset=utf-8"
_LOADS_AT_ONCE = 8
_MESSAGES_IN_A_TURN = 16
_SNIFFED_BYTES = 1024
_NAME_CHARACTERS = 1000  # more than a message quotes

T = TypeVar("T")


class HttpHandlers:
    def __init__(self, service: Service, dispatcher: Dispatcher) -> None:
        self._service = service
        self._dispatcher = dispatcher
        self._converter = Converter()
        self._loads = Lane("http-load", _LOADS_AT_ONCE)
        report = partial(Report, content_type=_JSON_TYPE, traffic=dispatcher.traffic)
        self._all_statistics = report(self._render_statistics)
        self._indexes = {ready: report(partial(self._render_index, ready)) for ready in (False, True)}

    def routes(self) -> list[Route]:
        routes = [
            Route("GET", "/v2/health/live", self._live, is_public=True),
            Route("GET", "/v2/health/ready", self._ready, is_public=True),
            Route("GET", "/v2", self._server_metadata),
            Route("GET", "/v2/models/stats", self._all_statistics.answer),  # before a model's name
            Route("POST", "/v2/repository/index", self._index),
            Route("POST", "/v2/repository/models/{name}/load", self._load),
            Route("POST", "/v2/repository/models/{name}/unload", self._unload),
        ]
        models = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
        # Routes are tried in order, so the busiest come first.
        routes += [Route("POST", f"{model}/infer", self._infer, is_inference=True) for model in models]
        for model in models:
            routes += [
                Route("GET", model, self._metadata),
                Route("GET", f"{model}/ready", self._model_ready, is_public=True),
                Route("GET", f"{model}/config", self._config),
                Route("GET", f"{model}/stats", self._statistics),
            ]
        return routes

    async def _live(self, request: web.Request) -> web.Response:
        is_live = self._dispatcher.repository.is_live
        return _verdict(is_live, live=is_live)

    async def _ready(self, request: web.Request) -> web.Response:
        is_ready = self._dispatcher.repository.is_ready
        return _verdict(is_ready, ready=is_ready)

    async def _model_ready(self, request: web.Request) -> web.Response:
        model = _model(request)
        is_ready = routing.is_ready(self._dispatcher.repository, **model)
        return _verdict(is_ready, name=model["name"], ready=is_ready)

    async def _server_metadata(self, request: web.Request) -> web.Response:
        return web.json_response(http_json.as_json(self._service.ServerMetadata(pb.ServerMetadataRequest())))

    async def _metadata(self, request: web.Request) -> web.Response:
        answer = self._service.ModelMetadata(pb.ModelMetadataRequest(**_model(request)))
        return web.json_response(http_json.as_json(answer))

    async def _config(self, request: web.Request) -> web.Response:
        answer = self._service.ModelConfig(pb.ModelConfigRequest(**_model(request)))
        return web.json_response(http_json.as_json(answer.config))

    async def _statistics(self, request: web.Request) -> web.Response:
        answer = self._service.ModelStatistics(pb.ModelStatisticsRequest(**_model(request)))
        return web.json_response(http_json.as_json(answer))

    def _render_statistics(self) -> bytes:
        answer = self._service.ModelStatistics(pb.ModelStatisticsRequest())
        return b'{"model_stats": %b}' % _json_array(answer.model_stats)

    async def _index(self, request: web.Request) -> web.StreamResponse:
        ready = await self._read_document(request, lambda body: documents.field(body, "ready", bool, False))
        return await self._indexes[ready].answer(request)

    def _render_index(self, ready: bool) -> bytes:
        return _json_array(self._service.RepositoryIndex(pb.RepositoryIndexRequest(ready=ready)).models)

    async def _load(self, request: web.Request) -> web.Response:
        message = pb.RepositoryModelLoadRequest(**await self._control_fields(request))
        await self._loads.run(self._service.RepositoryModelLoad, message)
        return web.Response()

    async def _unload(self, request: web.Request) -> web.Response:
        message = pb.RepositoryModelUnloadRequest(**await self._control_fields(request))
        await self._loads.run(self._service.RepositoryModelUnload, message)
        return web.Response()

    async def _control_fields(self, request: web.Request) -> dict[str, Any]:
        """Return the fields of a request to load or unload."""
        parameters = await self._read_document(request, _control_parameters)
        return {"model_name": _model(request)["name"], "parameters": parameters}

    async def _read_document(self, request: web.Request, pick: Callable[[dict[str, Any]], T]) -> T:
        """Return the little that `pick` takes from a request's JSON, and let the rest go."""
        exchange = exchange_of(request)
        body = await exchange.read(lambda _, size: size + documents.parsing_cost(size))
        picked = await self._converter.run(len(body), lambda: pick(documents.read_json(body)))
        exchange.hold.release()
        return picked

    async def _infer(self, request: web.Request) -> web.StreamResponse:
        response, answer = await self._run(request)  # The request's bytes go with that frame.
        try:
            return await response.send(answer, exchange_of(request))
        except StatusError as error:  # There was no room for it.
            self._dispatcher.unrouted.count_failure(error.code)
            raise

    async def _run(self, request: web.Request) -> tuple[Response, Outputs]:
        exchange = exchange_of(request)
        content_type = request.headers.get("Content-Type", "")
        json_length = request.headers.get(JSON_LENGTH)
        try:
            body = await exchange.read(partial(_call_cost, content_type, json_length))
            parsed_bytes = _json_size(json_length, len(body)) or len(body)
            if parsed_bytes > STEP_BYTES:
                await exchange.give_way()
            call = await self._converter.run(parsed_bytes, _read_call, request, body)
        except StatusError as error:
            self._dispatcher.unrouted.count_failure(error.code)
            raise
        del body  # The call keeps what it needs.
        if call.unchecked_bytes:
            await self._converter.run(call.unchecked_bytes, self._check, call)
        exchange.hold.count(0, call.memory)
        return call.response, await self._dispatcher.answer(call, metadata_of(request))

    def _check(self, call: HttpCall) -> None:
        with contextlib.suppress(StatusError):  # The dispatcher will find the same, and count it.
            call.check(call.route(self._dispatcher.repository).signature)


def _read_call(request: web.Request, body: bytes) -> HttpCall:
    name, version = _model(request).values()
    content_type = request.headers.get("Content-Type", "")
    json_length = request.headers.get(JSON_LENGTH)
    if is_upload(body, content_type, json_length):
        return Upload(name, version, body, content_type, request.query)
    return HttpRequest(name, version, body, json_length)


def _call_cost(content_type: str, json_length: str | None, start: bytes, size: int) -> int:
    """Binary tensors stay in the body, and a file is copied once. What is blank so far may yet be JSON."""
    if is_upload(start[:_SNIFFED_BYTES] + b"{", content_type, json_length):
        return 2 * size
    return size + documents.parsing_cost(_json_size(json_length, size))


def _json_size(json_length: str | None, size: int) -> int:
    try:
        return size if json_length is None else min(abs(int(json_length)), size)
    except ValueError:  # It is refused later, when the body is parsed.
        return size


def _json_array(messages: Iterable[Message]) -> bytes:
    texts = []
    for message in messages:
        texts.append(json.dumps(http_json.as_json(message)))
        if len(texts) % _MESSAGES_IN_A_TURN == 0:
            time.sleep(0)  # lets other threads run
    return f"[{', '.join(texts)}]".encode()


def _control_parameters(document: dict[str, Any]) -> dict[str, pb.ModelRepositoryParameter]:
    """Of those that are not supported, keep enough for the error that names the first."""
    given = documents.field(document, "parameters", dict, {})
    kept = {name[:_NAME_CHARACTERS]: pb.ModelRepositoryParameter() for name in sorted(map(_text, given))[:2]}
    if UNLOAD_DEPENDENTS in given:
        kept[UNLOAD_DEPENDENTS] = pb.ModelRepositoryParameter(
            bool_param=documents.field(given, UNLOAD_DEPENDENTS, bool, False)
        )
    return kept


def _model(request: web.Request) -> dict[str, str]:
    return {part: _text(request.match_info.get(part, "")) for part in ("name", "version")}


def _text(text: str) -> str:
    """A URL or JSON can spell what UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _verdict(answer: bool, **body: object) -> web.Response:
    """The protocol spells "no" as a 4xx status. Probes read that, and KServe's client reads the body."""
    return web.json_response(body, status=HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST)
