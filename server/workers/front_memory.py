"""The front's own part of the memory budget."""

from collections.abc import Callable

import psutil

from graphferry.server.core.memory import Budget
from graphferry.server.process import release_freed_memory

_MARGIN = 1 / 16  # of the budget, for what nobody counts: the libraries' code, sockets, freed memory
_LEAST_MARGIN_BYTES = 96 << 20  # which a flood was seen to need; but at most a fifth of the budget


class FrontMemory:
    """Charges what the idle front holds, and a margin."""

    def __init__(self, budget: Budget, calls_bytes: Callable[[], int]) -> None:
        """`calls_bytes` says how much of the budget requests and answers hold."""
        self._calls_bytes = calls_bytes
        self._idle_bytes = _resident_bytes()
        self._allowed = budget.limit * _MARGIN / 2
        self._left_by_last_trim = 0
        margin = max(int(budget.limit * _MARGIN), min(_LEAST_MARGIN_BYTES, budget.limit // 5))
        budget.charge(self._idle_bytes + margin)

    def trim(self, *, even_if_in_vain: bool) -> None:
        """Release freed memory before it outgrows the margin, which is all that the budget has for it."""
        if self._uncounted_bytes() > self._allowed + (0 if even_if_in_vain else self._left_by_last_trim):
            release_freed_memory()
            self._left_by_last_trim = self._uncounted_bytes()

    def _uncounted_bytes(self) -> int:
        return max(0, _resident_bytes() - self._idle_bytes - self._calls_bytes())


def _resident_bytes() -> int:
    usage = psutil.Process().memory_info()
    return int(usage.rss - getattr(usage, "shared", 0))
