"""Threads that exist only while there is work, since a repository may hold thousands of idle models."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

_LINGER_S = 5


class Threads:
    """Unlike an executor's, they end when idle, and a task costs no future."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._idle = 0
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._is_closed = False

    def start(self, task: Callable[[], None]) -> None:
        """Run a task at once. It must not raise."""
        with self._lock:
            if self._idle:
                self._idle -= 1
            else:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
            self._tasks.put(task)

    def close(self) -> None:
        """Let no thread linger."""
        with self._lock:
            self._is_closed = True
            for _ in range(self._idle):
                self._tasks.put(None)
            self._idle = 0

    def _work(self) -> None:
        while task := self._next_task():
            task()
            with self._lock:
                if self._is_closed:
                    return
                self._idle += 1

    def _next_task(self) -> Callable[[], None] | None:
        while True:
            try:
                return self._tasks.get(timeout=_LINGER_S)
            except Empty:
                with self._lock:
                    if self._idle:  # otherwise a task for this thread has just come
                        self._idle -= 1
                        return None
