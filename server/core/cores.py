"""How busy the cores are."""

import threading


class Cores:
    """Counts the runs of all models, as one core each.

    No model waits here for its first run, so the system's scheduler shares the cores among busy models,
    and an endless run holds up no other. A model starts further runs only on cores that are free.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.free = count  # less than 0 when the runs outnumber the cores
        self._lock = threading.Lock()

    def take(self) -> None:
        with self._lock:
            self.free -= 1

    def give_back(self) -> None:
        with self._lock:
            self.free += 1
