"""How many cores this process can keep busy. onnxruntime's own count ignores containers' limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """Return the smaller of the affinity mask and the cgroup quota."""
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
