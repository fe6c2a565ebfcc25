"""The queue of one signature of a model's version, and the threads that run it."""

import itertools
import logging
import sys
import threading
from collections import OrderedDict
from dataclasses import dataclass
from time import monotonic_ns
from typing import Any

from grpc import StatusCode

from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.runner import Instance, Interrupt
from graphferry.server.core.cores import Cores
from graphferry.server.core.datatypes import Array
from graphferry.server.core.job import Job
from graphferry.server.core.model import Model, failure_status
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError, as_status

log = logging.getLogger(__name__)

Batch = list[Job[Any]]  # calls from different protocols can share a run

_BATCH_BUDGET_NS = 100_000_000  # a batch runs on while any of its callers waits, and holds up all others
_BATCH_BUDGET_RUNS = 4  # of the model's quickest, or one that is slow even for one row would never batch
_CACHED_BYTES = 1 << 20
_MAX_BATCH_BYTES = 256 << 20


class Retired(Exception):
    """This version takes no more calls."""


@dataclass(frozen=True)
class Policy:
    max_rows: int  # in a batch; 0 runs every call alone
    instances: int  # runs that may overlap
    cores: int  # that a run keeps busy; 0 on a GPU
    max_calls: int  # accepted and not yet answered
    max_bytes: int  # of those calls


class Batcher:
    """Each instance of the model has a thread.

    A free thread runs the oldest call, together with the queued calls that can be stacked on it. It never
    waits for more to arrive.
    """

    def __init__(self, name: str, version: str, model: Model, policy: Policy, cores: Cores) -> None:
        self.name = name
        self.version = version
        self.signature = model.signature
        self.policy = policy
        self.statistics = Statistics()
        self._cores = cores
        self._may_stack = policy.max_rows > 0
        self._batch_size = _BatchSize(is_on_cpu=policy.cores > 0)

        self._lock = threading.Lock()  # guards the rest of this paragraph
        self._wake = threading.Condition(self._lock)
        self._queue: OrderedDict[Job[Any], None] = OrderedDict()  # a call can leave from its middle
        self._runs: dict[Interrupt, Batch] = {}
        self._accepted_calls = 0
        self._accepted_bytes = 0
        self._idle_threads = 0
        self._is_retired = False

        # Only the threads hold the model, so it is freed when they end.
        self._threads = [
            threading.Thread(target=self._work, args=[model.instance()], name=f"model {name}", daemon=True)
            for _ in range(policy.instances)
        ]
        for thread in self._threads:
            thread.start()

    @property
    def is_running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def totals(self) -> Totals:
        return self.statistics.snapshot(queued_calls=self._accepted_calls)

    def submit(self, job: Job[Any]) -> None:
        """Queue a call. If this raises, `Retired` or `StatusError`, the job gets no reply."""
        policy = self.policy
        with self._lock:
            if self._is_retired:
                raise Retired
            if self._accepted_calls >= policy.max_calls or self._accepted_bytes + job.size > policy.max_bytes:
                limits = f"{policy.max_calls} calls or {policy.max_bytes} bytes"
                message = f"the queue of model {self.name!r} is full ({limits})"
                raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
            self._accepted_calls += 1
            self._accepted_bytes += job.size
            self._queue[job] = None
            if self._idle_threads:
                self._idle_threads -= 1
                self._wake.notify()

    def cancel(self, job: Job[Any]) -> None:
        """Drop a call whose caller has gone. A run stops once all of its callers have."""
        with self._lock:
            job.is_cancelled = True
            for interrupt, batch in self._runs.items():
                if all(member.is_cancelled for member in batch):
                    interrupt.set()
            if job not in self._queue:  # it is running, or has been answered
                return
            del self._queue[job]
        self._fail(job, _cancelled())

    def retire(self) -> None:
        """Take no more calls. The threads end when they have answered those accepted."""
        with self._lock:
            self._is_retired = True
            self._wake.notify_all()

    def close(self) -> None:
        """Cancel the calls that are left, and wait for the threads."""
        self.retire()
        while self.is_running:  # a call on its way from the queue to a run is missed, so look again
            with self._lock:
                jobs = list(itertools.chain(self._queue, *self._runs.values()))
            for job in jobs:
                self.cancel(job)
            for thread in self._threads:
                thread.join(0.1)

    def _work(self, instance: Instance) -> None:
        cores = self.policy.cores
        while self._wait_for_a_call():
            # Wait for the cores first, so that the batch includes the calls that arrive meanwhile.
            if cores:
                self._cores.take(cores)
            try:
                self._serve(instance, self._next_batch())
            finally:
                self._cores.give_back(cores)

    def _wait_for_a_call(self) -> bool:
        """Return False when no call will come any more."""
        with self._lock:
            while not self._queue and not self._is_retired:
                self._idle_threads += 1
                self._wake.wait()
            return bool(self._queue)

    def _next_batch(self) -> Batch:
        with self._lock:
            if not self._queue:  # another thread was quicker, or the caller has gone
                return []
            first, _ = self._queue.popitem(last=False)
            key = first.plan.stack_key
            if key is None or not self._may_stack:
                return [first]
            rows_left = self.policy.max_rows - first.plan.rows
            bytes_left = self._batch_size.max_bytes - first.size
            others = []
            for job in self._queue:
                if job.plan.stack_key == key and (not job.plan.shared or _agree(first, job)):
                    rows_left -= job.plan.rows
                    bytes_left -= job.size
                    if rows_left < 0 or bytes_left < 0:
                        break
                    others.append(job)
            for job in others:
                del self._queue[job]
            return [first, *others]

    def _serve(self, instance: Instance, batch: Batch) -> None:
        """Give every call of the batch its reply."""
        interrupt = Interrupt()
        with self._lock:
            cancelled = [job for job in batch if job.is_cancelled]
            jobs = [job for job in batch if not job.is_cancelled]
            self._runs[interrupt] = jobs
        for job in cancelled:
            self._fail(job, _cancelled())

        outcome: list[Any] | StatusError
        try:
            outcome = self._run(instance, jobs, interrupt) if jobs else []
        except RuntimeFailure as failure:
            outcome = failure_status(failure)
        except Exception as error:
            outcome = as_status(error)
        with self._lock:
            del self._runs[interrupt]

        if not isinstance(outcome, StatusError):
            self._release(jobs)
            for job, answer in zip(jobs, outcome, strict=True):
                job.reply(answer)
        elif len(jobs) == 1:
            self._fail(jobs[0], outcome)
        else:  # halve the batch until the call that fails is alone
            middle = len(jobs) // 2
            self._serve(instance, jobs[:middle])
            self._serve(instance, jobs[middle:])

    def _run(self, instance: Instance, jobs: Batch, interrupt: Interrupt) -> list[Any]:
        """Run the model once, and return each job's encoded answer."""
        first = jobs[0]
        is_alone = len(jobs) == 1
        rows = sum([job.plan.rows for job in jobs])

        began_ns = monotonic_ns()
        if is_alone:
            feeds = first.plan.feeds(first.contents)
        else:
            feeds = first.plan.stacked_feeds([job.contents for job in jobs], rows)
        fed_ns = monotonic_ns()
        arrays = instance.run(first.plan.output_names, feeds, interrupt)
        ran_ns = monotonic_ns()
        answers = [first.encode(arrays)] if is_alone else self._unstack(jobs, arrays, rows)

        self._batch_size.learn(sum([job.size for job in jobs]), ran_ns - fed_ns)
        self.statistics.count_run([job.arrived_ns for job in jobs], rows, began_ns, fed_ns, ran_ns)
        return answers

    def _unstack(self, jobs: Batch, arrays: list[Array], rows: int) -> list[Any]:
        """Encode each job's own rows of the outputs."""
        if any(array.shape[:1] != (rows,) for array in arrays):
            self._may_stack = False
            reason = "its outputs do not have a row for each input row"
            log.error("batching is now off for model %r: %s", self.name, reason)
            raise StatusError(StatusCode.INTERNAL, "the outputs cannot be split by rows")
        answers = []
        start = 0
        for job in jobs:
            end = start + job.plan.rows
            answers.append(job.encode([array[start:end] for array in arrays]))
            start = end
        return answers

    def _fail(self, job: Job[Any], status: StatusError) -> None:
        self._release([job])
        self.statistics.count_failure(status.code, job.arrived_ns)
        job.reply(status)

    def _release(self, jobs: Batch) -> None:
        """Make room in the queue."""
        with self._lock:
            self._accepted_calls -= len(jobs)
            self._accepted_bytes -= sum([job.size for job in jobs])


class _BatchSize:
    """How many bytes of calls the next batch may take, going by the speed of the last run."""

    def __init__(self, is_on_cpu: bool) -> None:
        self.max_bytes = _CACHED_BYTES
        self._is_on_cpu = is_on_cpu
        self._quickest_ns = sys.maxsize

    def learn(self, size: int, duration_ns: int) -> None:
        duration_ns += 1  # a coarse clock can give 0
        self._quickest_ns = min(self._quickest_ns, duration_ns)
        budget_ns = max(_BATCH_BUDGET_NS, _BATCH_BUDGET_RUNS * self._quickest_ns)
        bytes_within_budget = size * budget_ns // duration_ns
        # Under a nanosecond a byte, copying is most of the work, so keep the batch in the CPU's cache.
        is_mostly_copying = self._is_on_cpu and duration_ns < size
        self.max_bytes = min(bytes_within_budget, _CACHED_BYTES if is_mostly_copying else _MAX_BATCH_BYTES)


def _agree(first: Job[Any], second: Job[Any]) -> bool:
    """Whether two calls with one key give the same thresholds, and the like."""
    return all(first.contents[position] == second.contents[position] for position in first.plan.shared)


def _cancelled() -> StatusError:
    return StatusError(StatusCode.CANCELLED, "the call ended before its turn")
