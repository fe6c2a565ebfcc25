"""The one budget that requests, answers, models and their runs all draw on."""

import threading
from collections import deque
from collections.abc import Callable

from graphferry.server.core.job import Cancel


class Budget:
    """Counts bytes. Whoever is about to use memory takes it here first, and gives it back afterwards.

    Any thread may use it.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._used = 0
        self._lock = threading.Lock()
        self._waiting: deque[tuple[int, Callable[[], None]]] = deque()

    @property
    def free(self) -> int:
        return max(0, self.limit - self._used)

    def take(self, size: int) -> bool:
        """Take `size` bytes if they are free now."""
        with self._lock:
            if self._used + size > self.limit:
                return False
            self._used += size
            return True

    def charge(self, size: int) -> None:
        """Count memory that is already in use, even past the limit."""
        with self._lock:
            self._used += size

    def give_back(self, size: int) -> None:
        with self._lock:
            self._used -= size
        if self._waiting:
            self._serve_waiting()

    def take_when_free(self, size: int, taken: Callable[[], None]) -> Cancel:
        """Take `size` bytes in turn, and then call `taken`, on any thread. Cancelling leaves the line."""
        place = (size, taken)

        def leave() -> None:
            with self._lock:
                self._waiting = deque(other for other in self._waiting if other is not place)
            self._serve_waiting()

        with self._lock:
            self._waiting.append(place)
        self._serve_waiting()
        return leave

    def _serve_waiting(self) -> None:
        while True:
            with self._lock:
                if not self._waiting or self._used + self._waiting[0][0] > self.limit:
                    return
                size, taken = self._waiting.popleft()
                self._used += size
            taken()
