"""How a protocol describes its HTTP routes, and what their handlers share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from aiohttp import web

from graphferry.server.core.job import Metadata
from graphferry.server.transport.http_exchange import Exchange

EXCHANGE = web.RequestKey("exchange", Exchange)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
"""Runs on the port's event loop. A `StatusError` that it raises becomes an HTTP status and a JSON body."""


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST", "*"]  # the last is any other
    path: str  # in aiohttp's notation
    handler: Handler
    is_public: bool = False  # a health check, which needs no token and no certificate
    is_inference: bool = False  # so the metrics count a caller that is turned away


def metadata_of(request: web.Request) -> Metadata:
    return ((name.lower(), value) for name, value in request.headers.items())


def exchange_of(request: web.Request) -> Exchange:
    """Return what reads a request's body within the server's limits. A health check has none."""
    return request[EXCHANGE]
