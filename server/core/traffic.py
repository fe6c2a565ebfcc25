"""Counting the bytes of requests and answers, for both ports."""

import threading
from collections.abc import Callable

from graphferry.server.core.memory import Budget

SMALL_BYTES = 64 << 10
_ROOM_FOR_SMALL_CALLS = 16 << 20  # past the limit, so that large calls cannot shut them out


class Traffic:
    """A call draws on `memory` from before it is read until its answer has left.

    While it is in transit, arriving or leaving, it also counts against `limit`. In between it counts
    against its model's queue instead. Any thread may use this.
    """

    def __init__(self, memory: Budget, limit: int) -> None:
        self.memory = memory
        self.limit = limit
        self.in_transit = 0
        self._lock = threading.Lock()
        # Not the budget's own line: a request there would hold up the runs that free its memory.
        self._waiting: dict[Hold, tuple[int, int, Callable[[], None]]] = {}

    @property
    def is_contended(self) -> bool:
        """Whether calls wait for room, which is the time to drop stalled senders and readers."""
        return bool(self._waiting)

    def _take(self, hold: "Hold", size: int, memory: int) -> bool:
        """The caller has the lock."""
        is_small = size <= SMALL_BYTES
        others = self.in_transit - hold.in_transit
        if others and others + size > self.limit + (_ROOM_FOR_SMALL_CALLS if is_small else 0):
            return False
        more = max(0, memory - hold.memory)
        # A large request leaves room for small ones, and for the copy that its own run takes.
        spare = 0 if is_small else self.memory.limit // 64 + min(size, self.memory.limit // 8)
        if more and (self.memory.free < more + spare or not self.memory.take(more)):
            return False
        self.in_transit = others + size
        hold.in_transit = size
        hold.memory += more
        return True

    def _serve_waiting(self) -> None:
        with self._lock:
            served = [hold for hold, place in self._waiting.items() if self._take(hold, *place[:2])]
            callbacks = [self._waiting.pop(hold)[2] for hold in served]
        for reserved in callbacks:
            reserved()


class Hold:
    """One call's bytes. Each method states the call's new total, and `release` must come last."""

    __slots__ = ("_traffic", "in_transit", "memory")

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self.in_transit = 0
        self.memory = 0

    def reserve(self, size: int, memory: int) -> bool:
        """Make room now, if there is any, for `size` bytes to arrive, which with their copies take `memory`.

        A call that is alone in transit may be larger than the limit.
        """
        with self._traffic._lock:
            return self._traffic._take(self, size, memory)

    def reserve_when_free(self, size: int, memory: int, reserved: Callable[[], None]) -> None:
        """Call `reserved`, on any thread, once there is room. There may never be: `release` gives up."""
        with self._traffic._lock:
            self._traffic._waiting[self] = (size, memory, reserved)
        self._traffic._serve_waiting()

    def count(self, in_transit: int, memory: int) -> None:
        """Count bytes that exist already, even past the limits. A queued call has none in transit."""
        traffic = self._traffic
        with traffic._lock:
            traffic.in_transit += in_transit - self.in_transit
            more = memory - self.memory
            self.in_transit = in_transit
            self.memory = memory
        if more > 0:
            traffic.memory.charge(more)
        elif more:
            traffic.memory.give_back(-more)
        if traffic._waiting:
            traffic._serve_waiting()

    def release(self) -> None:
        traffic = self._traffic
        if traffic._waiting:
            with traffic._lock:
                traffic._waiting.pop(self, None)
        self.count(0, 0)
