"""The HTTP port."""

import asyncio
import contextlib
import logging
import socket
import threading
import time
import traceback
from collections.abc import Coroutine, Sequence
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from grpc import StatusCode

from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid, stopping
from graphferry.server.core.traffic import Traffic
from graphferry.server.settings import Settings
from graphferry.server.transport import address, cors
from graphferry.server.transport.http_connections import Connection, Connections
from graphferry.server.transport.http_exchange import Commons, Exchange
from graphferry.server.transport.http_routes import EXCHANGE, Handler, Route, metadata_of
from graphferry.server.transport.security import Security

_READ_BYTES = 128 << 10  # aiohttp reads ahead twice this

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.UNIMPLEMENTED: HTTPStatus.NOT_IMPLEMENTED,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.CANCELLED: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.DEADLINE_EXCEEDED: HTTPStatus.GATEWAY_TIMEOUT,
}


def _is_ours(record: logging.LogRecord) -> bool:
    """A caller's broken HTTP has had its answer, and is no event in the server's life."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )


log = logging.getLogger(__name__)
log.addFilter(_is_ours)


class HttpServer:
    """Listens from the moment that it is made, on an event loop with a thread of its own."""

    def __init__(
        self,
        routes: Sequence[Route],
        security: Security,
        unrouted: Statistics,
        traffic: Traffic,
        settings: Settings,
    ) -> None:
        """`unrouted` counts the inference calls that are turned away here."""
        listener = address.listen(settings.host, settings.http_port, "HTTP")
        self.address = address.join(*listener.getsockname()[:2])
        self._security = security
        self._unrouted = unrouted
        self._is_draining = False

        application = web.Application(client_max_size=settings.max_request_bytes, middlewares=[self._serve])
        if settings.tf_serving.allows_any_origin:
            cors.allow_any_origin(application, security.needs_token)
        for route in routes:
            handler = route.handler if route.is_public else self._guarded(route)
            application.add_routes([web.route(route.method, route.path, handler)])
        self._runner = web.AppRunner(
            application,
            access_log=None,
            logger=log,
            handler_cancellation=True,
            read_bufsize=_READ_BYTES,
            lingering_time=0,
            auto_decompress=False,  # see `http_encoding`
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()
        self._run(self._start(listener, traffic))

    def drain(self, deadline: float) -> None:
        """Take only health checks from now on, and wait for the accepted calls until `deadline`."""
        self._run(self._drain(deadline))

    def close(self) -> None:
        """Drop the calls that are left, without waiting for any thread that works for one."""
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, listener: socket.socket, traffic: Traffic) -> None:
        await self._runner.setup()
        assert self._runner.server
        tls = self._security.http_context
        self._connections = Connections(listener, self._runner.server, tls, traffic)
        self._commons = Commons(traffic, self._connections)

    @web.middleware
    async def _serve(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Answer any request. A call is under way until its answer has left."""
        connection = Connection.of(request)
        connection.begin_request()
        exchange = request[EXCHANGE] = Exchange(request, connection, self._commons)
        try:
            try:
                response = await handler(request)
            except Exception as error:
                response = _error_response(error)
                traceback.clear_frames(error.__traceback__)  # aiohttp keeps some errors, and so their bodies
                exchange.hold.release()
            connection.wait_for_transfer(0)
            with contextlib.suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
        finally:
            del request[EXCHANGE]  # They would be a cycle.
            exchange.hold.release()
            self._connections.calls.discard(connection)
        if not request.content.is_eof():
            await exchange.discard_body()
        connection.end_request()
        return response

    def _guarded(self, route: Route) -> Handler:
        """Return a handler that admits only known callers, and that a shutdown waits for."""

        async def guard(request: web.Request) -> web.StreamResponse:
            self._admit(route, request)
            self._connections.calls.add(Connection.of(request))
            return await route.handler(request)

        return guard

    def _admit(self, route: Route, request: web.Request) -> None:
        refusal = self._security.refusal(metadata_of(request))
        if self._security.needs_certificate and not request.get_extra_info("peercert"):
            refusal = StatusError(StatusCode.UNAUTHENTICATED, "expected a client certificate")
        if not refusal and not self._connections.make_room_for_call():
            refusal = StatusError(StatusCode.RESOURCE_EXHAUSTED, "the HTTP port has too many calls under way")
        if refusal:
            if route.is_inference:
                self._unrouted.count_failure(refusal.code)
            raise refusal
        if self._is_draining and request.method == "POST":
            raise stopping()

    async def _drain(self, deadline: float) -> None:
        self._is_draining = True
        while self._connections.calls and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    async def _close(self) -> None:
        await self._connections.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._runner.cleanup()

    def _run(self, step: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(step, self._loop).result()


def _error_response(error: Exception) -> web.Response:
    if isinstance(error, web.HTTPMethodNotAllowed):
        allowed = ", ".join(sorted(error.allowed_methods))
        document = {"error": f"{error.text}; this route takes {allowed}"}
        return web.json_response(document, status=error.status, headers={"Allow": allowed})
    if isinstance(error, web.HTTPException):
        return web.json_response({"error": error.text}, status=error.status)
    if isinstance(error, web.RequestPayloadError | ConnectionError):
        failure = invalid("the body is cut short or wrongly encoded")
    else:
        failure = as_status(error)
    status = _STATUSES.get(failure.code, HTTPStatus.INTERNAL_SERVER_ERROR)
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    return web.json_response({"error": str(failure)}, status=status, headers=headers)
