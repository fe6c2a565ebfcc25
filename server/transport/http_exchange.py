"""Reading a request's body and writing its answer, with their bytes counted."""

import asyncio
import contextlib
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from aiohttp import StreamReader, hdrs, web
from aiohttp.http import HttpProcessingError
from grpc import StatusCode

from graphferry.server.core.contents import Raw
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import SMALL_BYTES, Hold, Traffic, no_room
from graphferry.server.transport.http_connections import Connection, Connections
from graphferry.server.transport.http_encoding import ENCODINGS, Expanded

WAIT_SECONDS = 30  # for room to read a body
_LINGER_SECONDS = 10

_BUFFERED_BYTES = 512 << 10  # what aiohttp reads of a body that waits
_FIRST_GUESS_BYTES = 1 << 20  # for a body of unknown length
WRITE_BYTES = 64 << 10  # an answer of up to this size is sent whole
STEP_BYTES = 2 << 10  # converting more JSON than this is a step of long work
_SLICE_BYTES = 128 << 10

Cost = Callable[[bytes, int], int]
"""Takes a body's first bytes and its size. Returns the most memory that it takes, with what is made of it."""


@dataclass
class Commons:
    """What a port's exchanges share."""

    traffic: Traffic
    connections: Connections
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # at a step of long work
    growing: asyncio.Lock = field(default_factory=asyncio.Lock)  # for the body that waits for more room


class Exchange:
    """One request and its answer. The port makes it, and releases `hold` when the answer has left."""

    def __init__(self, request: web.Request, connection: Connection, commons: Commons) -> None:
        self.hold = Hold(commons.traffic)
        self._request = request
        self._connection = connection
        self._commons = commons
        self._traffic = commons.traffic

    async def read(self, cost: Cost) -> bytes:
        """Return the body, once there has been room for it."""
        request = self._request
        content: StreamReader | Expanded = request.content
        size = request.content_length
        if (encoding := request.headers.get(hdrs.CONTENT_ENCODING, "").lower()) in ENCODINGS:
            content, size = Expanded(request.content, encoding), None
        self._check_size(size or 0)
        self._connection.wait_for_transfer(0)
        start = b""
        # This much is the connection's own, so a caller that sends little and then stalls holds no room.
        while len(start) <= SMALL_BYTES and not content.at_eof():
            start += await self._next_chunk(content)
        self._check_size(len(start))
        if content.at_eof():
            await self._reserve(len(start), cost(start, len(start)))
            return start

        room = size or min(max(_FIRST_GUESS_BYTES, len(start)), request.client_max_size)
        await self._reserve(room, cost(start, room) + _BUFFERED_BYTES)
        self._connection.wait_for_transfer(room)
        body = io.BytesIO(bytes(size or 0))  # It fills this very object, and then hands it over.
        body.write(start)
        while not content.at_eof():
            chunk = await self._next_chunk(content)
            needed = body.tell() + len(chunk)
            if needed > room:
                self._check_size(needed)
                room = min(needed * 5 // 4, request.client_max_size)
                await self._grow(room, cost(start, room) + _BUFFERED_BYTES)
                self._connection.wait_for_transfer(room)
            body.write(chunk)
        self._connection.wait_for_server()
        return body.getvalue()

    def hold_answer(self, size: int, memory: int) -> None:
        """Count an answer in its request's place, or refuse it if too many have not left.

        Requests may fill the limit on bytes in transit. Answers get as much again, since their runs are done.
        Each leaves as much room as it takes, for smaller ones.
        """
        traffic = self._traffic
        is_crowded = size > SMALL_BYTES and traffic.in_transit + 2 * size > 2 * traffic.limit
        if is_crowded and self._commons.connections.drop_late(is_contended=True):
            is_crowded = False  # It takes the place of one that had stalled.
        if not is_crowded and (size <= SMALL_BYTES or memory - self.hold.memory <= traffic.memory.free):
            self.hold.count(size, memory)
        elif not self.hold.answer(size, memory):
            raise no_room("answer")

    async def send(self, pieces: Iterable[Raw], headers: Mapping[str, str], held: int) -> web.StreamResponse:
        """Make and write each piece when the caller has taken the last. `held` bytes are kept until then."""
        response = web.StreamResponse(headers=headers)
        self._connection.wait_for_transfer(held)
        try:
            await response.prepare(self._request)
            if self._request.method == hdrs.METH_HEAD:
                return response
            for piece in pieces:
                for start in range(0, len(piece) or 1, _SLICE_BYTES):
                    part = memoryview(piece)[start : start + _SLICE_BYTES]
                    await response.write(part)
                    self._connection.moved(len(part))
                    await self.give_way()  # A write that the socket takes at once does not.
        except Exception:
            self._connection.drop()  # It is too late for a status.
            raise
        return response

    async def discard_body(self) -> None:
        """Many callers read no answer until they have sent the whole of a body that was refused."""
        self._connection.wait_for_transfer(0)
        with contextlib.suppress(TimeoutError, ConnectionError, web.RequestPayloadError, HttpProcessingError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while await self._next_chunk(self._request.content):
                    await self.give_way()

    async def give_way(self) -> None:
        """Wait between two steps of long work. All of it together takes one step in a turn of the loop."""
        with self._connection.interrupted():
            async with self._commons.turn:
                await asyncio.sleep(0)

    async def _next_chunk(self, content: StreamReader | Expanded) -> bytes:
        chunk = await content.readany()
        self._connection.moved(len(chunk))
        if isinstance(content, Expanded) and not content.at_eof():  # It comes with no wait for the socket.
            await self.give_way()
        return chunk

    def _check_size(self, size: int) -> None:
        if size > self._request.client_max_size:
            raise web.HTTPRequestEntityTooLarge(self._request.client_max_size, size)

    async def _grow(self, size: int, memory: int) -> None:
        """Only one body may wait while it holds room, or they could be waiting for one another."""
        if not self._commons.growing.locked():
            async with self._commons.growing:
                await self._reserve(size, memory)
        elif not self.hold.reserve(size, memory):
            raise no_room("request")

    async def _reserve(self, size: int, memory: int) -> None:
        self._connection.wait_for_server()
        in_transit = size if size > SMALL_BYTES else 0  # A small body has arrived by now.
        if self.hold.reserve(in_transit, memory):
            return
        budget = self._traffic.memory
        if memory > budget.limit:
            message = f"reading this request takes {memory} bytes, and --memory-bytes is {budget.limit}"
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        # A body that waits has filled its buffers, so even waiting takes memory.
        buffers = min(size, _BUFFERED_BYTES)
        if size <= SMALL_BYTES or budget.free > budget.limit // 32 + buffers:
            self.hold.count(self.hold.in_transit, max(self.hold.memory, buffers))
            with contextlib.suppress(TimeoutError):
                await self._wait_for_room(in_transit, memory)
                return
        raise no_room("request")

    async def _wait_for_room(self, size: int, memory: int) -> None:
        loop = asyncio.get_running_loop()
        reserved = asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(reserved.set)

        self.hold.reserve_when_free(size, memory, wake)
        async with asyncio.timeout(WAIT_SECONDS):
            await reserved.wait()
