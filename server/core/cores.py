"""How many cores this process can keep busy, and whose turn it is on them."""

import math
import os
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PATIENCE_S = 1  # after that a run goes ahead anyway, so that one endless call cannot stop every model


class Cores:
    """Gives out turns, in order of asking, so that the running threads do not outnumber the cores."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = count
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._line: deque[object] = deque()

    def take(self, count: int) -> None:
        with self._lock:
            if self._line or self._free < count:
                place = object()
                self._line.append(place)
                self._changed.wait_for(lambda: self._line[0] is place and self._free >= count, _PATIENCE_S)
                self._line.remove(place)
                self._changed.notify_all()
            self._free -= count

    def give_back(self, count: int) -> None:
        with self._lock:
            self._free += count
            if self._line:
                self._changed.notify_all()


def usable_cores(root: Path = Path("/")) -> int:
    """Return the smaller of the affinity mask and the cgroup quota. onnxruntime ignores both."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # A quota is rounded down, since a throttled thread holds up all the others.
    return max(1, math.floor(min([allowed, *_quotas(root)])))


def _quotas(root: Path) -> Iterator[float]:
    """Yield the CPU limit, in cores, of each cgroup that this process is in or under."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:  # cgroup v2
                limit = _read(mount / level / "cpu.max")
            elif "cpu" in controllers.split(","):
                limit = " ".join(
                    _read(mount / "cpu" / level / f"cpu.cfs_{x}_us") for x in ("quota", "period")
                )
            else:
                break
            match limit.split():
                case [quota, period] if quota.isdigit():  # no limit is "max" or -1
                    yield int(quota) / int(period)


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
