"""The workers' part of the memory budget, which the system's limit on each one's data holds them to.

An allocation past that limit fails, and so does its run, but the worker lives. The run is then tried again
with a larger grant.
"""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

import psutil

from graphferry.server.core.memory import Budget

ALL = 1.0  # as a share of the spare memory

_KEPT_FOR_SMALL_CALLS = 1 / 32  # of the budget
_STANDING_ROOM = 1 / 32  # of the budget, for each worker that is in use
_WIDEST_ROOM = 1 / 4
_ALWAYS_GIVEN_BYTES = 1 << 18
_STACK_BYTES = 9 << 20  # which count against the limit, although a thread hardly touches them
_PATIENCE_S = 30  # for a grant of all the memory to end
_SHORT_PATIENCE_S = 2  # for other grants to
_POLL_S = 0.005
_RETRY_S = 0.05


class Grants:
    """Memory that workers hold for one run or load."""

    def __init__(self, budget: Budget, reclaim: Callable[[], None]) -> None:
        """`reclaim` takes back the room of the workers that are idle."""
        self._reclaim = reclaim
        self.budget = budget
        self.swollen: set[Allowance] = set()  # where a run has used a grant that was made for another
        self._open: set[object] = set()
        self._all = threading.Lock()

    @property
    def are_contested(self) -> bool:
        """Whether runs other than the one that has just had its grant hold much, for now."""
        return len(self._open) > 1 or bool(self.swollen)

    def take_spare(self, share: float, most: float = math.inf) -> int:
        budget = self.budget
        while True:
            spare = max(0, budget.free - budget.limit * _KEPT_FOR_SMALL_CALLS)
            size = int(min(spare * share, most))
            if not size or budget.take(size):
                return size

    def take_exactly(self, size: int) -> bool:
        """Wait a while for it: longer if a grant is open, since that ends."""
        if size <= _ALWAYS_GIVEN_BYTES:
            self.budget.charge(size)
            return True
        started = time.monotonic()
        while not self.budget.take(size):
            patience = _PATIENCE_S if self._open else _SHORT_PATIENCE_S
            if size > self.budget.limit or time.monotonic() > started + patience:
                return False
            time.sleep(_POLL_S)
        return True

    @contextlib.contextmanager
    def turn(self, share: float) -> Iterator[None]:
        """Runs that want `ALL` take turns, and let smaller grants end first."""
        with contextlib.ExitStack() as stack:
            if share == ALL and self._all.acquire(timeout=_PATIENCE_S):
                stack.callback(self._all.release)
                deadline = time.monotonic() + _SHORT_PATIENCE_S
                while self._open and time.monotonic() < deadline:
                    time.sleep(_POLL_S)
                self._reclaim()
            self._open.add(stack)
            stack.callback(self._open.remove, stack)
            yield


class Allowance:
    """One worker's: what it held when last measured, standing room for its runs, and its open grants."""

    def __init__(self, pid: int, grants: Grants, has_other_runs: Callable[[], bool]) -> None:
        self._pid = pid
        self._has_other_runs = has_other_runs
        self._grants = grants
        self._lock = threading.Lock()
        self._charged = 0
        self._resident = 0
        self._quiet_resident = 0  # when it was last measured with no other run
        self._is_swollen = False  # beyond that, when last measured
        self._got_less_than_all = False  # when it last asked for that, since other runs held much
        self._data: int | None = None  # as the limit counts it, with pages that have never been touched
        self._room: int | None = None
        self._granted: list[int] = []
        self.widened_at = math.inf
        self._is_enforced = True
        self._is_closed = False

    def with_share(self, share: float) -> float:
        """Return about how much a run would have."""
        return (self._room or 0) + share * self._grants.budget.free

    def wake(self) -> None:
        """Take the standing room, unless it has been taken."""
        if self._room is None:
            with self._lock:
                if self._room is None:
                    self._room = self._take(ALL, self._grants.budget.limit * _STANDING_ROOM)
                    self._settle()

    def widen(self, share: float) -> None:
        """Add to the standing room, for a model that would fault a grant's pages in for each run."""
        with self._lock:
            if self._room is not None:
                self._room += self._take(share, self._grants.budget.limit * _WIDEST_ROOM - self._room)
                self.widened_at = time.monotonic()
                self._settle()

    def rest(self) -> None:
        """Give the standing room back. The worker has no run, and has released what it has freed."""
        with self._lock:
            self._room = None
            self.widened_at = math.inf
            self._settle(measure=True)

    def add_threads(self, count: int) -> None:
        self.add_mapping(count * _STACK_BYTES)

    def add_mapping(self, size: int) -> None:
        """Raise the limit, until the next measurement, by bytes that count against it but cost no memory."""
        with self._lock:
            if self._data is not None:
                self._data += size
                self._settle()

    def stop_enforcing(self) -> None:
        """CUDA's driver maps far more than it uses."""
        with self._lock:
            self._is_enforced = False
            self._settle()

    @contextlib.contextmanager
    def grant(self, share: float) -> Iterator[None]:
        """Lend a share of the spare memory. What the worker still holds of it afterwards stays charged."""
        if share == ALL:  # whose turn may first be another worker's
            self._narrow()
        with self._grants.turn(share):
            with self._lock:
                size = self._take(share)
                if share == ALL:
                    self._got_less_than_all = self._grants.are_contested
                self._granted.append(size)
                self._settle()
            try:
                yield
            finally:
                with self._lock:
                    self._granted.remove(size)
                    self._settle(measure=True)

    def wait_for_other_runs(self, deadline: float) -> bool:
        """Return whether other runs cut the last grant of `ALL` short, so that another is worth a try.

        They may have had grants of their own. And the limit is the whole worker's, so one run can use up a
        grant that was made for another; then wait until it has let go.
        """
        if not self._is_swollen:
            if not self._got_less_than_all or time.monotonic() >= deadline:
                return False
            time.sleep(_RETRY_S)
            return True
        while self._is_swollen and not self._is_closed and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            self.measure()
        return not self._is_swollen

    def measure(self) -> None:
        with self._lock:
            self._settle(measure=True)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._grants.swollen.discard(self)
            self._settle()

    def _narrow(self) -> None:
        with self._lock:
            if self._room is not None:
                self._room = min(self._room, int(self._grants.budget.limit * _STANDING_ROOM))
                self._settle(measure=True)

    def _take(self, share: float, most: float = math.inf) -> int:
        size = self._grants.take_spare(share, most)
        self._charged += size
        return size

    def _settle(self, *, measure: bool = False) -> None:
        """Bring the system's limit and the budget into line with the fields."""
        due = 0
        if not self._is_closed:
            with contextlib.suppress(psutil.NoSuchProcess):  # it has just died
                resident = self._measure() if measure else 0
                beyond = (self._room or 0) + sum(self._granted)
                due = max(resident, self._resident + beyond)
                self._limit_to(beyond)
        budget = self._grants.budget
        if due > self._charged:
            budget.charge(due - self._charged)
        else:
            budget.give_back(self._charged - due)
        self._charged = due

    def _measure(self) -> int:
        usage = psutil.Process(self._pid).memory_info()
        resident: int = usage.rss - usage.shared
        if self._data is not None and self._is_enforced and self._has_other_runs():
            # One of them may have allocated pages that it has yet to touch.
            resident = max(resident, self._resident + usage.data - self._data)
        else:
            self._quiet_resident = resident
        self._is_swollen = resident > self._quiet_resident + self._grants.budget.limit * _STANDING_ROOM
        if self._is_swollen:
            self._grants.swollen.add(self)
        else:
            self._grants.swollen.discard(self)
        if not self._granted:  # or the part of a grant that is in use would be allowed twice
            self._resident, self._data = resident, usage.data
        return resident

    def _limit_to(self, beyond: int) -> None:
        inherited, hard = psutil.Process().rlimit(psutil.RLIMIT_DATA)
        soft = inherited
        if self._data is not None and self._is_enforced:
            wanted = self._data + beyond + _STACK_BYTES
            soft = wanted if inherited == psutil.RLIM_INFINITY else min(wanted, inherited)
        psutil.Process(self._pid).rlimit(psutil.RLIMIT_DATA, (soft, hard))
