"""When each load may run: one at a time, unless that would keep the others waiting behind a slow one."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field

# For each number of loads that are running, how long the newest has to have run before another joins them.
PATIENCE_S = (0, 2, 4, 8, 16, 16, 16, 16)
_MEMORY_PER_BYTE = 4  # about the most that a load needs, for each byte of its files


@dataclass(eq=False)
class _Load:
    model: Hashable
    size: int
    work: Callable[[], object]
    done: Future[None] = field(default_factory=Future)
    started: float = 0


class Turns:
    """Runs loads on threads of their own, in order of arrival. Two of the same model never overlap."""

    def __init__(self, spare_memory: int, on_rest: Callable[[], None]) -> None:
        """Loads that overlap may need `spare_memory` more than the largest does alone.

        `on_rest` is called when a load has ended and no other is waiting.
        """
        self._spare_memory = spare_memory
        self._on_rest = on_rest
        self._changed = threading.Condition()  # guards the rest
        self._waiting: deque[_Load] = deque()
        self._running: list[_Load] = []
        self._counts: Counter[Hashable] = Counter()  # of both, by model
        self._is_dispatching = False
        self._is_closed = False

    def is_busy(self, model: Hashable) -> bool:
        return model in self._counts

    def submit(self, model: Hashable, size: int, work: Callable[[], object]) -> Future[None]:
        """`size` is that of the model's files. The future is cancelled if the turn never comes."""
        load = _Load(model, size, work)
        with self._changed:
            if self._is_closed:
                load.done.cancel()
                return load.done
            if not self._is_dispatching:
                threading.Thread(target=self._dispatch, name="turns", daemon=True).start()
                self._is_dispatching = True
            self._waiting.append(load)
            self._counts[model] += 1
            self._changed.notify_all()
        return load.done

    def close(self) -> None:
        """Start no more loads."""
        with self._changed:
            self._is_closed = True
            while self._waiting:
                self._waiting.pop().done.cancel()
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        """Wait for the loads that are running, for at most so long."""
        with self._changed:
            self._changed.wait_for(lambda: not self._running, seconds)

    def _dispatch(self) -> None:
        with self._changed:
            while self._waiting:
                load = next(filter(self._fits, self._waiting), None)
                if load is None:
                    self._changed.wait()
                elif (delay := self._delay()) > 0:
                    self._changed.wait(delay)
                else:
                    self._start(load)
            self._is_dispatching = False

    def _fits(self, load: _Load) -> bool:
        if len(self._running) == len(PATIENCE_S) or any(each.model == load.model for each in self._running):
            return False
        sizes = [each.size for each in (*self._running, load)]
        return _MEMORY_PER_BYTE * (sum(sizes) - max(sizes)) <= self._spare_memory

    def _delay(self) -> float:
        if not self._running:
            return 0
        return self._running[-1].started + PATIENCE_S[len(self._running)] - time.monotonic()

    def _start(self, load: _Load) -> None:
        try:
            # No daemon, since Python may crash if it shuts down around native code.
            threading.Thread(target=self._run, args=[load], name="load", daemon=False).start()
        except RuntimeError:  # the system has no thread to spare, for now
            self._changed.wait(1)
            return
        load.started = time.monotonic()
        self._waiting.remove(load)
        self._running.append(load)

    def _run(self, load: _Load) -> None:
        try:
            try:
                load.work()
            finally:
                self._finish(load)
        except BaseException as error:  # a caller's `convert` may raise anything
            load.done.set_exception(error)
        else:
            load.done.set_result(None)

    def _finish(self, load: _Load) -> None:
        with self._changed:
            self._running.remove(load)
            self._counts[load.model] -= 1
            if not self._counts[load.model]:
                del self._counts[load.model]
            is_last = not self._waiting
            self._changed.notify_all()
        if is_last:
            self._on_rest()
