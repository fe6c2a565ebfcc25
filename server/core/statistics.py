"""Counts and times of one model version's calls, taken once for each batch because that is cheaper."""

import copy
import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grpc import StatusCode

BOUNDS_NS = tuple(int(step * 10**power) for power in range(5, 11) for step in (1, 2.5, 5))  # 0.1 ms to 50 s


@dataclass(slots=True)
class Durations:
    buckets: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS_NS) + 1))
    total_ns: int = 0

    def add(self, ns: int) -> None:
        self.buckets[bisect_left(BOUNDS_NS, ns)] += 1
        self.total_ns += ns


@dataclass(slots=True)
class Totals:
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
    last_run: float = 0  # in seconds since 1970


class Statistics:
    """Times are from `time.monotonic_ns`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._totals = Totals()

    def snapshot(self) -> Totals:
        with self._lock:
            return copy.deepcopy(self._totals)

    def count_run(self, arrivals: Sequence[int], rows: int, began: int, fed: int, ran: int) -> None:
        totals, calls, now = self._totals, len(arrivals), time.monotonic_ns()
        size = rows if rows <= 1024 else 1 << (rows - 1).bit_length()  # callers choose it, so bound the keys
        with self._lock:
            for arrived in arrivals:
                totals.call.add(now - arrived)
                totals.queue.add(began - arrived)
            totals.input_ns += (fed - began) * calls
            totals.infer_ns += (ran - fed) * calls
            totals.output_ns += (now - ran) * calls
            totals.compute.add(ran - fed)
            totals.runs_by_rows[size] += 1
            totals.ns_by_rows[size] += ran - fed
            totals.rows += rows
            totals.last_run = time.time()

    def count_failure(self, code: StatusCode, arrived: int | None = None) -> None:
        with self._lock:
            self._totals.failures[code.name] += 1
            self._totals.failure_ns += time.monotonic_ns() - arrived if arrived else 0
