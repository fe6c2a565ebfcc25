"""One model's recent crashes, and how long it waits for its next worker."""

import math
from time import monotonic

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
