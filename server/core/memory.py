"""The one budget that requests, answers, models and their runs all draw on."""

import threading


class Budget:
    """Counts bytes. Whoever is about to use memory takes it here first, and gives it back afterwards.

    Any thread may use it.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._used = 0
        self._lock = threading.Lock()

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
