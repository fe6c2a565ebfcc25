"""The CPU and memory of a process together with its descendants. Prometheus's `process_*` leave those out."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

import psutil
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def cpu_seconds(root: psutil.Process) -> float:
    """Count the children that have ended too, whose time has passed to their parents."""
    return _total(root, lambda process: sum(process.cpu_times()[:4]))


def resident_bytes(root: psutil.Process) -> float:
    """On Linux, count a page that several of the processes share only once."""
    if sys.platform != "linux":
        return _total(root, lambda process: process.memory_info().rss)
    return _total(root, lambda process: process.memory_full_info().pss)


def _total(root: psutil.Process, amount: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # it has just ended
            total += amount(process)
    return total


class UsageCollector:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_seconds = 0.0
        self._counted_seconds = 0.0

    def collect(self) -> Iterator[Metric]:
        front = psutil.Process()
        with self._lock:
            # Workers that lose their parent take their time away, and a counter must never fall.
            seconds = cpu_seconds(front)
            self._counted_seconds += max(0, seconds - self._last_seconds)
            self._last_seconds = seconds
            counted = self._counted_seconds
        yield CounterMetricFamily("graphferry_cpu_seconds", "Of all the server's processes.", counted)
        yield GaugeMetricFamily(
            "graphferry_resident_memory_bytes", "Of all the server's processes.", resident_bytes(front)
        )
