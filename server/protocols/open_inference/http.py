"""The protocol's HTTP routes."""

import asyncio
from http import HTTPStatus
from typing import Any

from aiohttp import web

from graphferry.protos import inference as pb
from graphferry.server.core.status import StatusError
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.open_inference import http_json
from graphferry.server.protocols.open_inference.http_call import HttpCall
from graphferry.server.protocols.open_inference.http_inference import HttpRequest
from graphferry.server.protocols.open_inference.http_upload import Upload, is_upload
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.transport.http_routes import Route, convert, metadata_of

_JSON_LENGTH = "Inference-Header-Content-Length"


class HttpHandlers:
    def __init__(self, service: Service, dispatcher: Dispatcher) -> None:
        self._service = service
        self._dispatcher = dispatcher

    def routes(self) -> list[Route]:
        routes = [
            Route("GET", "/v2/health/live", self._live, is_public=True),
            Route("GET", "/v2/health/ready", self._ready, is_public=True),
            Route("GET", "/v2", self._server_metadata),
            Route("GET", "/v2/models/stats", self._statistics),  # first, or it would be a model's name
            Route("POST", "/v2/repository/index", self._index),
            Route("POST", "/v2/repository/models/{name}/load", self._load),
            Route("POST", "/v2/repository/models/{name}/unload", self._unload),
        ]
        for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
            routes += [
                Route("GET", model, self._metadata),
                Route("GET", f"{model}/ready", self._model_ready, is_public=True),
                Route("GET", f"{model}/config", self._config),
                Route("GET", f"{model}/stats", self._statistics),
                Route("POST", f"{model}/infer", self._infer, is_inference=True),
            ]
        return routes

    async def _live(self, request: web.Request) -> web.Response:
        return _verdict(True, live=True)

    async def _ready(self, request: web.Request) -> web.Response:
        is_ready = self._dispatcher.repository.is_ready
        return _verdict(is_ready, ready=is_ready)

    async def _model_ready(self, request: web.Request) -> web.Response:
        model = _model(request)
        is_ready = self._dispatcher.repository.is_model_ready(**model)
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

    async def _index(self, request: web.Request) -> web.Response:
        ready = http_json.field(http_json.read_json(await request.read()), "ready", bool, False)
        answer = self._service.RepositoryIndex(pb.RepositoryIndexRequest(ready=ready))
        return web.json_response(http_json.as_json(answer)["models"])

    async def _load(self, request: web.Request) -> web.Response:
        message = pb.RepositoryModelLoadRequest(**await _control_fields(request))
        await asyncio.to_thread(self._service.RepositoryModelLoad, message)
        return web.Response()

    async def _unload(self, request: web.Request) -> web.Response:
        message = pb.RepositoryModelUnloadRequest(**await _control_fields(request))
        await asyncio.to_thread(self._service.RepositoryModelUnload, message)
        return web.Response()

    async def _infer(self, request: web.Request) -> web.Response:
        body = await request.read()
        try:
            call = await convert(len(body), _read_call, request, body)
        except StatusError as error:
            self._dispatcher.unrouted.count_failure(error.code)
            raise
        answer = await self._dispatcher.answer(call, metadata_of(request))
        document, binaries = await convert(answer.size, call.write_response, answer)
        if not binaries:
            charset = "utf-8" if call.sends_files else None
            return web.Response(body=document, content_type="application/json", charset=charset)
        return web.Response(body=b"".join([document, *binaries]), headers={_JSON_LENGTH: str(len(document))})


def _read_call(request: web.Request, body: bytes) -> HttpCall:
    name, version = _model(request).values()
    content_type = request.headers.get("Content-Type", "")
    json_length = request.headers.get(_JSON_LENGTH)
    if is_upload(body, content_type, json_length):
        return Upload(name, version, body, content_type, request.query)
    return HttpRequest(name, version, body, json_length)


async def _control_fields(request: web.Request) -> dict[str, Any]:
    """Return the fields of a request to load or unload."""
    document = http_json.read_json(await request.read())
    names = http_json.field(document, "parameters", dict, {})
    parameters = {_text(name): pb.ModelRepositoryParameter() for name in names}  # no value matters
    return {"model_name": _model(request)["name"], "parameters": parameters}


def _model(request: web.Request) -> dict[str, str]:
    return {part: _text(request.match_info.get(part, "")) for part in ("name", "version")}


def _text(text: str) -> str:
    """A URL or JSON can spell what UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _verdict(answer: bool, **body: object) -> web.Response:
    """The protocol spells "no" as a 4xx status. Probes read that, and KServe's client reads the body."""
    return web.json_response(body, status=HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST)
