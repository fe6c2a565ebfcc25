"""The gRPC port's open calls, by connection, and the memory that they take.

gRPC tells neither a message's size nor its progress until all of it has come. So what has arrived is
measured: it is what the kernel has received on a connection, less the messages that gRPC has handed over.
"""

import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from grpc import StatusCode

from graphferry.server.core.job import Metadata
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import SMALL_BYTES, Hold, Traffic, no_room
from graphferry.server.transport import sockets

_TINY_BYTES = 4 << 10  # an answer that is not worth counting by itself
CALL_BYTES = 32 << 10  # what gRPC keeps for an open call, and a tiny answer
TRICKLE_BYTES = 4 << 10  # of a message, which show that a slow caller is still there
PAUSE_S = 10  # that a caller which reads its answers may take over one
_BUSY_S = 0.25  # between looks: the server is behind, so a lack of progress is not the caller's fault
_MODEST_BYTES = 1 << 20  # a request that can wait for the watch to count it
_FRAMING_BYTES = 512  # what arrives with a message, at most, beside its metadata and 1/256 of its size
WINDOW_BYTES = 2 << 20  # that a call may send ahead, which is about what TCP itself has in flight at most


class Call(Hold):
    """Times are by `Calls.now`, and 0 when the call is not doing that."""

    __slots__ = (
        "connection",
        "handle",
        "has_thread",
        "is_dropped",
        "is_stream",
        "parts",
        "reading_since",
        "request_bytes",
        "sending_since",
    )

    connection: "Connection"
    handle: Any  # grpcio's call, or whatever else has its `cancel(code, details)`
    has_thread: bool
    is_dropped: bool
    is_stream: bool
    parts: deque[Hold] | tuple[()]  # of a stream: one for each request whose answer has not left
    reading_since: float  # a stream is always reading, since its caller can send ahead
    request_bytes: int  # that the watch counts, with the call itself
    sending_since: float

    @property
    def unsent(self) -> int:
        return self.in_transit + sum(part.in_transit for part in list(self.parts))

    def close(self, event: object = None) -> None:
        """The fast path calls this with its last operation's event."""
        self.connection.calls.discard(self)
        if self.memory or self.parts:
            self.release_all()

    def count_abandoned(self, size: int) -> None:
        """A dropped call's message may be whole, and then gRPC keeps it until it has been handed over."""
        self.count(size, size)
        if self not in self.connection.calls:  # it has been closed meanwhile
            self.release()

    def release_all(self) -> None:
        for hold in [self, *self.parts]:
            hold.release()


class Connection:
    def __init__(self, name: bytes, traffic: Traffic) -> None:
        """`name` is gRPC's, such as ipv4:127.0.0.1:50000."""
        self.peer = _peer(name)
        self.socket: sockets.Socket | None = None
        self.calls: set[Call] = set()
        self.has_had_streams = False
        self.delivered = 0  # bytes, in all
        self.unread = 0  # bytes that gRPC holds
        self.hold = Hold(traffic)  # of those
        self.moved_at = 0.0  # when it last got another `SMALL_BYTES` in or out
        self.heard_at = 0.0  # when it last got another `TRICKLE_BYTES` in
        self._moved = self._heard = self._received = self._delivered = 0  # at the last look

    def readers(self) -> list[Call]:
        return [call for call in list(self.calls) if call.reading_since]

    def look(self, last_look: float, now: float, max_request_bytes: int) -> None:
        delivered = self.delivered  # first, so that no message is subtracted before it has been added
        counters = self.socket.counters() if self.socket else None
        if counters is None:
            self.unread = 0
            return
        readers = self.readers()
        # Abandoned messages are never delivered, so forget them when no call is old enough to own them.
        before = self.unread if any(call.reading_since < last_look for call in readers) else 0
        unread = before + (counters.received - self._received) - (delivered - self._delivered)
        self.unread = max(0, min(unread, len(readers) * (max_request_bytes + 2 * WINDOW_BYTES)))
        self._received, self._delivered = counters.received, delivered
        if now - last_look > _BUSY_S or abs(counters.sent + counters.received - self._moved) >= SMALL_BYTES:
            self._moved = counters.sent + counters.received
            self.moved_at = now
        if abs(counters.received - self._heard) >= TRICKLE_BYTES:
            self._heard = counters.received
            self.heard_at = now


def _peer(name: bytes) -> tuple[str, int]:
    """A Unix socket's callers share a name, and have no counters. One that has hung up may have no name."""
    if not name.startswith((b"ipv4:", b"ipv6:")):
        return "", 0
    host, _, port = unquote(name).partition(":")[2].rpartition(":")
    return host.strip("[]").partition("%")[0], int(port)


class Calls:
    """Any thread may use this. A `grpc_watch.Watch` keeps it up to date."""

    def __init__(self, traffic: Traffic, unrouted: Statistics, max_request_bytes: int) -> None:
        self.traffic = traffic
        self.max_request_bytes = max_request_bytes
        self.connections: dict[bytes, Connection] = {}
        self.now = time.monotonic()  # as of the last look
        self.stalled: list[Call] = []  # to be dropped when another call needs their room
        self.last_handover = (0.0, 0.0)  # of a large message: when gRPC made it, and when its bytes had come
        self.is_full = False  # so that every request has to ask for room
        self.is_resting = False
        self.wake = threading.Event()
        self._unrouted = unrouted

    def __bool__(self) -> bool:
        return any(connection.calls for connection in list(self.connections.values()))

    def has_work(self) -> bool:
        """Whether any call is open but the health service's watches, which never end."""
        calls = (call for connection in list(self.connections.values()) for call in list(connection.calls))
        return any(call.has_thread or not call.is_stream for call in calls)

    def open(self, peer: bytes, handle: Any, metadata: Metadata, is_stream: bool = False) -> Call:
        """Return a call that is about to read its message. It must be closed."""
        if self.is_resting:
            self.is_resting = False
            self.now = time.monotonic()
            self.wake.set()
        connection = self.connections.get(peer)
        if connection is None:
            connection = self.connections.setdefault(peer, Connection(peer, self.traffic))
        if connection.has_had_streams:  # on any other, what is not a message is soon forgotten
            connection.delivered += sum(len(name) + len(value) for name, value in metadata)
        call = Call(self.traffic)
        call.connection = connection
        call.handle = handle
        call.has_thread = call.is_dropped = False
        call.is_stream = is_stream
        call.parts = ()
        call.reading_since = self.now
        call.sending_since = call.request_bytes = 0
        connection.calls.add(call)
        return call

    def received(self, call: Call, size: int) -> None:
        """gRPC has handed a message over."""
        connection = call.connection
        handed_over = size + (size >> 8) + _FRAMING_BYTES
        connection.delivered += handed_over
        if not call.is_stream:
            call.reading_since = 0
        if size > SMALL_BYTES and (arriving := connection.hold.in_transit):  # or it would be counted twice
            rest = max(0, arriving - size)
            connection.hold.count(rest, rest)
            self.last_handover = (self.now, connection.moved_at)

    def keep_request(self, hold: Hold, size: int) -> StatusError | None:
        """Count a request that is on its way to a queue, or return why there is no room for it."""
        if size <= _MODEST_BYTES and not self.is_full and isinstance(hold, Call):
            hold.request_bytes = size
            return None
        memory = size + (CALL_BYTES if self.is_full else 0)
        if hold.keep(size, memory) or (self.drop_stalled() and hold.keep(size, memory)):
            return None
        return self._counted(no_room("request"))

    def keep_answer(self, hold: Hold, answer: bytes | StatusError) -> bytes | StatusError:
        """Count an answer in its request's place, and return it, or else why there is no room for it."""
        if isinstance(answer, StatusError) or len(answer) <= _TINY_BYTES:
            if hold.memory:
                hold.release()
            return answer
        size = len(answer)
        memory = 2 * size if isinstance(hold, Call) else size  # gRPC sends a copy, of a stream's in turn
        if hold.answer(size, memory) or (self.drop_stalled() and hold.answer(size, memory)):
            return answer
        return self.keep_answer(hold, self._counted(no_room("answer")))

    def drop_stalled(self) -> bool:
        """Return whether that made any room."""
        stalled, self.stalled = self.stalled, []
        message = "the caller stopped sending or reading while other calls needed the memory"
        for call in stalled:
            if call.reading_since:
                call.connection.unread = 0
                call.connection.hold.release()
        self.drop(stalled, StatusError(StatusCode.RESOURCE_EXHAUSTED, message))
        return bool(stalled)

    def drop(self, calls: Iterable[Call], status: StatusError) -> None:
        for call in calls:
            if call.reading_since:
                self._counted(status)
            call.is_dropped = True
            call.reading_since = call.sending_since = 0
            call.handle.cancel(status.code.value[0], str(status).encode())
            call.release_all()

    def _counted(self, status: StatusError) -> StatusError:
        self._unrouted.count_failure(status.code)
        return status
