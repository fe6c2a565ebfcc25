"""The sequences that a server has: how many, their memory, when they expire and why they were lost."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from time import monotonic_ns, sleep
from typing import Any

from grpc import StatusCode

from graphferry.server.core.contents import Tensor
from graphferry.server.core.job import Job, Step
from graphferry.server.core.memory import Budget
from graphferry.server.core.status import StatusError, invalid

SequenceId = int | str

_SWEEP_S = 0.25
_REMEMBERED_LOSSES = 10_000


@dataclass(slots=True, eq=False)
class Sequence:
    """It is open while it takes more steps, and holds its memory until the last of them has its reply."""

    id: SequenceId
    ensemble: tuple[str, str] | None  # through which its steps come
    state: list[Tensor]
    size: int = 0  # what it has taken of the limit on state
    steps: deque[Job[Any]] = field(default_factory=deque)  # that have no reply yet; the first one runs
    run: Job[Any] | None = None  # the model's call for that one
    started_ns: int = field(default_factory=monotonic_ns)
    answered_ns: int = 0  # of its last step


class Store:
    """What the sequences of all models share. `lock` guards it, its tables and their sequences."""

    def __init__(self, max_sequences: int, max_bytes: int, memory: Budget) -> None:
        self.lock = threading.Lock()
        self.max_sequences = max_sequences
        self.max_bytes = min(max_bytes, memory.limit // 4)  # State stays, and runs need memory too.
        self.tables: set[Table] = set()  # that have had a sequence, and are not retired
        self.open_count = 0
        self._bytes = 0
        self._memory = memory
        self._losses: OrderedDict[tuple[str, SequenceId], str] = OrderedDict()  # by model, oldest first
        self._is_sweeping = False

    def admit(self) -> None:
        """Count one more open sequence, or raise."""
        if self.open_count >= self.max_sequences:
            self._expire()
        if self.open_count >= self.max_sequences:
            message = f"the server already has {self.max_sequences} sequences (--max-sequences)"
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        if not self._is_sweeping:
            threading.Thread(target=self._sweep, name="idle sequences", daemon=True).start()
            self._is_sweeping = True
        self.open_count += 1

    def take(self, size: int) -> None:
        if self._bytes + size > self.max_bytes:
            self._expire()
        if self._bytes + size > self.max_bytes or not self._memory.take(size):
            limits = "--max-state-bytes and --memory-bytes"
            message = f"the server has no room for {size} more bytes of state ({limits})"
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
        self._bytes += size

    def give_back(self, size: int) -> None:
        self._bytes -= size
        self._memory.give_back(size)

    def note_loss(self, name: str, sequence_id: SequenceId, why: str) -> None:
        self._losses[name, sequence_id] = why
        if len(self._losses) > _REMEMBERED_LOSSES:
            self._losses.popitem(last=False)

    def forget_loss(self, name: str, sequence_id: SequenceId) -> None:
        self._losses.pop((name, sequence_id), None)

    def why_lost(self, name: str, sequence_id: SequenceId) -> str | None:
        return self._losses.get((name, sequence_id))

    def _expire(self) -> None:
        for table in self.tables:
            table.expire()

    def _sweep(self) -> None:
        while True:
            sleep(_SWEEP_S)
            with self.lock:
                self._expire()
                if not self.open_count:
                    self._is_sweeping = False
                    return


class Table:
    """The sequences of one version of a model. Whoever calls a method holds the store's lock."""

    def __init__(self, store: Store, name: str, version: str, idle_seconds: float) -> None:
        self.open: dict[SequenceId, Sequence] = {}
        self.bytes = 0
        self._store = store
        self._name = name
        self._version = version
        self._idle_seconds = idle_seconds
        self._idle: OrderedDict[Sequence, None] = OrderedDict()  # open, with no step; longest first

    def start(self, step: Step, state: list[Tensor]) -> Sequence:
        """Open a sequence, in place of any that has this id. That one's steps are still answered."""
        sequence_id = step.sequence_id
        if earlier := self.open.get(sequence_id):
            self.close(earlier)
        sequence = Sequence(sequence_id, step.ensemble, state)
        self._store.admit()
        self._store.tables.add(self)
        self.open[sequence_id] = sequence
        self._store.forget_loss(self._name, sequence_id)
        try:
            self.resize(sequence, size_of(state))
        except StatusError:
            self.close(sequence)
            raise
        return sequence

    def resume(self, step: Step) -> Sequence:
        """Return an open sequence for its next step, or raise why there is none."""
        self.expire()
        sequence_id = step.sequence_id
        if sequence := self.open.get(sequence_id):
            if sequence.ensemble != step.ensemble:
                model = sequence.ensemble[0] if sequence.ensemble else self._name
                raise self.no_state(sequence_id, f"a caller of model {model!r} has started one with this id")
            self._idle.pop(sequence, None)
            return sequence
        why = self._store.why_lost(self._name, sequence_id)
        for other in self._other_versions():
            if sequence_id in other.open and not why:
                why = f"it began on version {other._version}, and does not move to other weights"
        raise self.no_state(sequence_id, why or "it has ended, or has not begun on this server")

    def no_state(self, sequence_id: SequenceId, why: str) -> StatusError:
        return invalid(
            f"model {self._name!r} has no state for sequence {sequence_id!r}, "
            f"so a request must specify the START flag: {why}"
        )

    def resize(self, sequence: Sequence, size: int) -> None:
        more = size - sequence.size
        if more > 0:
            self._store.take(more)
        elif more:
            self._store.give_back(-more)
        sequence.size = size
        self.bytes += more

    def rest(self, sequence: Sequence) -> None:
        """Take in a sequence whose steps all have their replies."""
        if self.open.get(sequence.id) is sequence:
            sequence.answered_ns = monotonic_ns()
            self._idle[sequence] = None
        else:
            sequence.state = []
            self.resize(sequence, 0)

    def close(self, sequence: Sequence, why_lost: str | None = None) -> None:
        """Let a sequence take no more steps. `why_lost` is for a caller that expects it to."""
        if self.open.get(sequence.id) is not sequence:
            return
        del self.open[sequence.id]
        self._idle.pop(sequence, None)
        self._store.open_count -= 1
        if why_lost:
            self._store.note_loss(self._name, sequence.id, why_lost)
        if not sequence.steps:
            self.rest(sequence)

    def expire(self) -> None:
        too_old_ns = monotonic_ns() - self._idle_seconds * 1e9
        while self._idle and (oldest := next(iter(self._idle))).answered_ns < too_old_ns:
            self.close(
                oldest, f"it was idle for over {self._idle_seconds:g} s (max_sequence_idle_microseconds)"
            )

    def retire(self) -> None:
        self.expire()
        self._store.tables.discard(self)
        why = f"version {self._version}, on which it began, has been replaced or unloaded"
        others = self._other_versions()
        for sequence in list(self.open.values()):
            self.close(sequence, why)
            # Its calls may now go to an older version, and must not continue what they left behind there.
            for other in others:
                left = other.open.get(sequence.id)
                if left and not left.steps and left.answered_ns < sequence.started_ns:
                    other.close(left, why)

    def _other_versions(self) -> list["Table"]:
        return [table for table in self._store.tables if table._name == self._name and table is not self]


def size_of(state: Iterable[Tensor]) -> int:
    return sum(len(tensor.raw) for tensor in state)
