"""Counts and times of calls, taken once for each batch because that is cheaper."""

from __future__ import annotations

import operator
import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from grpc import StatusCode

BOUNDS_NS = tuple(int(step * 10**power) for power in range(5, 11) for step in (1, 2.5, 5))  # 0.1 ms to 50 s
_MAX_EXACT_ROWS = 1024


@dataclass(slots=True)
class Durations:
    """A histogram: a count for each of `BOUNDS_NS`, and one for what is longer."""

    buckets: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS_NS) + 1))
    total_ns: int = 0

    @property
    def count(self) -> int:
        return sum(self.buckets)

    def record(self, ns: int) -> None:
        self.buckets[bisect_left(BOUNDS_NS, ns)] += 1
        self.total_ns += ns

    def __add__(self, other: Durations) -> Durations:
        buckets = list(map(operator.add, self.buckets, other.buckets))
        return Durations(buckets, self.total_ns + other.total_ns)


@dataclass(slots=True)
class Totals:
    """Plain numbers. The sum of two, which shares nothing with them, describes the calls of both."""

    # One entry for each call that succeeded.
    call: Durations = field(default_factory=Durations)
    queue: Durations = field(default_factory=Durations)
    input_ns: int = 0
    infer_ns: int = 0
    output_ns: int = 0
    # One entry for each run.
    compute: Durations = field(default_factory=Durations)
    runs_by_rows: Counter[int] = field(default_factory=Counter)
    ns_by_rows: Counter[int] = field(default_factory=Counter)

    rows: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # by status
    failure_ns: int = 0
    queued_calls: int = 0  # that wait or run
    sequences: int = 0  # that take more steps
    state_bytes: int = 0
    last_run: float = 0  # in seconds since 1970

    def __add__(self, other: Totals) -> Totals:
        sums = {each.name: getattr(self, each.name) + getattr(other, each.name) for each in fields(self)}
        sums["last_run"] = max(self.last_run, other.last_run)
        return Totals(**sums)


class Statistics:
    """Totals that any thread may add to. Times are from `time.monotonic_ns`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals = Totals()

    def snapshot(self, queued_calls: int = 0) -> Totals:
        with self._lock:
            return self._totals + Totals(queued_calls=queued_calls)

    def reset(self) -> None:
        """Forget the warm-up calls, before the version is served."""
        with self._lock:
            self._totals = Totals()

    def count_run(
        self, arrivals_ns: Sequence[int], rows: int, began_ns: int, fed_ns: int, ran_ns: int
    ) -> None:
        """Count a run whose answers have just been encoded. The model ran from `fed_ns` to `ran_ns`."""
        now_ns = time.monotonic_ns()
        calls = len(arrivals_ns)
        run_ns = ran_ns - fed_ns
        # Callers choose the rows, so large counts are rounded up to a power of two to bound the keys.
        rounded_rows = rows if rows <= _MAX_EXACT_ROWS else 1 << (rows - 1).bit_length()
        totals = self._totals
        with self._lock:
            for arrived_ns in arrivals_ns:
                totals.call.record(now_ns - arrived_ns)
                totals.queue.record(began_ns - arrived_ns)
            totals.input_ns += (fed_ns - began_ns) * calls
            totals.infer_ns += run_ns * calls
            totals.output_ns += (now_ns - ran_ns) * calls
            totals.compute.record(run_ns)
            totals.runs_by_rows[rounded_rows] += 1
            totals.ns_by_rows[rounded_rows] += run_ns
            totals.rows += rows
            totals.last_run = time.time()

    def count_failure(self, code: StatusCode, arrived_ns: int | None = None) -> None:
        with self._lock:
            self._totals.failures[code.name] += 1
            if arrived_ns:
                self._totals.failure_ns += time.monotonic_ns() - arrived_ns
