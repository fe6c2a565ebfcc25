"""The queue of one signature of a model's version, and which of its calls run when."""

import contextlib
import itertools
import logging
import math
import threading
from collections import OrderedDict, deque
from time import monotonic_ns, sleep
from typing import Any

from grpc import StatusCode

from graphferry.server.core.batch import Backend, Batch, NotByRows, RunAgain
from graphferry.server.core.cores import Cores
from graphferry.server.core.job import Job
from graphferry.server.core.pace import Pace
from graphferry.server.core.padding import calls_worth_running
from graphferry.server.core.scheduler import Policy, Retired, queue_is_full
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError, as_status, cancelled
from graphferry.server.core.threads import Threads

log = logging.getLogger(__name__)

Jobs = list[Job[Any]]

_STUCK_NS = 20_000_000  # calls do not queue behind a run this old while a core is free
_YIELD_S = 0.0002
_FINAL = (StatusCode.CANCELLED, StatusCode.UNAVAILABLE)  # no smaller batch would fare better


class Backlog:
    """The calls that a version has accepted and not yet answered, over all of its signatures."""

    def __init__(self, name: str) -> None:
        self.threads = Threads(f"model {name}")  # for the lanes that work it off
        self.lock = threading.Lock()
        self.calls = 0
        self.bytes = 0


class Batcher:
    """A `Scheduler`. A lane is a thread that runs one batch after another, for as long as calls are queued.

    A batch is the oldest call, and the queued calls that can be stacked on it. It never waits for more.
    """

    def __init__(
        self,
        name: str,
        version: str,
        backend: Backend,
        policy: Policy,
        cores: Cores,
        backlog: Backlog | None = None,
    ) -> None:
        """The policy's limits hold for all batchers that share the `backlog`, together."""
        self.name = name
        self.version = version
        self.signature = backend.signature
        self.policy = policy
        self.statistics = Statistics()
        self._backend = backend
        self._cores = cores
        self._may_stack = policy.max_rows > 0
        self._nearly_full_calls = policy.max_calls * 3 // 4
        self._pace = Pace(policy.is_on_cpu)
        self._has_ended = threading.Event()

        self._backlog = backlog or Backlog(name)
        self._lock = self._backlog.lock  # which also guards the rest
        self._queue: OrderedDict[Job[Any], None] = OrderedDict()  # a call can leave from its middle
        self._reruns: deque[Jobs] = deque()  # which go before the queue
        self._running: list[Batch] = []  # oldest first
        self._lanes = 0
        self._accepted_calls = 0
        self._is_retired = False

    @property
    def is_running(self) -> bool:
        return not self._has_ended.is_set()

    def totals(self) -> Totals:
        return self.statistics.snapshot(queued_calls=self._accepted_calls)

    def submit(self, job: Job[Any]) -> None:
        """Queue a call. If this raises, as with `Retired` or `StatusError`, the job gets no reply."""
        policy, backlog = self.policy, self._backlog
        with self._lock:
            if self._is_retired:
                raise Retired
            if backlog.calls >= policy.max_calls or backlog.bytes + job.size > policy.max_bytes:
                raise queue_is_full(self.name, policy)
            if not self._lanes or len(self._running) == self._lanes < self._most_lanes():
                self._open_lane()
            self._accepted_calls += 1
            backlog.calls += 1
            backlog.bytes += job.size
            self._queue[job] = None
            is_nearly_full = backlog.calls > self._nearly_full_calls
        if is_nearly_full:  # In a burst, the thread that accepts calls would leave the lanes no time.
            sleep(_YIELD_S)

    def cancel(self, job: Job[Any]) -> None:
        """Drop a call whose caller has gone. A run stops once all of its callers have."""
        with self._lock:
            job.is_cancelled = True
            if job not in self._queue:  # it is running, or has been answered
                for batch in self._running:
                    if not batch.is_abandoned and all(member.is_cancelled for member in batch.jobs):
                        batch.abandon()
                return
            del self._queue[job]
        self._fail(job, cancelled())

    def retire(self) -> None:
        """Take no more calls. The model is freed once those accepted have been answered."""
        with self._lock:
            if not self._is_retired and not self._lanes:
                self._open_lane()
            self._is_retired = True

    def close(self) -> None:
        """Cancel the calls that are left, and wait until the model has been freed."""
        self.retire()
        while self.is_running:  # a call on its way to a rerun is missed, so look again
            with self._lock:
                running = [batch.jobs for batch in self._running]
                jobs = list(itertools.chain(self._queue, *self._reruns, *running))
            for job in jobs:
                self.cancel(job)
            self._has_ended.wait(0.1)

    def _most_lanes(self) -> int:
        if self._backend.is_suspect:
            return 1
        if self.policy.borrows_cores and (self._pace.is_slow or self._is_stuck()):
            return max(self.policy.instances, self._lanes + self._cores.free)
        return self.policy.instances

    def _is_stuck(self) -> bool:
        return bool(self._running) and monotonic_ns() - self._running[0].began_ns > _STUCK_NS

    def _open_lane(self) -> None:
        self._backlog.threads.start(self._run_lane)
        self._lanes += 1
        self._cores.take()

    def _run_lane(self) -> None:
        while True:
            with self._lock:
                batch = self._next_batch()
                if batch is None:
                    self._lanes -= 1
                    self._cores.give_back()
                    is_last = self._is_retired and not self._lanes
                    break
            self._serve(batch)
        if is_last:
            try:
                self._backend.close()
            finally:  # or a shutdown would wait for ever
                self._backlog.threads.close()
                self._has_ended.set()

    def _next_batch(self) -> Batch | None:
        """Return None if this lane should close. Opens another if calls are left for it."""
        if not self._queue and not self._reruns:
            return None
        if self._lanes == len(self._queue) == 1 and not self._reruns:  # the common case, made quick
            jobs, spare_lanes = [self._queue.popitem()[0]], 0
        elif (spare_lanes := self._most_lanes() - self._lanes) < 0:
            return None
        else:
            jobs = self._reruns.popleft() if self._reruns else self._take_from_queue(spare_lanes)
        are_calls_left = bool(self._queue or self._reruns)
        is_alone = len(jobs) == 1 and not are_calls_left and self._cores.free == self._cores.count - 1
        batch = Batch(
            jobs, has_all_cores=is_alone, is_slow=self._pace.is_slow, is_on_cpu=self.policy.is_on_cpu
        )
        sizes = self._backend.batch_sizes
        if sizes and self._may_stack and (len(jobs) > 1 or self.policy.has_proven_rows):
            batch.pad(sizes)
        self._running.append(batch)
        if are_calls_left and spare_lanes:
            with contextlib.suppress(RuntimeError):  # the system has no thread to spare
                self._open_lane()
        return batch

    def _take_from_queue(self, spare_lanes: int) -> Jobs:
        """Take no more than an equal share, if other lanes could run the rest meanwhile."""
        share = math.ceil(len(self._queue) / (1 + spare_lanes))
        first, _ = self._queue.popitem(last=False)
        jobs = [first]
        key = first.plan.stack_key
        if key is None or not self._may_stack or share == 1:
            return jobs
        share = min(share, self._backend.most_calls)
        sizes = self._backend.batch_sizes
        rows_left = (sizes[-1] if sizes else self.policy.max_rows) - first.plan.rows
        bytes_left = self._pace.max_batch_bytes - first.size
        for job in self._queue:
            if job.plan.stack_key == key and (not job.plan.shared or _agree(first, job)):
                rows_left -= job.plan.rows
                bytes_left -= job.size
                if rows_left < 0 or bytes_left < 0 or len(jobs) == share:
                    break
                jobs.append(job)
        if sizes and self._pace.is_slow:
            del jobs[calls_worth_running([job.plan.rows for job in jobs], sizes) :]
        for job in jobs[1:]:
            del self._queue[job]
        return jobs

    def _serve(self, batch: Batch) -> None:
        """Give every call of the batch its reply, or a place among the reruns."""
        jobs = batch.jobs
        failure = None
        try:
            if all(job.is_cancelled for job in jobs):
                raise cancelled()
            self._backend.run(batch)
        except RunAgain:
            pass
        except NotByRows as reason:
            self._may_stack = False
            log.error("batching is now off for model %r: %s", self.name, reason)
        except Exception as error:
            failure = as_status(error)

        if batch.answers:
            self._answer(batch)
        elif failure and (len(batch.run_rows) == 1 or failure.code in _FINAL):
            with self._lock:
                self._running.remove(batch)
            for job in jobs:
                self._fail(job, failure)
        else:  # halve the batch until the call that fails is alone, and then take its padding away
            if failure and len(jobs) == 1:
                jobs[0].has_failed_padded = True
            middle = len(jobs) // 2
            with self._lock:
                self._running.remove(batch)
                self._reruns.extendleft(half for half in (jobs[middle:], jobs[:middle]) if half)

    def _answer(self, batch: Batch) -> None:
        jobs = batch.jobs
        size = sum([job.size for job in jobs])
        self._pace.learn(size, batch.ran_ns - batch.fed_ns)
        arrivals_ns = [job.arrived_ns for job in jobs]
        self.statistics.count_run(arrivals_ns, sum(batch.rows), batch.began_ns, batch.fed_ns, batch.ran_ns)
        with self._lock:
            self._running.remove(batch)
            self._accepted_calls -= len(jobs)
            self._backlog.calls -= len(jobs)
            self._backlog.bytes -= size
        for job, answer in zip(jobs, batch.answers, strict=True):
            job.reply(answer)

    def _fail(self, job: Job[Any], status: StatusError) -> None:
        with self._lock:
            self._accepted_calls -= 1
            self._backlog.calls -= 1
            self._backlog.bytes -= job.size
        self.statistics.count_failure(status.code, job.arrived_ns)
        job.reply(status)


def _agree(first: Job[Any], second: Job[Any]) -> bool:
    """Whether two calls with one key give the same thresholds, and the like."""
    return all(first.contents[position] == second.contents[position] for position in first.plan.shared)
