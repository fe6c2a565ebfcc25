"""Counting the bytes of requests and answers, for both ports."""

import math
import threading
import time
from collections.abc import Callable

from grpc import StatusCode

from graphferry.server.core.memory import Budget
from graphferry.server.core.status import StatusError

SMALL_BYTES = 64 << 10
_ROOM_FOR_SMALL_CALLS = 16 << 20  # past the limit, so that large calls cannot shut them out
_CONTENDED_S = 1  # after a refusal


def no_room(what: str) -> StatusError:
    limits = "--max-queued-bytes and --memory-bytes"
    return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the server has no room for the {what} now ({limits})")


class Traffic:
    """A call draws on `memory` from before it is read until its answer has left.

    While it is in transit, arriving or leaving, it also counts against `limit`. In between it counts
    against its model's queue instead. Any thread may use this.
    """

    def __init__(self, memory: Budget, limit: int) -> None:
        self.memory = memory
        self.limit = limit
        self.in_transit = 0
        self.held = 0  # of `memory`
        self._refused_at = -math.inf
        self._lock = threading.Lock()
        self._waiting: dict[Hold, tuple[int, int, Callable[[], None]]] = {}

    @property
    def is_contended(self) -> bool:
        """Whether calls wait for room or have just found none: the time to drop those that have stalled."""
        return bool(self._waiting) or time.monotonic() < self._refused_at + _CONTENDED_S

    def _take(self, hold: "Hold", size: int, in_transit: int, memory: int) -> bool:
        """The caller has the lock."""
        more = memory - hold.memory
        if not self._has_room(hold, size, in_transit, more) or (more > 0 and not self.memory.take(more)):
            self._refused_at = time.monotonic()
            return False
        self.in_transit += in_transit - hold.in_transit
        hold.in_transit = in_transit
        if more > 0:
            self.held += more
            hold.memory = memory
        return True

    def _has_room(self, hold: "Hold", size: int, in_transit: int, more: int) -> bool:
        others = self.in_transit - hold.in_transit
        if size <= SMALL_BYTES:
            return not in_transit or others + in_transit <= self.limit + _ROOM_FOR_SMALL_CALLS
        if in_transit and others > SMALL_BYTES and others + in_transit > self.limit:
            return False
        if more <= 0:
            return True
        # Runs need memory too, or the queues would never empty. So do small calls.
        budget = self.memory.limit
        is_alone = self.held - hold.memory <= budget // 64
        return (is_alone or self.held + more <= budget * 5 // 8) and more + budget // 64 <= self.memory.free

    def _serve_waiting(self) -> None:
        with self._lock:
            served = [hold for hold, place in self._waiting.items() if self._take(hold, place[0], *place[:2])]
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
            return self._traffic._take(self, size, size, memory)

    def keep(self, size: int, memory: int) -> bool:
        """The same for a request that has arrived, and so is no longer in transit."""
        with self._traffic._lock:
            return self._traffic._take(self, size, 0, memory)

    def answer(self, size: int, memory: int) -> bool:
        """Count an answer in the request's place, unless too much is in transit already."""
        if self._traffic.in_transit - self.in_transit > SMALL_BYTES and not self.reserve(size, memory):
            return False
        self.count(size, memory)
        return True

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
            traffic.held += more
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
