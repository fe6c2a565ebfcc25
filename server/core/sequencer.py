"""Running the steps of each sequence in turn, each on the state that the one before it left."""

from dataclasses import replace
from functools import partial
from typing import Any

from grpc import StatusCode

from graphferry.server.core.contents import Tensor
from graphferry.server.core.job import Job, Step
from graphferry.server.core.plan import Plan
from graphferry.server.core.scheduler import Retired, Scheduler, queue_is_full
from graphferry.server.core.sequences import Sequence, Store, Table, size_of
from graphferry.server.core.statistics import Totals
from graphferry.server.core.status import StatusError, as_status, cancelled, stopping
from graphferry.server.core.stepping import Stepping, checked_step

Result = tuple[Any, list[Tensor]]  # of a step: the caller's answer, and the next state
Failures = list[tuple[Job[Any], StatusError]]


class Sequencer:
    """A `Scheduler` that gives the model's own one step of each sequence at a time.

    The state stays here, and changes only when a step has its answer, so a run may be repeated.
    A step that fails ends its sequence: the steps after it would otherwise run on a state that lacks it.
    """

    def __init__(self, model: Scheduler, stepping: Stepping, store: Store, idle_seconds: float) -> None:
        self.name = model.name
        self.version = model.version
        self.signature = stepping.signature
        self.policy = replace(model.policy, keeps_state=True, idle_seconds=idle_seconds)
        self.statistics = model.statistics
        self._model = model
        self._stepping = stepping

        self._lock = store.lock  # guards the rest, and is never held while calling the model or a reply
        self._accepted: dict[Job[Any], Sequence] = {}
        self._accepted_bytes = 0
        self._is_retired = False
        with self._lock:
            self._table = Table(store, self.name, self.version, idle_seconds)

    @property
    def is_running(self) -> bool:
        return self._model.is_running

    def totals(self) -> Totals:
        return replace(
            self._model.totals(),
            queued_calls=len(self._accepted),
            sequences=len(self._table.open),
            state_bytes=self._table.bytes,
        )

    def submit(self, job: Job[Any]) -> None:
        step = checked_step(job.step, self.name)
        self._stepping.check(job.plan, step)
        with self._lock:
            if self._is_retired:
                raise Retired
            sequence = self._accept(job, step)
            is_its_turn = len(sequence.steps) == 1
        if is_its_turn:
            self._run(sequence, job)

    def miss(self, step: Step, status: StatusError) -> None:
        """End the sequence of a step that was refused on its way here."""
        with self._lock:
            self._miss(step, status)

    def cancel(self, job: Job[Any]) -> None:
        with self._lock:
            job.is_cancelled = True
            sequence = self._accepted.get(job)
            if sequence is None:  # it has its reply
                return
            failures = self._drop_steps_after(sequence, job, cancelled())
            run = sequence.run if job is sequence.steps[0] else None
            if job is not sequence.steps[0]:
                failures.insert(0, (self._release(sequence.steps.pop()), cancelled()))
        if run:
            self._model.cancel(run)
        self._fail(failures)

    def retire(self) -> None:
        with self._lock:
            if not self._is_retired:
                self._is_retired = True
                self._table.retire()
            is_drained = not self._accepted
        if is_drained:  # otherwise the last step does this, since those that wait still need the model
            self._model.retire()

    def close(self) -> None:
        self.retire()
        with self._lock:
            jobs = list(self._accepted)
        for job in jobs:
            self.cancel(job)
        self._model.close()

    def _accept(self, job: Job[Any], step: Step) -> Sequence:
        policy = self.policy
        if len(self._accepted) >= policy.max_calls or self._accepted_bytes + job.size > policy.max_bytes:
            refusal = queue_is_full(self.name, policy)
            self._miss(step, refusal)
            raise refusal
        if step.is_start:
            sequence = self._table.start(step, self._stepping.initial_state)
        else:
            sequence = self._table.resume(step)
        sequence.steps.append(job)
        self._accepted[job] = sequence
        self._accepted_bytes += job.size
        if step.is_end:
            self._table.close(sequence)
        return sequence

    def _miss(self, step: Step, status: StatusError) -> None:
        if sequence := self._table.open.get(step.sequence_id):
            self._table.close(sequence, _why_lost(status))

    def _run(self, sequence: Sequence, job: Job[Any]) -> None:
        """Give a sequence's first step to the model."""
        assert job.step
        try:
            plan, contents = self._stepping.call(job.plan, job.contents, job.step, sequence.state)
            encode = partial(self._encode, sequence, job, plan)
            size = job.size + sequence.size
            run = Job(plan, contents, size, encode, partial(self._finish, sequence), job.step, job.arrived_ns)
            with self._lock:
                sequence.run = run
                run.is_cancelled = job.is_cancelled
            self._model.submit(run)
        except Exception as error:
            status = stopping() if isinstance(error, Retired) else as_status(error)
            self.statistics.count_failure(status.code, job.arrived_ns)
            self._finish(sequence, status)

    def _encode(self, sequence: Sequence, job: Job[Any], plan: Plan, outputs: list[Tensor]) -> Result:
        assert job.step
        state = []
        if not job.step.is_end:
            state = self._stepping.next_state(plan, outputs)
            with self._lock:
                self._table.resize(sequence, size_of(state))
        answer = job.encode(outputs[: len(job.plan.outputs)])
        return answer, [Tensor(shape, bytes(raw)) for shape, raw in state]

    def _finish(self, sequence: Sequence, result: Result | StatusError) -> None:
        """Reply to the step that ran, and go on to the next."""
        failures: Failures = []
        with self._lock:
            job = sequence.steps[0]
            if isinstance(result, StatusError):
                answer = result
                failures = self._drop_steps_after(sequence, job, result)
            else:
                answer, sequence.state = result
            self._release(sequence.steps.popleft())
            sequence.run = None
            next_job = sequence.steps[0] if sequence.steps else None
            if next_job is None:
                self._table.rest(sequence)
            is_drained = self._is_retired and not self._accepted
        job.reply(answer)
        self._fail(failures)
        if next_job:
            self._run(sequence, next_job)
        elif is_drained:
            self._model.retire()

    def _drop_steps_after(self, sequence: Sequence, job: Job[Any], status: StatusError) -> Failures:
        """End a sequence whose step `job` will have no answer."""
        why = _why_lost(status)
        self._table.close(sequence, why)
        failures = []
        while sequence.steps[-1] is not job:
            failures.append((self._release(sequence.steps.pop()), self._table.no_state(sequence.id, why)))
        return failures[::-1]

    def _release(self, job: Job[Any]) -> Job[Any]:
        del self._accepted[job]
        self._accepted_bytes -= job.size
        return job

    def _fail(self, failures: Failures) -> None:
        for job, status in failures:
            self.statistics.count_failure(status.code, job.arrived_ns)
            job.reply(status)


def _why_lost(status: StatusError) -> str:
    if status.code is StatusCode.CANCELLED:
        return "an earlier step was cancelled"
    return f"an earlier step failed with {status.code.name} ({str(status)[:200]})"
