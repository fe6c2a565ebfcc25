"""The front's hold on one worker process."""

import contextlib
import itertools
import logging
import math
import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import psutil

from graphferry.errors import GraphferryError
from graphferry.runtime.errors import DeviceLost
from graphferry.server.machine import usable_cores
from graphferry.server.workers.allowance import ALL, Allowance, Grants
from graphferry.server.workers.fork_server import Forked
from graphferry.server.workers.link import Link

log = logging.getLogger(__name__)

_CRASHES = {"SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGSYS", "SIGTRAP", "exit", "cuda"}
_ENDINGS = {"exit": "exited", "overdue": "was ended for taking too long", "cuda": "lost its CUDA context"}
_MOST_IDLE_LINKS = 4 + usable_cores()
_GRACE_S = 1  # for an overdue run to reach the end of its operator
_ABANDONED_S = 30  # until a run whose callers have gone is overdue
_REST_AFTER_S = 3
_WIDE_S = 30  # after which a worker that is seldom idle has to show that it still needs a wider room
LOAD_SHARES = (1 / 2, ALL)


class WorkerDied(GraphferryError):
    def __init__(self, cause: str, *, was_alone: bool = False) -> None:
        """`cause` is a signal's name, "exit", "overdue" or "cuda"."""
        self.how = _ENDINGS.get(cause, f"died of {cause}")
        super().__init__(f"the worker process {self.how}")
        self.cause = cause
        self.is_crash = cause in _CRASHES
        self.may_pass = not self.is_crash and cause != "overdue"
        self.was_alone = was_alone  # it had no other request


@dataclass(eq=False, slots=True)
class Turn:
    """One thread's use of a worker, which a `with` block ends."""

    worker: "Worker"
    number: int
    link_number: int
    link: Link
    subject: object  # the model that it is for, if any
    deadline: float = math.inf
    is_overdue: bool = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.end(self)

    def abandon(self) -> None:
        self.deadline = min(self.deadline, time.monotonic() + _ABANDONED_S)
        self.worker.interrupt(self)


class Worker:
    """Any number of threads may take turns at once, each on a link of its own."""

    def __init__(
        self, forked: Forked, grants: Grants, on_end: Callable[["Worker", WorkerDied, list[Turn]], None]
    ) -> None:
        """`on_end` gets the turns that were open, before any of those learns of the death."""
        self.pid = forked.pid
        self.allowance = Allowance(forked.pid, grants, lambda: len(self._turns) > 1)
        self.has_ended = False
        self.is_dismissed = False  # so its end is no event
        self.gpu_bytes: dict[int, int] = {}  # by card, as of its last reply
        self._forked = forked
        self._grants = grants
        self._numbers = itertools.count(1)
        self._death: WorkerDied | None = None
        self._is_buried = threading.Event()

        self._lock = threading.Lock()  # guards the rest
        self._turns: set[Turn] = set()
        self._idle_links: list[tuple[int, Link]] = []
        self._idle_since = math.inf  # or resting
        self._killed_for: str | None = None
        self._supervisor = threading.Thread(target=self._supervise, args=[on_end], name="worker", daemon=True)

    def start(self) -> None:
        """Wait until it has loaded the plugins."""
        self._supervisor.start()
        self.call("trim")
        self.allowance.measure()

    def call(self, method: str, *arguments: Any, subject: object = None) -> Any:
        """Call a method of `child.Handler` that needs little memory."""
        with self.begin(subject) as turn:
            return self.ask(turn, (method, *arguments))

    def load(
        self,
        method: str,
        *arguments: Any,
        subject: object = None,
        shares: Sequence[float] = LOAD_SHARES,
        seconds: float = 0,
    ) -> Any:
        """Call a method of `child.Handler` that may need much."""
        with self.begin(subject) as turn:
            for share in shares[:-1]:
                try:
                    with self.granted(turn, share):
                        return self.ask(turn, (method, *arguments), seconds)
                except Exception as error:
                    if not isinstance(error, MemoryError) and not hasattr(error, "may_need_memory"):
                        raise
            try:
                with self.granted(turn, shares[-1]):
                    return self.ask(turn, (method, *arguments), seconds)
            except MemoryError as error:
                raise MemoryError(f"it does not fit in what is free of --memory-bytes ({error})") from None

    def begin(self, subject: object) -> Turn:
        with self._lock:
            if self._death:
                raise WorkerDied(self._death.cause)
            self.allowance.wake()
            link_number, link = self._idle_links.pop() if self._idle_links else self._new_link()
            turn = Turn(self, next(self._numbers), link_number, link, subject)
            self._turns.add(turn)
            return turn

    def end(self, turn: Turn) -> None:
        with self._lock:
            self._turns.remove(turn)
            self._idle_since = time.monotonic()
            if self._death or len(self._idle_links) >= _MOST_IDLE_LINKS:
                self._close_link(turn.link)
            else:
                self._idle_links.append((turn.link_number, turn.link))

    def ask(self, turn: Turn, request: tuple[object, ...], seconds: float = 0) -> Any:
        """Return the result of a request, or raise its error or `WorkerDied`. 0 seconds is no limit."""
        if seconds:
            turn.deadline = time.monotonic() + seconds
        try:
            turn.link.send(request)
            result, failure, records, self.gpu_bytes = turn.link.receive()
        except ConnectionError:
            raise self._awaited_death() from None
        except BaseException:  # as with Ctrl-C; the link is out of step
            self.dismiss()
            raise
        turn.deadline = math.inf
        for record in records:
            logger = logging.getLogger(record.name)
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)
        if failure:
            if isinstance(failure, DeviceLost):
                if not self._killed_for:
                    log.error("in worker %d, %s", self.pid, failure)
                self._kill("cuda")
                raise self._awaited_death()
            try:
                raise failure
            finally:
                del failure  # or the callers' frames, with their tensors, would be in a cycle
        return result

    @contextlib.contextmanager
    def granted(self, turn: Turn, share: float) -> Iterator[None]:
        with self.allowance.grant(share):
            try:
                yield
            finally:
                if not self.is_dismissed and not self.has_ended:
                    self.ask(turn, ("trim",))

    def tidy(self, turn: Turn) -> None:
        """Give back what a request has freed."""
        self.ask(turn, ("trim",))
        self.allowance.measure()

    def resize(self, link: Link, size: int) -> bool:
        """Set the size of a link's memory, unless the budget has no room for it."""
        growth = size - len(link.memory)
        if growth > 0 and not self._grants.take_exactly(growth):
            return False
        held = max(size, len(link.memory))
        try:
            link.resize(size)
        finally:
            self._grants.budget.give_back(held - len(link.memory))
        return True

    def end_overdue_turns(self, now: float) -> None:
        for turn in list(self._turns):
            if now > turn.deadline + _GRACE_S:
                turn.is_overdue = True
                self._kill("overdue")
            elif now > turn.deadline:
                turn.is_overdue = True
                self.interrupt(turn)

    def end_if_stopped(self) -> None:
        """After a SIGSTOP its calls would wait for ever. A debugger's stop is another state."""
        with contextlib.suppress(psutil.Error):
            if self._turns and psutil.Process(self.pid).status() == psutil.STATUS_STOPPED:
                self._kill()

    def is_running(self, subject: object) -> bool:
        return any(turn.subject is subject for turn in list(self._turns))

    def should_rest(self, now: float) -> bool:
        is_due = now > min(self._idle_since + _REST_AFTER_S, self.allowance.widened_at + _WIDE_S)
        return is_due and not self._turns

    def rest(self) -> None:
        """Give back all memory but the models'."""
        with contextlib.suppress(WorkerDied):
            self.call("trim")
        with self._lock:
            if not self._turns and self._idle_links:
                while len(self._idle_links) > 1:
                    self._close_link(self._idle_links.pop()[1])
                self.resize(self._idle_links[0][1], 0)
                self.allowance.rest()
                self._idle_since = math.inf

    def dismiss(self) -> None:
        self.is_dismissed = True
        self._kill()

    def wait(self, timeout: float | None = None) -> None:
        self._is_buried.wait(timeout)

    def _awaited_death(self) -> WorkerDied:
        self._is_buried.wait()
        assert self._death
        return WorkerDied(self._death.cause, was_alone=self._death.was_alone)

    def _kill(self, cause: str | None = None) -> None:
        self._killed_for = self._killed_for or cause
        if not self.has_ended:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def interrupt(self, turn: Turn) -> None:
        order = pickle.dumps(("interrupt", turn.link_number, turn.number))
        with contextlib.suppress(OSError):  # it has died, or is so stuck that it soon will be killed
            self._forked.control.send(order, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def _new_link(self) -> tuple[int, Link]:
        number = next(self._numbers)
        self.allowance.add_threads(1)
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            their_incoming, outgoing = _pipe(theirs, ours)
            incoming, their_outgoing = _pipe(ours, theirs)
            memory_file = os.memfd_create("graphferry")
            ours.callback(os.close, memory_file)
            order = pickle.dumps(("link", number))
            with contextlib.suppress(ConnectionError):  # the first request will find that it has died
                socket.send_fds(self._forked.control, [order], [their_incoming, their_outgoing, memory_file])
            ours.pop_all()
        return number, Link(incoming, outgoing, memory_file)

    def _close_link(self, link: Link) -> None:
        self.resize(link, 0)
        link.close()

    def _supervise(self, on_end: Callable[["Worker", WorkerDied, list[Turn]], None]) -> None:
        with self._forked.exit_codes as exit_codes:
            line = exit_codes.readline()
        if not line:  # It dies with the fork server. In a container we are process 1, and inherit it.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self.pid, 0)
        code = int(line or -signal.SIGKILL)
        cause = self._killed_for or _cause(code)
        with self._lock:
            turns = list(self._turns)
            self._death = death = WorkerDied(cause, was_alone=len(turns) == 1)
            self.has_ended = True
            self._forked.control.close()
            while self._idle_links:
                self._close_link(self._idle_links.pop()[1])
        self.allowance.close()
        try:
            on_end(self, death, turns)
        finally:
            self._is_buried.set()


def _pipe(reader: contextlib.ExitStack, writer: contextlib.ExitStack) -> tuple[int, int]:
    reading, writing = os.pipe()
    reader.callback(os.close, reading)
    writer.callback(os.close, writing)
    return reading, writing


def _cause(exit_code: int) -> str:
    if exit_code >= 0:
        return "exit"
    return {number.value: number.name for number in signal.Signals}.get(-exit_code, "SIGRT")
