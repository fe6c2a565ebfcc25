"""One version of a model at work: its queue, and the threads that run it."""

import itertools
import logging
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic_ns

from grpc import StatusCode

from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.runner import Instance, Interrupt
from graphferry.server.core.contents import Raw
from graphferry.server.core.cores import Cores
from graphferry.server.core.datatypes import Array
from graphferry.server.core.model import Model, failure_status
from graphferry.server.core.plan import Plan
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status
from graphferry.server.protocols.open_inference.messages import write_response

log = logging.getLogger(__name__)

Reply = Callable[[bytes | StatusError], None]
"""Takes a serialized response or a status. It is called once, on any thread, and must not raise."""

_BATCH_BUDGET_NS = 100_000_000  # a batch runs on while any of its callers waits, and holds up all others
_BATCH_BUDGET_RUNS = 4  # of the model's quickest, or one that is slow even for one row would never batch
_CACHED_BYTES = 1 << 20
_MAX_BATCH_BYTES = 256 << 20


class Retired(Exception):
    """This version takes no more calls."""


@dataclass(frozen=True)
class Policy:
    max_rows: int  # in a batch; 0 runs every call alone
    instances: int
    cores: int  # that a run keeps busy
    max_calls: int  # accepted and not yet answered
    max_bytes: int


@dataclass(slots=True, eq=False)
class Job:
    plan: Plan
    contents: list[Raw]
    id: str
    size: int  # of the request, in bytes
    reply: Reply
    arrived_ns: int
    cancelled: bool = False


class Batcher:
    """A free instance runs the oldest call together with those that fit it. It never waits for more."""

    def __init__(self, name: str, version: str, model: Model, policy: Policy, cores: Cores) -> None:
        self.name, self.version, self.signature, self.policy = name, version, model.signature, policy
        self.statistics = Statistics()
        self.call_count = 0
        self._cores = cores
        self._lock = threading.Lock()
        self._wake = threading.Condition(self._lock)
        self._queue: OrderedDict[Job, None] = OrderedDict()
        self._runs: dict[Interrupt, list[Job]] = {}
        self._byte_count = self._idle_count = 0
        self._batch_bytes, self._quickest_ns = _CACHED_BYTES, sys.maxsize
        self._may_stack = policy.max_rows > 0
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

    def submit(self, job: Job) -> None:
        policy = self.policy
        with self._lock:
            if self._is_retired:
                raise Retired
            if self.call_count >= policy.max_calls or self._byte_count + job.size > policy.max_bytes:
                limits = f"{policy.max_calls} calls or {policy.max_bytes} bytes"
                raise StatusError(
                    StatusCode.RESOURCE_EXHAUSTED, f"the queue of model {self.name!r} is full ({limits})"
                )
            self.call_count += 1
            self._byte_count += job.size
            self._queue[job] = None
            if self._idle_count:
                self._idle_count -= 1
                self._wake.notify()

    def cancel(self, job: Job) -> None:
        """Drop a call whose caller has gone. A run stops once all of its callers have."""
        with self._lock:
            job.cancelled = True
            for interrupt, jobs in self._runs.items():
                if all(job.cancelled for job in jobs):
                    interrupt.set()
            if job not in self._queue:
                return
            del self._queue[job]
        self._fail(job, _gone())

    def retire(self) -> None:
        """Take no more calls. The threads end when they have answered those accepted."""
        with self._lock:
            self._is_retired = True
            self._wake.notify_all()

    def close(self) -> None:
        """Cancel the calls that are left, and wait for the threads."""
        self.retire()
        while self.is_running:
            with self._lock:
                jobs = list(itertools.chain(self._queue, *self._runs.values()))
            for job in jobs:
                self.cancel(job)
            for thread in self._threads:
                thread.join(0.1)

    def _work(self, model: Instance) -> None:
        while self._wait_for_a_call():
            self._take_a_turn(model)

    def _wait_for_a_call(self) -> bool:
        with self._lock:
            while not self._queue and not self._is_retired:
                self._idle_count += 1
                self._wake.wait()
            return bool(self._queue)

    def _take_a_turn(self, model: Instance) -> None:
        if cores := self.policy.cores:
            self._cores.take(cores)
        try:
            self._serve(model, self._next_batch())
        finally:
            self._cores.give_back(cores)

    def _next_batch(self) -> list[Job]:
        with self._lock:
            if not self._queue:
                return []
            first, _ = self._queue.popitem(last=False)
            batch, key = [first], first.plan.stack_key
            if key is not None and self._may_stack:
                rows_left, bytes_left = self.policy.max_rows - first.plan.rows, self._batch_bytes - first.size
                for job in self._queue:
                    if job.plan.stack_key == key:
                        rows_left -= job.plan.rows
                        bytes_left -= job.size
                        if rows_left < 0 or bytes_left < 0:
                            break
                        batch.append(job)
                for job in batch[1:]:
                    del self._queue[job]
            return batch

    def _serve(self, model: Instance, batch: list[Job]) -> None:
        interrupt = Interrupt()
        with self._lock:
            gone = [job for job in batch if job.cancelled]
            jobs = self._runs[interrupt] = [job for job in batch if not job.cancelled]
        for job in gone:
            self._fail(job, _gone())
        try:
            answers = self._run(model, jobs, interrupt) if jobs else []
        except RuntimeFailure as failure:
            answers = failure_status(failure)
        except Exception as error:
            answers = as_status(error)
        with self._lock:
            del self._runs[interrupt]

        if not isinstance(answers, StatusError):
            self._release(jobs)
            for job, answer in zip(jobs, answers, strict=True):
                job.reply(answer)
        elif len(jobs) == 1:
            self._fail(jobs[0], answers)
        else:  # halve the batch until the culprit stands alone
            self._serve(model, jobs[: len(jobs) // 2])
            self._serve(model, jobs[len(jobs) // 2 :])

    def _run(self, model: Instance, jobs: list[Job], interrupt: Interrupt) -> list[bytes] | StatusError:
        plan, rows = jobs[0].plan, sum([job.plan.rows for job in jobs])
        began = monotonic_ns()
        if len(jobs) == 1:
            feeds = plan.feeds(jobs[0].contents)
        else:
            feeds = plan.stacked_feeds([job.contents for job in jobs], rows)
        fed = monotonic_ns()
        arrays = model.run(plan.output_names, feeds, interrupt)
        ran = monotonic_ns()
        if len(jobs) == 1:
            answers = [write_response(self.name, self.version, jobs[0].id, plan, arrays)]
        elif all(array.shape[:1] == (rows,) for array in arrays):
            answers = self._unstack(jobs, arrays)
        else:
            self._may_stack = False
            log.error(
                "batching is now off for model %r: its outputs do not have a row for each input row",
                self.name,
            )
            return StatusError(StatusCode.INTERNAL, "the outputs cannot be split by rows")

        self._size_batches(sum([job.size for job in jobs]), ran - fed + 1)
        self.statistics.count_run([job.arrived_ns for job in jobs], rows, began, fed, ran)
        return answers

    def _size_batches(self, size: int, ns: int) -> None:
        """Learn from a run how many bytes of requests the next should take."""
        self._quickest_ns = min(self._quickest_ns, ns)
        budget_ns = max(_BATCH_BUDGET_NS, _BATCH_BUDGET_RUNS * self._quickest_ns)
        # Under a nanosecond a byte, copying is most of the work, so keep the batch in the CPU's cache.
        most = _CACHED_BYTES if self.policy.cores and ns < size else _MAX_BATCH_BYTES
        self._batch_bytes = min(most, size * budget_ns // ns)

    def _unstack(self, jobs: list[Job], arrays: list[Array]) -> list[bytes]:
        answers, end = [], 0
        for job in jobs:
            start, end = end, end + job.plan.rows
            own = [array[start:end] for array in arrays]
            answers.append(write_response(self.name, self.version, job.id, job.plan, own))
        return answers

    def _fail(self, job: Job, refusal: StatusError) -> None:
        self._release([job])
        self.statistics.count_failure(refusal.code, job.arrived_ns)
        job.reply(refusal)

    def _release(self, jobs: list[Job]) -> None:
        with self._lock:
            self.call_count -= len(jobs)
            self._byte_count -= sum([job.size for job in jobs])


def _gone() -> StatusError:
    return StatusError(StatusCode.CANCELLED, "the call ended before its turn")
