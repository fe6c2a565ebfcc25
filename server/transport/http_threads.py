"""Keeping long work off the HTTP port's event loop, which also answers the health checks."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web

from graphferry.server.core.traffic import Hold, Traffic
from graphferry.server.transport.http_exchange import WRITE_BYTES
from graphferry.server.transport.http_routes import exchange_of

_LITTLE_BYTES = 1 << 14  # converting more than this would hold up the health checks
_MEDIUM_BYTES = 1 << 20

T = TypeVar("T")


class Lane:
    """Runs a few functions at a time, in order, each on a thread that a shutdown does not wait for."""

    def __init__(self, name: str, width: int = 1) -> None:
        self._name = name
        self._places = asyncio.Semaphore(width)

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """A function that has begun keeps its place to the end, even if this is cancelled."""
        loop = asyncio.get_running_loop()
        ended = asyncio.Event()
        results: list[T] = []
        errors: list[BaseException] = []

        def end() -> None:
            self._places.release()
            ended.set()

        def work() -> None:
            try:
                results.append(function(*arguments))
            except BaseException as error:
                errors.append(error.with_traceback(error.__traceback__.tb_next))  # type: ignore[union-attr]
            with contextlib.suppress(RuntimeError):  # the port has closed
                loop.call_soon_threadsafe(end)

        await self._places.acquire()
        try:
            threading.Thread(target=work, name=self._name, daemon=True).start()
        except RuntimeError:  # the system has no more threads
            end()
            raise
        await ended.wait()
        if errors:
            raise errors.pop()  # No frame keeps it, or its frames and their tensors would be in a cycle.
        return results.pop()


class Converter:
    """More threads would only share the GIL. There are two so that no small call waits for a large one."""

    def __init__(self) -> None:
        self._medium = Lane("http-convert")
        self._large = Lane("http-convert-large")

    async def run(self, size: int, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that works through `size` bytes: on another thread, unless that is very little."""
        if size <= _LITTLE_BYTES:
            return function(*arguments)
        return await (self._medium if size <= _MEDIUM_BYTES else self._large).run(function, *arguments)


@dataclass
class _Edition:
    text: asyncio.Task[bytes]
    hold: Hold
    readers: int = 0


class Report:
    """An answer that grows with the repository.

    All who ask during a rendering share the next one, so none gets figures from before it asked.
    """

    def __init__(self, render: Callable[[], bytes], content_type: str, traffic: Traffic) -> None:
        self._render = render
        self._content_type = content_type
        self._traffic = traffic
        self._lane = Lane("http-report")
        self._turn = asyncio.Lock()
        self._next: _Edition | None = None

    async def answer(self, request: web.Request) -> web.StreamResponse:
        if self._next is None:
            self._next = _Edition(asyncio.create_task(self._rendered()), Hold(self._traffic))
        edition = self._next
        edition.readers += 1
        try:
            text = await asyncio.shield(edition.text)
            headers = {"Content-Type": self._content_type, "Content-Length": str(len(text))}
            if len(text) <= WRITE_BYTES:
                return web.Response(body=text, headers=headers)
            edition.hold.count(len(text), len(text))
            return await exchange_of(request).send([text], headers, len(text))
        finally:
            edition.readers -= 1
            if not edition.readers:
                edition.hold.release()

    async def _rendered(self) -> bytes:
        async with self._turn:
            self._next = None
            return await self._lane.run(self._render)
