"""What this process may use of its machine, which in a container is less than the machine has."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil


def usable_cores(root: Path = Path("/")) -> int:
    """Return the smaller of the affinity mask and the cgroup quota. onnxruntime ignores both."""
    allowed: list[float] = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ]
    for group in _cgroups(root, "cpu"):
        match _read(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us").split():
            case [quota, period] if quota.isdigit():  # no limit is "max" or -1
                allowed.append(int(quota) / int(period))
    # A quota is rounded down, since a throttled thread holds up all the others.
    return max(1, math.floor(min(allowed)))


def usable_memory(root: Path = Path("/")) -> int:
    """Return the smaller of the machine's memory and the cgroup limit, in bytes."""
    allowed = [psutil.virtual_memory().total]
    for group in _cgroups(root, "memory"):
        if (limit := _read(group, "memory.max", "memory.limit_in_bytes").strip()).isdigit():
            allowed.append(int(limit))
    return min(allowed)


def usable_descriptors() -> int:
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1  # the soft limit, or -1 for none
    return limit if limit > 0 else sys.maxsize


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folder of each cgroup that this process is in or under, in both versions' layouts."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root, "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = mount / controller if controllers else mount
            group = PurePosixPath(name.lstrip("/"))
            yield from (top / level for level in (group, *group.parents))


def _read(folder: Path, *names: str) -> str:
    """Return the text of those files that exist."""
    texts = []
    for name in names:
        with contextlib.suppress(OSError):
            texts.append((folder / name).read_text().strip())
    return " ".join(texts)
