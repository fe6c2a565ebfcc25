"""How many runs there may be at once. Each takes four descriptors, of the quarter that the ports leave."""

import contextlib
from queue import Empty, SimpleQueue

import psutil

from graphferry.server.core.batch import Batch
from graphferry.server.core.status import cancelled
from graphferry.server.machine import usable_descriptors
from graphferry.server.workers.worker import Worker

_POLL_S = 0.1


class Slots:
    def __init__(self) -> None:
        self._free: SimpleQueue[bool] = SimpleQueue()  # a semaphore that costs a run less
        for _ in range(_most_runs()):
            self._free.put(True)

    def take(self, batch: Batch, worker: Worker, model: object) -> bool:
        """Return False if the run may do without, since endless runs of other models may hold every slot."""
        try:
            return self._free.get_nowait()
        except Empty:
            pass
        while not batch.is_abandoned:
            if not worker.is_running(model) and psutil.Process().num_fds() < usable_descriptors() // 2:
                return False
            with contextlib.suppress(Empty):
                return self._free.get(timeout=_POLL_S)
        raise cancelled()

    def give_back(self) -> None:
        self._free.put(True)


def _most_runs() -> int:
    return max(8, min(usable_descriptors() // 32, 1024))
