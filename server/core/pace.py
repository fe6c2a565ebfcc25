"""What the speed of a model's last runs says about its next."""

import sys

_BATCH_BUDGET_NS = 100_000_000  # a batch runs on while any of its callers waits, and holds up others
_BATCH_BUDGET_RUNS = 4  # of the model's quickest, or one that is slow even for one row would never batch
_CACHED_BYTES = 8 << 20  # smaller batches gain less from the cache than their trips to a worker cost
_MAX_BATCH_BYTES = 256 << 20
_SLOW_NS = 1_000_000  # quicker runs gain more from larger batches than from more cores


class Pace:
    def __init__(self, is_on_cpu: bool) -> None:
        self.max_batch_bytes = _CACHED_BYTES
        self.is_slow = False
        self._is_on_cpu = is_on_cpu
        self._quickest_ns = self._last_ns = sys.maxsize

    def learn(self, size: int, duration_ns: int) -> None:
        duration_ns += 1  # a coarse clock can give 0
        self.is_slow = min(duration_ns, self._last_ns) > _SLOW_NS  # one run may only have been preempted
        self._last_ns = duration_ns

        self._quickest_ns = min(self._quickest_ns, duration_ns)
        budget_ns = max(_BATCH_BUDGET_NS, _BATCH_BUDGET_RUNS * self._quickest_ns)
        bytes_within_budget = size * budget_ns // duration_ns
        # Under a nanosecond a byte, copying is most of the work, so keep the batch in the CPU's cache.
        is_mostly_copying = self._is_on_cpu and duration_ns < size
        most_bytes = _CACHED_BYTES if is_mostly_copying else _MAX_BATCH_BYTES
        self.max_batch_bytes = min(bytes_within_budget, most_bytes)
