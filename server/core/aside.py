"""Preparing a large call on another thread than the one that accepts calls."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from graphferry.server.core.job import Cancel
from graphferry.server.core.status import cancelled

Pause = Callable[[], None]
"""Lets other threads have the interpreter. It raises `StatusError` once the caller has gone."""

_THREADS = 16  # so that a few huge calls do not hold up the merely large
_SHORTEST_TURN_S = 0.0002  # between pauses, each of which costs more than a small tensor does


class Aside:
    """Its threads start when they are needed, and end when it is freed."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "large call")

    def start(self, start: Callable[[Pause], Cancel]) -> Cancel:
        """`start` queues a call or refuses it, and pauses every millisecond or so. It must not raise."""
        has_gone = threading.Event()
        paused_at = time.monotonic()

        def pause() -> None:
            nonlocal paused_at
            if has_gone.is_set():
                raise cancelled()
            if time.monotonic() - paused_at > _SHORTEST_TURN_S:
                time.sleep(0)
                paused_at = time.monotonic()

        def cancel() -> None:
            has_gone.set()
            started.add_done_callback(lambda done: done.result()())

        started = self._threads.submit(start, pause)
        return cancel
