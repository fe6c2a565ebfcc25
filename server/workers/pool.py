"""Which workers there are, which models each holds, and the watch over them."""

import contextlib
import itertools
import logging
import math
import pickle
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, runtime_checkable

from graphferry.custom_ops import with_our_library
from graphferry.runtime.cuda import memory as gpu_memory
from graphferry.runtime.cuda.cards import Survey
from graphferry.server.core.memory import Budget
from graphferry.server.core.status import listing
from graphferry.server.core.threads import Threads
from graphferry.server.settings import Settings
from graphferry.server.telemetry.snapshot import Snapshot
from graphferry.server.workers.allowance import ALL, Grants
from graphferry.server.workers.fork_server import ForkServer
from graphferry.server.workers.front_memory import FrontMemory
from graphferry.server.workers.gpus import Gpus
from graphferry.server.workers.recipe import Recipe
from graphferry.server.workers.slots import Slots
from graphferry.server.workers.worker import LOAD_SHARES, Turn, Worker, WorkerDied

log = logging.getLogger(__name__)

T = TypeVar("T")
# An errand may import the exporter, which a model has no use for. A number is a trial on that card.
Purpose = Literal["errand", "trial"] | int

_MOST_APART = 4
_MOST_ALONE = 4
_PATIENCE_S = 10  # for one of those, which endless calls may hold
_LONGEST_REST_S = 2  # that a run waits for an idle worker's memory
_TICK_S = 0.1
_TICKS_BETWEEN_RESCUES = 100
_LONGEST_SURVEY_S = 120
_FORK_SERVER_BYTES = 40 << 20


@runtime_checkable
class Guest(Protocol):
    """A graph of a model, as the pool knows it."""

    recipe: Recipe

    @property
    def files(self) -> object:
        """The same for all graphs of a version."""

    @property
    def card(self) -> int | None: ...

    def suspect(self) -> None:
        """Its worker has died while it ran, and it may be to blame."""

    def restore(self, dead: Worker | None) -> None:
        """Open it again, if it was open there."""


@dataclass
class _Home:
    is_apart: bool  # for suspects
    card: int | None = None
    guests: set[Guest] = field(default_factory=set)

    def has_version_of(self, guest: Guest) -> bool:
        return self.card == guest.card and any(each.files is guest.files for each in self.guests)


class Pool:
    """Models share `--workers` workers. A few more are kept apart, for models that have crashed.

    The models on a card share one further worker, since each process there costs a CUDA context.
    A worker with no model runs an errand, or tries a new version, and ends once it is idle.
    """

    def __init__(
        self, settings: Settings, memory: Budget, calls_bytes: Callable[[], int] = lambda: 0
    ) -> None:
        """`calls_bytes` says how much of `memory` the front's requests and answers hold."""
        self.is_in_process = settings.in_process or sys.platform != "linux"
        self.run_seconds = settings.run_seconds
        self.stopped = threading.Event()
        self.threads = Threads("pool")
        self.slots = Slots()
        self.gpus = Gpus(settings, partial(self._survey, settings.op_libraries))
        self.stranded: set[Guest] = set()  # which have lost their worker, and cannot get their card back
        self._front_memory = FrontMemory(memory, calls_bytes)
        self._size = settings.workers
        self._memory = memory
        self._grants = Grants(memory, self._reclaim)
        self._deaths: Counter[tuple[str, str]] = Counter()
        self._alone = threading.Semaphore(_MOST_ALONE)
        self._placing = threading.Lock()  # held for as long as a fork takes

        self._lock = threading.Lock()  # guards the rest of this paragraph
        self._workers: set[Worker] = set()
        self._homes: dict[Worker, _Home] = {}
        self._idle: dict[Worker, Purpose] = {}
        self._borrowers: dict[Worker, threading.Thread] = {}

        if not self.is_in_process:
            memory.charge(_FORK_SERVER_BYTES)
            self._fork_server = ForkServer(settings.plugins)
            self._watcher = threading.Thread(target=self._watch, name="watch", daemon=True)
            self._watcher.start()

    @property
    def is_live(self) -> bool:
        """False if it may take a restart of the whole server to get a GPU back."""
        return not self.stranded and not self.gpus.is_lost_for_good

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call an importable function in a worker that holds no model. Raises its error, or `WorkerDied`."""
        if self.is_in_process:
            return function(*arguments)
        errand = pickle.dumps((function, arguments))
        try:
            result: T = self._run_errand(errand, LOAD_SHARES)
        except WorkerDied as death:
            if not death.is_crash:
                raise
            result = self._run_errand(errand, [ALL])  # protobuf, for one, crashes when an allocation fails
        return result

    def end_errands(self) -> None:
        """End the idle workers now, and so free what they have imported."""
        with self._lock:
            idle, self._idle = self._idle, {}
        for worker in idle:
            worker.dismiss()

    def borrow(self, purpose: Purpose) -> Worker:
        """Return a worker that holds no model."""
        with self._lock:
            worker = next((idle for idle, last in self._idle.items() if last == purpose), None)
            if worker:
                del self._idle[worker]
        worker = worker or self._new_worker()
        with self._lock:
            if worker in self._workers:
                self._borrowers[worker] = threading.current_thread()
        return worker

    @contextlib.contextmanager
    def own_worker(self) -> Iterator[Worker]:
        """Lend a new worker for one call. Raises `TimeoutError` if too many have been lent for too long."""
        if not self._alone.acquire(timeout=_PATIENCE_S):
            raise TimeoutError
        with contextlib.ExitStack() as stack:
            stack.callback(self._alone.release)
            worker = self._new_worker()
            stack.callback(worker.dismiss)
            yield worker

    def end_borrowed_by(self, thread: threading.Thread) -> None:
        """End the errand or the trial that a thread is waiting for."""
        with self._lock:
            for worker, borrower in self._borrowers.items():
                if borrower is thread:
                    worker.dismiss()

    def put_back(self, worker: Worker, purpose: Purpose) -> None:
        with self._lock:
            self._borrowers.pop(worker, None)
            if worker in self._workers and not worker.is_dismissed:
                self._idle[worker] = purpose

    def adopt(self, worker: Worker, guest: Guest) -> bool:
        """Make a borrowed worker the home of what it has tried, if there is room and its version has none."""
        with self._placing, self._lock:
            if self._is_full(guest, is_apart=False) or worker not in self._workers:
                return False
            if worker.is_dismissed or any(home.has_version_of(guest) for home in self._homes.values()):
                return False
            del self._borrowers[worker]
            self._homes[worker] = _Home(False, guest.card, {guest})
            return True

    def place(self, guest: Guest, *, is_apart: bool) -> Worker:
        """Return the worker to open a graph in: its version's, a new one, or the one with the fewest."""
        with self._placing:
            with self._lock:
                homes = self._homes_for(guest, is_apart)
                near = [] if is_apart else [each for each in homes if homes[each].has_version_of(guest)]
                if near or self._is_full(guest, is_apart):
                    worker = min(near or homes, key=lambda each: len(homes[each].guests))
                    homes[worker].guests.add(guest)
                    return worker
            worker = self._new_worker()
            with self._lock:
                if worker in self._workers:
                    self._homes[worker] = _Home(is_apart, guest.card, {guest})
            return worker

    def leave(self, worker: Worker, guest: Guest) -> bool:
        """Return whether the worker lives on, for other models."""
        with self._lock:
            if home := self._homes.get(worker):
                home.guests.discard(guest)
                if home.guests:
                    return True
                del self._homes[worker]
        worker.dismiss()
        return False

    def snapshot(self) -> Snapshot:
        with self._lock:
            used = self._memory.limit - self._memory.free
            holders = [gpu_memory.held, *(worker.gpu_bytes for worker in self._workers)]
            budgets = self.gpus.budgets
            return Snapshot(
                deaths=dict(self._deaths),
                workers=len(self._workers),
                reserved_bytes=used,
                gpu_bytes={card: sum(held.get(card, 0) for held in holders) for card in budgets},
                gpu_budgets=budgets,
            )

    def close(self) -> None:
        """End every worker, and so every wait for one."""
        if self.is_in_process or self.stopped.is_set():
            return
        with self._lock:
            self.stopped.set()
            workers = list(self._workers)
        for worker in workers:
            worker.dismiss()
        for worker in workers:  # so that the fork server collects them, and their CPU time counts as ours
            worker.wait(timeout=1)
        self._fork_server.close()
        self._watcher.join()
        self.threads.close()

    def _run_errand(self, errand: bytes, shares: Sequence[float]) -> Any:
        worker = self.borrow("errand")
        try:
            return worker.load("call", errand, shares=shares)
        finally:
            self.put_back(worker, "errand")

    def _survey(self, op_libraries: Sequence[Path]) -> Survey:
        libraries = tuple(with_our_library(op_libraries))
        if self.is_in_process:
            from graphferry.runtime.cuda.readiness import survey  # which imports onnxruntime

            return survey(libraries)
        try:
            with self.own_worker() as worker:
                worker.allowance.stop_enforcing()
                found: Survey = worker.load("survey", libraries, seconds=_LONGEST_SURVEY_S)
                return found
        except WorkerDied as death:
            if death.may_pass:
                raise
            return Survey(problem=f"as it looked for cards, {death}")

    def _homes_for(self, guest: Guest, is_apart: bool) -> dict[Worker, _Home]:
        kind = (is_apart, guest.card)
        return {worker: home for worker, home in self._homes.items() if (home.is_apart, home.card) == kind}

    def _is_full(self, guest: Guest, is_apart: bool) -> bool:
        usual = self._size if guest.card is None else 1
        return len(self._homes_for(guest, is_apart)) >= (_MOST_APART if is_apart else usual)

    def _new_worker(self) -> Worker:
        worker = Worker(self._fork_server.fork(), self._grants, self._on_end)
        with self._lock:
            self._workers.add(worker)
        worker.start()
        return worker

    def _on_end(self, worker: Worker, death: WorkerDied, turns: list[Turn]) -> None:
        with self._lock:
            self._workers.discard(worker)
            self._borrowers.pop(worker, None)
            home = self._homes.pop(worker, _Home(False))
            self._idle.pop(worker, None)
            if worker.is_dismissed or self.stopped.is_set():
                return
            running = {turn.subject for turn in turns if isinstance(turn.subject, Guest)}
            for name in {guest.recipe.name for guest in running} or [""]:
                self._deaths[name, death.cause] += 1
        doing = ", ".join(sorted(str(guest.recipe) for guest in running)) or "no model"
        held = listing(sorted({guest.recipe.name for guest in home.guests}))
        log.error("worker %d %s while it ran %s; it held %s", worker.pid, death.how, doing, held)
        for turn in turns:
            if isinstance(turn.subject, Guest) and (death.is_crash or turn.is_overdue):
                turn.subject.suspect()

        def restore() -> None:
            for guest in sorted(home.guests, key=running.__contains__):  # a suspect may have to wait
                guest.restore(worker)

        self.threads.start(restore)

    def _watch(self) -> None:
        for tick in itertools.count():
            if self.stopped.wait(_TICK_S):
                return
            try:
                self._tend(is_second_full=tick % 10 == 0)
                if tick % _TICKS_BETWEEN_RESCUES == 0:  # A server that is not ready gets no call to do it.
                    for guest in list(self.stranded):
                        self.threads.start(partial(guest.restore, None))
            except Exception:  # this thread must outlive our own bugs, and a lack of threads or files
                log.exception("the watch over the workers failed")

    def _tend(self, is_second_full: bool) -> None:
        now = time.monotonic()
        for worker in list(self._workers):
            worker.end_overdue_turns(now)
            if is_second_full:
                worker.end_if_stopped()
                if worker.should_rest(now):
                    self._rest(worker)
        if is_second_full:
            self._fork_server.resume()
        self._front_memory.trim(even_if_in_vain=is_second_full)

    def _reclaim(self) -> None:
        """A worker that is stuck must not hold the caller up, so each rests on a thread of its own."""
        rests = [self._rest(worker) for worker in list(self._workers) if worker.should_rest(math.inf)]
        deadline = time.monotonic() + _LONGEST_REST_S
        for has_ended in rests:
            has_ended.wait(deadline - time.monotonic())

    def _rest(self, worker: Worker) -> threading.Event:
        with self._lock:
            is_spare = self._idle.pop(worker, None) is not None
        has_ended = threading.Event()

        def rest() -> None:
            try:
                if is_spare:
                    worker.dismiss()
                    worker.wait(_LONGEST_REST_S)
                else:
                    worker.rest()
            finally:
                has_ended.set()

        self.threads.start(rest)
        return has_ended
