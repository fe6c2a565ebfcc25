"""What takes the calls to one signature of a model's version."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from grpc import StatusCode

from graphferry.server.core.job import Job, Step
from graphferry.server.core.signature import Signature
from graphferry.server.core.statistics import Statistics, Totals
from graphferry.server.core.status import StatusError


class Retired(Exception):
    """This version takes no more calls."""


@dataclass(frozen=True)
class Policy:
    max_rows: int  # in a batch; 0 runs every call alone
    instances: int  # runs that may always overlap
    borrows_cores: bool  # whether more may, on cores that are free
    is_on_cpu: bool
    max_calls: int  # accepted and not yet answered
    max_bytes: int  # of those calls
    has_proven_rows: bool = False  # so even a lone call may be padded; config.pbtxt's word is not enough
    keeps_state: bool = False  # between the calls of a sequence
    idle_seconds: float = 0  # after which it drops a sequence
    stateful_members: tuple[tuple[str, str], ...] = ()  # of an ensemble, at any depth, by name and version


class Scheduler(Protocol):
    """A `Batcher` runs the model. Every other kind passes its calls on to schedulers."""

    name: str
    version: str
    signature: Signature
    policy: Policy
    statistics: Statistics

    @property
    def is_running(self) -> bool:
        """False once it has been retired and has answered its last call."""

    def totals(self) -> Totals: ...

    def submit(self, job: Job[Any]) -> None:
        """Queue a call without waiting. If this raises, as with `Retired`, the job gets no reply."""

    def cancel(self, job: Job[Any]) -> None:
        """Drop a call whose caller has gone. It still gets its one reply."""

    def retire(self) -> None:
        """Take no more calls. Those accepted are still answered."""

    def close(self) -> None:
        """Cancel the calls that are left, and wait until nothing runs."""


@runtime_checkable
class KeepsState(Protocol):
    """What a scheduler whose policy has `keeps_state` can do besides."""

    def miss(self, step: Step, status: StatusError) -> None:
        """End the sequence of a step that was refused before `submit`, with more steps on their way."""


def queue_is_full(name: str, policy: Policy) -> StatusError:
    limits = f"{policy.max_calls} calls or {policy.max_bytes} bytes"
    return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the queue of model {name!r} is full ({limits})")
