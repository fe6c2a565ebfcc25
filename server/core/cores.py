"""Whose turn it is on the cores."""

import threading
from collections import deque

_PATIENCE_S = 1  # after that a run goes ahead anyway, so that one endless call cannot stop every model


class Cores:
    """Gives out turns, in order of asking, so that the running threads do not outnumber the cores."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = count
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._line: deque[object] = deque()

    def take(self, count: int) -> None:
        with self._lock:
            if self._line or self._free < count:
                place = object()
                self._line.append(place)
                self._changed.wait_for(lambda: self._line[0] is place and self._free >= count, _PATIENCE_S)
                self._line.remove(place)
                self._changed.notify_all()
            self._free -= count

    def give_back(self, count: int) -> None:
        with self._lock:
            self._free += count
            if self._line:
                self._changed.notify_all()
