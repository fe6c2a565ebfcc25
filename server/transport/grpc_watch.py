"""The thread that measures the gRPC port's connections, and ends those that take too much."""

import logging
import threading
import time

from grpc import StatusCode

from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import SMALL_BYTES, Hold, no_room
from graphferry.server.process import release_freed_memory
from graphferry.server.transport import sockets
from graphferry.server.transport.grpc_calls import (
    CALL_BYTES,
    PAUSE_S,
    TRICKLE_BYTES,
    WINDOW_BYTES,
    Call,
    Calls,
    Connection,
)

log = logging.getLogger(__name__)

LOOK_S = 0.02
SWEEP_S = 0.25
STALL_S = 1  # without progress, before a call gives its room up to another
SILENCE_S = 30  # without progress, before a call that has not sent its message is dropped anyway
MAX_SILENT_CALLS = 256  # that may keep threads or memory from others

_CROWDED_LOOK_S = 0.004  # so that uploads get less far past the limit
_LONGEST_LOOK_S = 0.1
_KEPT_BYTES = 128 << 20  # for reuse, since a steady load would fault them in again
_RELEASE_S = 1
_UNSEEN_BYTES = 128 << 20  # left free for what large uploads bring before the next look


class Watch:
    def __init__(self, calls: Calls, port: int, max_connections: int) -> None:
        self._calls = calls
        self._port = port
        self._max_connections = max_connections
        self._sought: set[Connection] = set()  # those that the last sweep knew of
        self._lost: set[Connection] = set()  # those of them that had no socket and no call
        self._swept_at = self._released_at = 0.0
        self._most_held = 0
        self._open_calls = Hold(calls.traffic)
        self._spared: Call | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="grpc watch", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """End every connection, even one that ignores gRPC's goodbye."""
        self._is_closed = True
        self._calls.wake.set()
        self._thread.join()
        for socket in sockets.accepted_on(self._port):
            socket.hang_up()

    def look(self, now: float) -> None:
        calls = self._calls
        last_look, calls.now = calls.now, now
        connections = list(calls.connections.values())
        if now >= self._swept_at + SWEEP_S or not self._sought.issuperset(connections):
            self._swept_at = now
            self._sweep()
        for connection in connections:
            connection.look(last_look, now, calls.max_request_bytes)
        self._drop_silent_calls(connections, now)
        self._find_stalled_calls(connections, now)
        self._count_calls(connections)
        self._count_arrivals(connections)
        self._release_freed_memory(now)

    def _run(self) -> None:
        calls = self._calls
        while not self._is_closed:
            began = time.thread_time()
            try:
                self.look(time.monotonic())
            except Exception:  # this thread must outlive our own bugs
                log.exception("a look at the gRPC connections failed")
            is_crowded = calls.traffic.in_transit > calls.traffic.limit // 4
            pause = max(_CROWDED_LOOK_S if is_crowded else LOOK_S, 20 * (time.thread_time() - began))
            time.sleep(min(pause, _LONGEST_LOOK_S))
            calls.wake.clear()
            calls.is_resting = True
            if not calls and not self._is_closed:
                calls.wake.wait(SWEEP_S)
            calls.is_resting = False

    def _release_freed_memory(self, now: float) -> None:
        """The C library keeps what each of gRPC's threads has freed for that thread, beyond any budget."""
        traffic = self._calls.traffic
        self._most_held = max(self._most_held, traffic.held)
        freed = self._most_held - traffic.held
        kept = min(_KEPT_BYTES, traffic.memory.limit // 16)
        is_due = freed > kept and now > self._released_at + _RELEASE_S
        if is_due or (freed > kept // 4 and traffic.is_contended):
            self._most_held, self._released_at = traffic.held, now
            release_freed_memory()

    def _sweep(self) -> None:
        """Match connections with sockets, forget those that have closed, and leave room for new ones."""
        known = self._calls.connections.copy()
        found = {socket.peer: socket for socket in sockets.accepted_on(self._port)}
        lost = set()
        for name, connection in known.items():
            connection.socket = found.get(connection.peer)
            if not connection.socket and not connection.calls:
                lost.add(connection)
                if connection in self._lost:
                    del self._calls.connections[name]
        self._sought, self._lost = set(known.values()), lost

        excess = len(found) - self._max_connections * 7 // 8
        if excess > 0:
            by_peer = {connection.peer: connection for connection in known.values()}
            idle = [socket for peer, socket in found.items() if not _is_in_use(by_peer.get(peer))]
            idle.sort(key=lambda socket: (socket.peer in by_peer, -_quiet_ms(socket)))
            for socket in idle[:excess]:
                socket.hang_up()

    def _drop_silent_calls(self, connections: list[Connection], now: float) -> None:
        silences = {}
        for connection in connections:
            moved_at = connection.moved_at if connection.unread > SMALL_BYTES else 0
            for call in connection.readers():
                if not call.is_stream and (since := call.reading_since):
                    silences[call] = now - max(since, moved_at)
        late = [
            call
            for call, seconds in silences.items()
            if seconds > SILENCE_S and not _is_trickling(call.connection, now)
        ]
        self._calls.drop(
            late, StatusError(StatusCode.DEADLINE_EXCEEDED, "the request's message did not come")
        )
        is_full = self._calls.is_full
        idlers = [
            call for call, seconds in silences.items() if seconds > STALL_S and (is_full or call.has_thread)
        ]
        if len(idlers) > MAX_SILENT_CALLS:
            message = f"over {MAX_SILENT_CALLS} calls have not sent their message"
            self._calls.drop(idlers, StatusError(StatusCode.RESOURCE_EXHAUSTED, message))

    def _find_stalled_calls(self, connections: list[Connection], now: float) -> None:
        # Whole messages wait their turn to be handed over, and that wait is not their callers' fault.
        handed_over_at, came_at = self._calls.last_handover
        caught_up_to = now if now - handed_over_at > STALL_S else came_at
        stalled = set()
        memory = 0
        for connection in connections:
            senders = [
                call
                for call in list(connection.calls)
                if (since := call.sending_since) and call.unsent
                # Its connection may be busy with other calls.
                if caught_up_to - max(since, connection.moved_at) > STALL_S or now - since > SILENCE_S
            ]
            stalled.update(senders)
            memory += sum(2 * call.unsent for call in senders)
            if connection.unread > SMALL_BYTES and caught_up_to - connection.moved_at > STALL_S:
                # A stream that is owed answers may be waiting for the server to read on.
                stalled.update(call for call in connection.readers() if not call.parts)
                memory += connection.hold.memory
        self._calls.stalled = list(stalled)
        if stalled and self._is_room_needed(stalled, memory, now):
            self._calls.drop_stalled()

    def _is_room_needed(self, stalled: set[Call], memory: int, now: float) -> bool:
        """Runs do not say when they lack memory, so calls may keep most of it only for a pause."""
        traffic = self._calls.traffic
        budget = traffic.memory
        since = min(call.sending_since or call.connection.moved_at for call in stalled)
        may_pause = now - since < PAUSE_S and budget.free > budget.limit // 8
        return traffic.is_contended or (memory > budget.free and not may_pause)

    def _count_calls(self, connections: list[Connection]) -> None:
        """All at once, which saves each call a few microseconds."""
        traffic = self._calls.traffic
        calls = [call for connection in connections for call in list(connection.calls)]
        self._open_calls.count(0, sum(CALL_BYTES + call.request_bytes for call in calls))
        budget = traffic.memory.limit
        self._calls.is_full = traffic.memory.free < budget // 16 or traffic.held > budget // 2

    def _count_arrivals(self, connections: list[Connection]) -> None:
        """Those with the least to lose come first, so that refusing them makes room for the rest."""
        ordered = sorted(connections, key=lambda each: (each.unread > each.hold.in_transit, each.unread))
        largest = max(connections, key=lambda each: each.unread, default=None)
        is_room_coming = any(call.is_dropped and call.memory for each in ordered for call in list(each.calls))
        abandoned: dict[Call, int] = {}
        for connection in ordered:
            readers = connection.readers()
            size = connection.unread if readers else 0
            memory = 2 * size  # the C library seldom reuses gRPC's buffers for the message made of them
            if connection is largest:  # one message at a time is copied once more
                memory += min(size, self._calls.max_request_bytes)
            hold = connection.hold
            if (size, memory) == (hold.in_transit, hold.memory):
                continue
            is_one_of_several = connection is not largest and size > len(readers) * WINDOW_BYTES
            spare = _UNSEEN_BYTES if is_one_of_several else 0
            # Or the remains of those that were refused would have the last one refused too.
            may_finish = is_room_coming and connection is largest and len(readers) == 1
            if (
                may_finish
                or size <= max(hold.in_transit, SMALL_BYTES)
                or self._reserve(connection, size, memory, spare)
            ):
                hold.count(size, memory)
            else:
                abandoned |= self._refuse(connection, readers)
        for call, size in abandoned.items():
            call.count_abandoned(size)

    def _reserve(self, connection: Connection, size: int, memory: int, spare: int) -> bool:
        calls, hold = self._calls, connection.hold
        if size > calls.traffic.limit + calls.max_request_bytes:  # even if it is alone in transit
            return False

        def reserve() -> bool:
            has_spare = not spare or memory - hold.memory + spare <= calls.traffic.memory.free
            return has_spare and hold.reserve(size, memory)

        return reserve() or (calls.drop_stalled() and reserve())

    def _refuse(self, connection: Connection, readers: list[Call]) -> dict[Call, int]:
        """Return the calls that were dropped, each with an equal share of the bytes, as a guess.

        One of several is spared, once, so that some call gets through.
        """
        share = connection.unread // len(readers)
        is_one_spared = self._spared and self._spared in self._spared.connection.readers()
        connection.unread = 0
        if len(readers) > 1 and not is_one_spared:
            self._spared = min(readers, key=lambda call: call.reading_since)
            readers.remove(self._spared)
            connection.unread = share
        self._calls.drop(readers, no_room("request"))
        connection.hold.count(connection.unread, connection.unread)
        return dict.fromkeys(readers, share)


def _is_trickling(connection: Connection, now: float) -> bool:
    return connection.unread >= TRICKLE_BYTES and now - connection.heard_at < SILENCE_S


def _is_in_use(connection: Connection | None) -> bool:
    """Whether it has a stream, or a call that has sent its message or much of it."""
    if connection is None:
        return False
    is_uploading = connection.unread > SMALL_BYTES
    return any(is_uploading or call.is_stream or not call.reading_since for call in list(connection.calls))


def _quiet_ms(socket: sockets.Socket) -> int:
    counters = socket.counters()
    return counters.quiet_ms if counters else 0
