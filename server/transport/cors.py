"""Letting any site's pages call TensorFlow Serving's routes. The others stay closed to them."""

from aiohttp import hdrs, web

from graphferry.server.core.status import invalid
from graphferry.server.transport.http_routes import Handler

_PREFIX = "/v1/"


def allow_any_origin(application: web.Application, needs_token: bool) -> None:
    headers = {
        hdrs.ACCESS_CONTROL_ALLOW_ORIGIN: "*",
        hdrs.ACCESS_CONTROL_ALLOW_METHODS: "POST, GET",
        hdrs.ACCESS_CONTROL_ALLOW_HEADERS: "Content-Type, Authorization" if needs_token else "Content-Type",
    }

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        if request.path.startswith(_PREFIX):
            response.headers.update(headers)

    application.on_response_prepare.append(add_headers)
    application.middlewares.append(_answer_preflight)


@web.middleware
async def _answer_preflight(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A browser asks before it calls, and sends no token when it does."""
    if request.method != hdrs.METH_OPTIONS or not request.path.startswith(_PREFIX):
        return await handler(request)
    if hdrs.ORIGIN not in request.headers:
        raise invalid("a CORS preflight needs the header Origin")
    return web.Response()
