"""A model that is other models, wired together by the names of their tensors."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic_ns
from typing import Any, NamedTuple

from grpc import StatusCode

from graphferry.server.core.calls import Value, Values, job_on
from graphferry.server.core.contents import Tensor
from graphferry.server.core.job import Cancel, Job, Step
from graphferry.server.core.labelled import labelled
from graphferry.server.core.memory import Budget
from graphferry.server.core.scheduler import Policy, Retired, Scheduler, queue_is_full
from graphferry.server.core.signature import Signature, TensorSpec, fits
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError, as_status, cancelled


class Member(NamedTuple):
    name: str
    version: str  # "" follows the newest


Find = Callable[[Member], Scheduler]
"""Returns what serves a member now, or raises `StatusError`."""


@dataclass(frozen=True, eq=False)
class Stage:
    """What Triton calls a step. Both mappings are from the member's names to the ensemble's."""

    member: Member
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


class Ensemble:
    """A `Scheduler` with no thread: whoever answers one stage queues those that waited for it."""

    def __init__(
        self,
        name: str,
        version: str,
        signature: Signature,
        policy: Policy,
        stages: Sequence[Stage],
        find: Find,
        memory: Budget,
    ) -> None:
        """Each stage comes after those whose outputs it reads."""
        self.name = name
        self.version = version
        self.signature = signature
        self.policy = policy
        self.statistics = Statistics()
        self._stages = stages
        self._find = find
        self._memory = memory
        self._changed = threading.Condition()  # guards the rest
        self._runs: dict[Job[Any], _Run] = {}
        self._bytes = 0
        self._is_retired = False

    @property
    def is_running(self) -> bool:
        return not self._is_retired or bool(self._runs)

    def totals(self) -> Totals:
        return self.statistics.snapshot(queued_calls=len(self._runs))

    def submit(self, job: Job[Any]) -> None:
        run = self._new_run(job)
        with self._changed:
            if self._is_retired:
                raise Retired
            if len(self._runs) >= self.policy.max_calls or self._bytes + job.size > self.policy.max_bytes:
                raise queue_is_full(self.name, self.policy)
            self._runs[job] = run
            self._bytes += job.size
        run.advance()

    def cancel(self, job: Job[Any]) -> None:
        with self._changed:
            job.is_cancelled = True
            run = self._runs.get(job)
        if run:
            run.end(cancelled())

    def retire(self) -> None:
        with self._changed:
            self._is_retired = True

    def close(self) -> None:
        self.retire()
        for job in list(self._runs):
            self.cancel(job)
        with self._changed:
            self._changed.wait_for(lambda: not self._runs)

    def _new_run(self, job: Job[Any]) -> "_Run":
        # A member that keeps state must see every call of a sequence, whichever outputs are asked for.
        stages = self._stages if job.step else _needed(self._stages, job.plan.output_names)
        step = job.step and job.step._replace(ensemble=job.step.ensemble or (self.name, self.version))
        return _Run(job, step, stages, self._find, self._memory, partial(self._finish, job, monotonic_ns()))

    def _finish(self, job: Job[Any], began_ns: int, outcome: "Values | Exception") -> None:
        if isinstance(outcome, Retired):
            if not job.step and self._start_again(job):
                return
            outcome = StatusError(StatusCode.UNAVAILABLE, "a member got a new version in mid-call")
        try:
            if isinstance(outcome, Exception):
                raise outcome
            ran_ns = monotonic_ns()
            answer = job.encode([_output(spec, outcome[spec.name]) for spec in job.plan.outputs])
            self.statistics.count_run([job.arrived_ns], job.plan.rows, began_ns, began_ns, ran_ns)
        except Exception as error:
            answer = as_status(error)
            self.statistics.count_failure(answer.code, job.arrived_ns)
        with self._changed:
            del self._runs[job]
            self._bytes -= job.size
            self._changed.notify_all()
        job.reply(answer)

    def _start_again(self, job: Job[Any]) -> bool:
        with self._changed:
            if job.is_cancelled:
                return False
            run = self._runs[job] = self._new_run(job)
        run.advance()
        return True


class _Run:
    """One call on its way through the stages. It uses one version of each member, or ends with `Retired`."""

    def __init__(
        self,
        job: Job[Any],
        step: Step | None,
        stages: Sequence[Stage],
        find: Find,
        memory: Budget,
        finish: Callable[[Values | Exception], None],
    ) -> None:
        self._step = step  # for the members that keep state
        self._find = find
        self._memory = memory
        self._finish = finish
        self._lock = threading.Lock()  # guards the rest
        given = zip(job.plan.inputs, job.contents, strict=True)
        self._values = {spec.name: Value(spec.datatype, shape, raw) for (spec, shape), raw in given}
        self._waiting = list(stages)
        self._unanswered = len(stages)
        self._unwritten = {name for stage in stages for name in stage.outputs.values()}
        self._readers = Counter(job.plan.output_names)  # that each tensor still has
        self._readers.update(name for stage in stages for name in set(stage.inputs.values()))
        self._taken: dict[str, int] = {}  # from the budget, for each tensor that a stage wrote
        self._schedulers: dict[Member, Scheduler] = {}
        self._cancels: dict[Stage, Cancel] = {}
        self._has_ended = False

    def advance(self) -> None:
        """Queue each stage whose inputs have been written."""
        with self._lock:
            ready = [stage for stage in self._waiting if self._unwritten.isdisjoint(stage.inputs.values())]
            self._waiting = [stage for stage in self._waiting if stage not in ready]
        for stage in ready:
            try:
                self._queue(stage)
            except Exception as error:
                self.end(error if isinstance(error, Retired) else _blame(stage, as_status(error)))
                return

    def end(self, failure: Exception | None = None) -> None:
        with self._lock:
            if self._has_ended:
                return
            self._has_ended = True
            values, self._values = self._values, {}
            cancels, self._cancels = self._cancels, {}
            self._waiting = []
        for cancel in cancels.values():
            cancel()
        self._finish(failure or values)
        self._memory.give_back(sum(self._taken.values()))

    def _queue(self, stage: Stage) -> None:
        with self._lock:
            if self._has_ended:
                return
            if stage.member not in self._schedulers:
                self._schedulers[stage.member] = self._find(stage.member)
            scheduler = self._schedulers[stage.member]
            inputs = {  # An optional input of the ensemble may be absent.
                theirs: _fitted(self._values[ours], scheduler.signature.input(theirs))
                for theirs, ours in stage.inputs.items()
                if ours in self._values
            }
        outputs = [theirs for theirs, ours in stage.outputs.items() if self._readers[ours]]
        job = job_on(scheduler.signature, inputs, outputs, partial(self._take, stage))
        job.arrived_ns = monotonic_ns()
        if scheduler.policy.keeps_state:
            job.step = self._step
        scheduler.submit(job)
        with self._lock:
            has_ended = self._has_ended
            if not has_ended and not self._unwritten.isdisjoint(stage.outputs.values()):
                self._cancels[stage] = partial(scheduler.cancel, job)
        if has_ended:
            scheduler.cancel(job)

    def _take(self, stage: Stage, outcome: Values | StatusError) -> None:
        if isinstance(outcome, StatusError):
            self.end(_blame(stage, outcome))
            return
        written = {ours: outcome[theirs] for theirs, ours in stage.outputs.items() if self._readers[ours]}
        sizes = {name: len(value.raw) for name, value in written.items()}
        with self._lock:
            if self._has_ended:
                return
            self._cancels.pop(stage, None)
            self._free_inputs_of(stage)
            if has_room := self._memory.take(sum(sizes.values())):
                self._taken |= sizes
                self._values |= written
                self._unwritten.difference_update(stage.outputs.values())
                self._unanswered -= 1
            is_done = not self._unanswered
        if not has_room:
            message = "the server has no room for its outputs now (--memory-bytes)"
            self.end(_blame(stage, StatusError(StatusCode.RESOURCE_EXHAUSTED, message)))
        elif is_done:
            self.end()
        else:
            self.advance()

    def _free_inputs_of(self, stage: Stage) -> None:
        for name in set(stage.inputs.values()):
            self._readers[name] -= 1
            if not self._readers[name]:
                self._values.pop(name, None)
                self._memory.give_back(self._taken.pop(name, 0))


def _needed(stages: Sequence[Stage], outputs: Collection[str]) -> list[Stage]:
    wanted = set(outputs)
    needed = []
    for stage in reversed(stages):
        if not wanted.isdisjoint(stage.outputs.values()):
            needed.append(stage)
            wanted.update(stage.inputs.values())
    return needed[::-1]


def _fitted(value: Value, spec: TensorSpec) -> Value:
    """Add or drop a batch of one, between a model that has a batch axis and one that has none."""
    if spec.shape is not None:
        if fits((1, *value.shape), spec.shape):
            return value._replace(shape=(1, *value.shape))
        if fits(value.shape, (1, *spec.shape)):
            return value._replace(shape=value.shape[1:])
    return value


def _output(spec: TensorSpec, value: Value) -> Tensor:
    """A member's new version may differ from the one that was checked."""
    if value.datatype is not spec.datatype:
        message = f"output {spec.name!r} is {value.datatype.name}, but config.pbtxt says {spec.datatype.name}"
        raise StatusError(StatusCode.FAILED_PRECONDITION, message)
    return labelled(_fitted(value, spec).shape, value.raw, value.labels)


def _blame(stage: Stage, status: StatusError) -> StatusError:
    return StatusError(status.code, f"in member {stage.member.name!r}: {status}")
