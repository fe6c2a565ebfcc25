"""A model that is open on several cards."""

import threading
from collections.abc import Mapping

from graphferry.server.core.batch import Backend, Batch


class Replicas:
    """A `Backend`. Each batch goes to the card with the largest share of its instances free."""

    def __init__(self, instances: Mapping[Backend, int]) -> None:
        self._first = next(iter(instances))
        self.signature = self._first.signature
        self._instances = instances
        self._lock = threading.Lock()
        self._runs = dict.fromkeys(instances, 0)

    @property
    def is_suspect(self) -> bool:
        return any(each.is_suspect for each in self._instances)

    @property
    def most_calls(self) -> int:
        return min(each.most_calls for each in self._instances)

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        return self._first.batch_sizes

    def run(self, batch: Batch) -> None:
        with self._lock:
            chosen = min(self._runs, key=lambda each: self._runs[each] / self._instances[each])
            self._runs[chosen] = self._runs.pop(chosen) + 1  # It goes last, so equals take turns.
        try:
            chosen.run(batch)
        finally:
            with self._lock:
                self._runs[chosen] -= 1

    def close(self) -> None:
        for each in self._instances:
            each.close()
