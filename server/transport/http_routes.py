"""How a protocol describes its HTTP routes, and what their handlers share."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from aiohttp import web

from graphferry.server.core.job import Metadata

_SMALL_BYTES = 1 << 14  # converting more than this would hold up the health checks

T = TypeVar("T")

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
"""Runs on the port's event loop. A `StatusError` that it raises becomes an HTTP status and a JSON body."""


@dataclass(frozen=True)
class Route:
    method: Literal["GET", "POST"]
    path: str  # in aiohttp's notation
    handler: Handler
    is_public: bool = False  # a health check, which needs no token and no certificate
    is_inference: bool = False  # so the metrics count a caller that is turned away


def metadata_of(request: web.Request) -> Metadata:
    return ((name.lower(), value) for name, value in request.headers.items())


async def convert(size: int, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that works through `size` bytes: on another thread, unless that is very little."""
    if size <= _SMALL_BYTES:
        return function(*arguments)
    return await asyncio.to_thread(function, *arguments)
