"""The HTTP port."""

import asyncio
import contextlib
import logging
import threading
import time
from collections.abc import Coroutine, Sequence
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from grpc import StatusCode

from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.settings import Settings
from graphferry.server.transport import address
from graphferry.server.transport.http_routes import Handler, Route, metadata_of
from graphferry.server.transport.security import Security

_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    StatusCode.CANCELLED: HTTPStatus.SERVICE_UNAVAILABLE,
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
        self, routes: Sequence[Route], security: Security, unrouted: Statistics, settings: Settings
    ) -> None:
        """`unrouted` counts the inference calls that are turned away here."""
        listener = address.listen(settings.host, settings.http_port, "HTTP")
        self.address = address.join(*listener.getsockname()[:2])
        self._security = security
        self._unrouted = unrouted
        self._open_calls = 0
        self._is_draining = False

        application = web.Application(
            client_max_size=settings.max_request_bytes, middlewares=[_errors_as_json]
        )
        for route in routes:
            handler = route.handler if route.is_public else self._guarded(route)
            application.add_routes([web.route(route.method, route.path, handler)])
        self._runner = web.AppRunner(
            application, access_log=None, logger=log, shutdown_timeout=1, handler_cancellation=True
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()
        self._run(self._runner.setup())
        self._run(
            web.SockSite(self._runner, listener, ssl_context=security.http_context, backlog=1024).start()
        )

    def drain(self, deadline: float) -> None:
        """Take only health checks from now on, and wait for the accepted calls until `deadline`."""
        self._run(self._drain(deadline))

    def close(self) -> None:
        self._run(self._runner.cleanup())
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _guarded(self, route: Route) -> Handler:
        """Return a handler that admits only known callers, and that a shutdown waits for."""

        async def guard(request: web.Request) -> web.StreamResponse:
            self._admit(route, request)
            self._open_calls += 1
            try:
                response = await route.handler(request)
                with contextlib.suppress(ConnectionError):  # a call is open until its answer has left
                    await response.prepare(request)
                    await response.write_eof()
                return response
            finally:
                self._open_calls -= 1

        return guard

    def _admit(self, route: Route, request: web.Request) -> None:
        refusal = self._security.refusal(metadata_of(request))
        if self._security.needs_certificate and not request.get_extra_info("peercert"):
            refusal = StatusError(StatusCode.UNAUTHENTICATED, "expected a client certificate")
        if refusal:
            if route.is_inference:
                self._unrouted.count_failure(refusal.code)
            raise refusal
        if self._is_draining and request.method == "POST":
            raise StatusError(StatusCode.UNAVAILABLE, "the server is stopping")

    async def _drain(self, deadline: float) -> None:
        self._is_draining = True
        while self._open_calls and time.monotonic() < deadline:
            await asyncio.sleep(0.02)

    def _run(self, step: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(step, self._loop).result()


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        document = {"error": f"{error.text}; this route takes {allowed}"}
        return web.json_response(document, status=error.status, headers={"Allow": allowed})
    except web.HTTPException as error:
        return web.json_response({"error": error.text}, status=error.status)
    except (web.RequestPayloadError, ConnectionError):
        failure = invalid("the body is cut short or wrongly encoded")
    except Exception as error:
        failure = as_status(error)
    status = _STATUSES.get(failure.code, HTTPStatus.INTERNAL_SERVER_ERROR)
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
    return web.json_response({"error": str(failure)}, status=status, headers=headers)
