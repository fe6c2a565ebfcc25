"""One model's recent crashes: which call is to blame, and how long it waits for its next worker."""

import math
from time import monotonic

from grpc import StatusCode

from graphferry.server.core.batch import Batch, RunAgain
from graphferry.server.core.status import StatusError
from graphferry.server.workers.worker import WorkerDied

_DEATHS_OF_A_CULPRIT = 2  # the first may have been an earlier call's doing, or a lack of memory
_MAX_DEATHS = 6  # of a call that was never shown to be their cause
_SUSPECT_S = 60
_FIRST_PENALTY_S = 0.125
_LONGEST_PENALTY_S = 1
_FORGIVEN_S = 2


class Crashes:
    """Each crash that is the model's own doing earns a penalty, which doubles until a run succeeds.

    Time pays penalties off, and only a debt of more than `_FORGIVEN_S` is waited for. So an occasional bad
    call delays nobody, while a stream of them leaves the cores to other models.
    """

    def __init__(self) -> None:
        self._crashed_at = -math.inf
        self._paid_at = -math.inf
        self._penalty_s = _FIRST_PENALTY_S

    @property
    def are_recent(self) -> bool:
        return monotonic() < self._crashed_at + _SUSPECT_S

    @property
    def most_calls(self) -> int:
        """In a batch. Each halving of one costs a worker, so they start small, and double each second."""
        return 1 << int(min(monotonic() - self._crashed_at, 30))

    @property
    def pause_s(self) -> float:
        return max(0, self._paid_at - _FORGIVEN_S - monotonic())

    def note(self) -> None:
        self._crashed_at = monotonic()

    def back_off(self) -> None:
        self._paid_at = max(self._paid_at, monotonic()) + self._penalty_s
        self._penalty_s = min(2 * self._penalty_s, _LONGEST_PENALTY_S)

    def note_success(self) -> None:
        self._penalty_s = _FIRST_PENALTY_S

    def verdict(self, batch: Batch, death: WorkerDied, *, has_run: bool) -> Exception:
        """Fail a call only once it has crashed a worker in which nothing else ran."""
        if len(batch.jobs) > 1:
            return RunAgain()
        job = batch.jobs[0]
        job.deaths += 1
        job.has_aborted = has_run and death.cause in ("SIGABRT", "exit")
        if has_run and death.is_crash and death.was_alone:
            self.back_off()
            if job.deaths >= _DEATHS_OF_A_CULPRIT:
                return StatusError(StatusCode.INTERNAL, f"the model crashed on these inputs: {death}")
        if has_run and job.deaths > _DEATHS_OF_A_CULPRIT:  # perhaps the system kills it for its memory
            self.note()
        if job.deaths >= _MAX_DEATHS:
            self.back_off()
            return StatusError(StatusCode.UNAVAILABLE, f"this call was tried {job.deaths} times, and {death}")
        return RunAgain()


def has_died_twice(batch: Batch) -> bool:
    return len(batch.jobs) == 1 and batch.jobs[0].deaths >= _DEATHS_OF_A_CULPRIT
