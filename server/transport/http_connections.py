"""The HTTP port's connections: how many there may be, and how long each may keep the server waiting."""

import asyncio
import contextlib
import itertools
import logging
import math
import socket
import ssl
from collections.abc import Callable, Coroutine, Iterator
from time import monotonic
from typing import Any, cast

from aiohttp import web

from graphferry.server.core.traffic import SMALL_BYTES, Traffic
from graphferry.server.transport.descriptors import connections_per_port

log = logging.getLogger(__name__)

HEAD_SECONDS = 20  # for a TLS handshake and a request's headers
IDLE_SECONDS = 65  # between requests. Load balancers often keep a connection for 60.
STALL_SECONDS = 30  # how far a body or an answer may fall behind the slowest pace
SLOWEST_BYTES_PER_SECOND = 256
# While other calls wait for room, a large body or answer must keep this pace, or one that takes a minute.
CONTENDED_BYTES_PER_SECOND = 1 << 20
CONTENDED_STALL_SECONDS = 2
MAX_HEAD_BYTES = 64 << 10  # of headers that are not yet whole

_SWEEP_SECONDS = 0.25
_QUIET_LOG_SECONDS = 60
# A connection that has kept the server waiting for less than this does not give up its place.
_GRACE_SECONDS = 0.1
_LARGE_GRACE_SECONDS = 1  # in a large body or answer
_PLAIN_MEMORY, _TLS_MEMORY = 64 << 10, 384 << 10  # of a connection's buffers
_UNSENT_BYTES = 128 << 10
_HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
)


class Connection(asyncio.Protocol):
    """Stands between a socket and aiohttp, and knows whether the caller or the server has the next move."""

    def __init__(self, sock: socket.socket, http: asyncio.Protocol, lost: Callable[["Connection"], None]):
        self._socket = sock
        self._http = http
        self._lost = lost
        self._transport: asyncio.Transport | None = None
        self._head: bytes | None = b""  # what has come of the next request's headers, until they are whole
        self._is_idle = False

        self._since = monotonic()  # when the caller was last on time. Infinite while it is the server's move.
        self._patience: float = HEAD_SECONDS
        self._grace: float = _GRACE_SECONDS
        self._pace = 0.0  # that a large body or answer must keep while others wait for room
        self._paced_since = math.inf  # as `_since`, at that pace

    @staticmethod
    def of(request: web.Request) -> "Connection":
        if request.transport is None:
            raise ConnectionResetError
        return cast(Connection, request.transport.get_protocol())

    def begin_request(self) -> None:
        self._head = None
        self._is_idle = False
        self.wait_for_server()

    def wait_for_server(self) -> None:
        self._since = self._paced_since = math.inf

    def wait_for_transfer(self, held_bytes: int) -> None:
        """The caller is to send a body or to take an answer, for which the server holds so many bytes."""
        self._since = monotonic()
        is_large = held_bytes > SMALL_BYTES
        self._patience = STALL_SECONDS
        self._grace = _LARGE_GRACE_SECONDS if is_large else _GRACE_SECONDS
        self._pace = min(held_bytes / 60, CONTENDED_BYTES_PER_SECOND) if is_large else 0
        self._paced_since = self._since if is_large else math.inf

    def moved(self, size: int) -> None:
        """Bytes make up for lost time, but buy none for later."""
        now = monotonic()
        self._since = min(now, self._since + size / SLOWEST_BYTES_PER_SECOND)
        if self._pace:
            self._paced_since = min(now, self._paced_since + size / self._pace)

    @contextlib.contextmanager
    def interrupted(self) -> Iterator[None]:
        """Stop the caller's clocks in the middle of a transfer, while the server has the next move."""
        now = monotonic()
        lags = now - self._since, now - self._paced_since
        self.wait_for_server()
        yield
        self._since, self._paced_since = (monotonic() - lag for lag in lags)

    def end_request(self) -> None:
        self._head = b""
        self._is_idle = True
        self._since, self._paced_since = monotonic(), math.inf
        self._patience, self._grace = IDLE_SECONDS, _GRACE_SECONDS

    def is_late(self, now: float, is_contended: bool) -> bool:
        holds_others_up = is_contended and now - self._paced_since > CONTENDED_STALL_SECONDS
        return holds_others_up or now - self._since > self._patience

    def evictable_at(self) -> float:
        return self._since + self._grace

    def drop(self) -> None:
        with contextlib.suppress(OSError):  # This also ends a TLS handshake, and a close that waits to write.
            self._socket.shutdown(socket.SHUT_RDWR)
        if self._transport and not self._transport.is_closing():
            self._transport.abort()
        self._lost(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # With little buffered here or in the kernel, a write ends when the caller has made room for it.
        self._transport.set_write_buffer_limits(high=1, low=0)
        with contextlib.suppress(AttributeError, OSError):  # another system
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            if self._is_idle:
                self._is_idle = False
                self._since, self._patience = monotonic(), HEAD_SECONDS
            head = self._head + data
            self._head = None if b"\r\n\r\n" in head else head
            if self._head and len(head) > MAX_HEAD_BYTES:
                self._refuse_head(turns=4)
        self._http.data_received(data)

    def _refuse_head(self, turns: int) -> None:
        """These bytes may be the body of a pipelined request, which begins within a few turns of the loop."""
        if not self._transport or self._transport.is_closing() or len(self._head or b"") <= MAX_HEAD_BYTES:
            return
        if turns:
            asyncio.get_running_loop().call_soon(self._refuse_head, turns - 1)
        else:
            self._transport.write(_HEAD_TOO_LARGE)
            self._transport.close()

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._http.connection_lost(error)
        self._lost(self)


class Connections:
    """Accepts connections. When there are too many, the one that has waited longest for its caller goes."""

    def __init__(
        self,
        listener: socket.socket,
        http: Callable[[], asyncio.Protocol],
        tls: ssl.SSLContext | None,
        traffic: Traffic,
    ) -> None:
        self._listener = listener
        self._http = http
        self._tls = tls
        self._traffic = traffic
        self._memory = _TLS_MEMORY if tls else _PLAIN_MEMORY
        self._most = max(8, min(connections_per_port(), traffic.memory.limit // 8 // self._memory))
        self._open: set[Connection] = set()
        self.calls: set[Connection] = set()  # those that have one under way, other than a health check
        self._tasks: set[asyncio.Task[None]] = set()
        self._warned_at = -math.inf

        listener.setblocking(False)
        listener.listen(1024)
        self._start(self._accept())
        self._start(self._sweep())

    def make_room_for_call(self) -> bool:
        """An eighth of the places never go to calls, so that a health check always finds one."""
        return len(self.calls) < self._most * 7 // 8 or self._evict(self.calls)

    def drop_late(self, *, is_contended: bool) -> bool:
        """Return whether there were any."""
        now = monotonic()
        late = [connection for connection in self._open if connection.is_late(now, is_contended)]
        for connection in late:
            connection.drop()
        return bool(late)

    async def close(self) -> None:
        for connection in list(self._open):
            connection.drop()
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        self._listener.close()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        for count in itertools.count():
            if count % 32 == 0:  # Accepting never waits while callers do.
                await asyncio.sleep(0)
            try:
                sock, _ = await loop.sock_accept(self._listener)
            except ConnectionAbortedError:
                continue
            except OSError as error:  # Something else has used up the descriptors.
                self._warn(f"cannot accept an HTTP connection: {error.strerror}")
                self._evict(self._open)
                await asyncio.sleep(0.01)
                continue
            connection = Connection(sock, self._http(), self._forget)
            self._traffic.memory.charge(self._memory)
            self._open.add(connection)
            self._start(self._connect(connection, sock))
            while len(self._open) > self._most and not self._evict(self._open):
                await asyncio.sleep(0.01)

    async def _connect(self, connection: Connection, sock: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, sock, ssl=self._tls)
        except OSError:  # a failed handshake
            connection.drop()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self.drop_late(is_contended=self._traffic.is_contended)

    def _evict(self, among: set[Connection]) -> bool:
        self._warn(f"the HTTP port has too many connections (it takes {self._most}): closing the idlest")
        idlest = min(among, key=Connection.evictable_at, default=None)
        if idlest is None or idlest.evictable_at() > monotonic():
            return False
        idlest.drop()
        return True

    def _forget(self, connection: Connection) -> None:
        self.calls.discard(connection)
        if connection in self._open:
            self._open.remove(connection)
            self._traffic.memory.give_back(self._memory)

    def _warn(self, message: str) -> None:
        if monotonic() > self._warned_at + _QUIET_LOG_SECONDS:
            self._warned_at = monotonic()
            log.warning("%s", message)
