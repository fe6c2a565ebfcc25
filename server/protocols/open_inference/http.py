"""What each HTTP route does."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeVar

from aiohttp import web
from grpc import StatusCode

from graphferry.protos import inference as pb
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.protocols.open_inference import http_bodies as bodies
from graphferry.server.protocols.open_inference.service import Metadata, Service
from graphferry.server.telemetry import metrics
from graphferry.server.transport.security import Security

_JSON_LENGTH = "Inference-Header-Content-Length"
_SMALL_BYTES = 1 << 14  # converting more than this would hold up the health checks
_MODEL = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.CANCELLED: HTTPStatus.SERVICE_UNAVAILABLE,
}

T = TypeVar("T")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Routes:
    def __init__(self, service: Service, security: Security) -> None:
        self._service, self._security = service, security
        self._metrics = metrics.Metrics(service.repository, service.unrouted)
        self.open_calls = 0
        self.is_draining = False

    def application(self, max_request_bytes: int) -> web.Application:
        guarded = self._guarded
        application = web.Application(client_max_size=max_request_bytes, middlewares=[_errors_as_json])
        application.add_routes(
            [
                web.get("/v2/health/live", self._live),
                web.get("/v2/health/ready", self._ready),
                *(web.get(f"{model}/ready", self._model_ready) for model in _MODEL),
                web.get("/metrics", guarded(self._render_metrics)),
                web.get("/v2", guarded(self._server_metadata)),
                web.get("/v2/models/stats", guarded(self._statistics)),
                *(web.get(model, guarded(self._metadata)) for model in _MODEL),
                *(web.get(f"{model}/config", guarded(self._config)) for model in _MODEL),
                *(web.get(f"{model}/stats", guarded(self._statistics)) for model in _MODEL),
                *(web.post(f"{model}/infer", guarded(self._infer)) for model in _MODEL),
                web.post("/v2/repository/index", guarded(self._index)),
                web.post("/v2/repository/models/{name}/{action:load|unload}", guarded(self._control)),
            ]
        )
        return application

    def _guarded(self, handler: Handler) -> Handler:
        async def guard(request: web.Request) -> web.StreamResponse:
            refusal = self._security.refusal(_headers(request))
            if self._security.needs_certificate and not request.get_extra_info("peercert"):
                refusal = StatusError(StatusCode.UNAUTHENTICATED, "expected a client certificate")
            if refusal:
                if handler == self._infer:
                    self._service.unrouted.count_failure(refusal.code)
                raise refusal
            if self.is_draining and request.method == "POST":
                raise StatusError(StatusCode.UNAVAILABLE, "the server is stopping")
            self.open_calls += 1
            try:
                response = await handler(request)
                with contextlib.suppress(ConnectionError):  # a call is open until its answer has left
                    await response.prepare(request)
                    await response.write_eof()
                return response
            finally:
                self.open_calls -= 1

        return guard

    async def _live(self, request: web.Request) -> web.Response:
        return _verdict(True)

    async def _ready(self, request: web.Request) -> web.Response:
        return _verdict(self._service.repository.is_ready)

    async def _model_ready(self, request: web.Request) -> web.Response:
        return _verdict(self._service.repository.is_model_ready(**_model(request)))

    async def _render_metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=self._metrics.render(), headers={"Content-Type": metrics.CONTENT_TYPE})

    async def _server_metadata(self, request: web.Request) -> web.Response:
        return web.json_response(bodies.as_json(self._service.ServerMetadata(pb.ServerMetadataRequest())))

    async def _metadata(self, request: web.Request) -> web.Response:
        answer = self._service.ModelMetadata(pb.ModelMetadataRequest(**_model(request)))
        return web.json_response(bodies.as_json(answer))

    async def _config(self, request: web.Request) -> web.Response:
        answer = self._service.ModelConfig(pb.ModelConfigRequest(**_model(request)))
        return web.json_response(bodies.as_json(answer.config))

    async def _statistics(self, request: web.Request) -> web.Response:
        answer = self._service.ModelStatistics(pb.ModelStatisticsRequest(**_model(request)))
        return web.json_response(bodies.as_json(answer))

    async def _index(self, request: web.Request) -> web.Response:
        ready = bodies.field(bodies.read_json(await request.read()), "ready", bool, False)
        answer = self._service.RepositoryIndex(pb.RepositoryIndexRequest(ready=ready))
        return web.json_response(bodies.as_json(answer)["models"])

    async def _control(self, request: web.Request) -> web.Response:
        names = bodies.field(bodies.read_json(await request.read()), "parameters", dict, {})
        parameters = {_text(name): pb.ModelRepositoryParameter() for name in names}  # no value matters
        fields: dict[str, Any] = {"model_name": _model(request)["name"], "parameters": parameters}
        if request.match_info["action"] == "load":
            await asyncio.to_thread(
                self._service.RepositoryModelLoad, pb.RepositoryModelLoadRequest(**fields)
            )
        else:
            await asyncio.to_thread(
                self._service.RepositoryModelUnload, pb.RepositoryModelUnloadRequest(**fields)
            )
        return web.Response()

    async def _infer(self, request: web.Request) -> web.Response:
        body, json_length = await request.read(), request.headers.get(_JSON_LENGTH)
        try:
            payload, encoding = await _convert(
                len(body), bodies.read_inference, *_model(request).values(), body, json_length
            )
        except StatusError as refusal:
            self._service.unrouted.count_failure(refusal.code)
            raise
        answer = await self._answer(payload, _headers(request))
        document, binaries = await _convert(len(answer), bodies.write_inference, answer, encoding)
        if not binaries:
            return web.Response(body=document, content_type="application/json")
        return web.Response(body=b"".join([document, *binaries]), headers={_JSON_LENGTH: str(len(document))})

    async def _answer(self, payload: bytes, headers: Metadata) -> bytes:
        loop = asyncio.get_running_loop()
        answers: asyncio.Queue[bytes | StatusError] = asyncio.Queue()

        def reply(answer: bytes | StatusError) -> None:
            loop.call_soon_threadsafe(answers.put_nowait, answer)

        cancel = self._service.start_inference(payload, reply, headers)
        try:
            answer = await answers.get()
        except asyncio.CancelledError:  # the caller has hung up
            cancel()
            raise
        if isinstance(answer, StatusError):
            raise as_status(answer)
        return answer


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException as error:
        return web.json_response({"error": error.text}, status=error.status)
    except Exception as error:
        is_broken = isinstance(error, web.RequestPayloadError | ConnectionError)
        refusal = invalid("the body is cut short or wrongly encoded") if is_broken else as_status(error)
    status = _STATUSES.get(refusal.code, HTTPStatus.INTERNAL_SERVER_ERROR)
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    return web.json_response({"error": str(refusal)}, status=status, headers=headers)


async def _convert(size: int, function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments) if size <= _SMALL_BYTES else await asyncio.to_thread(function, *arguments)


def _model(request: web.Request) -> dict[str, str]:
    return {part: _text(request.match_info.get(part, "")) for part in ("name", "version")}


def _text(text: str) -> str:
    """A URL or JSON can spell what UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _headers(request: web.Request) -> Metadata:
    return ((name.lower(), value) for name, value in request.headers.items())


def _verdict(answer: bool) -> web.Response:
    """The protocol spells "no" as a 4xx status with no body."""
    return web.Response(status=HTTPStatus.OK if answer else HTTPStatus.BAD_REQUEST)
