"""Keep Python's garbage collector from walking a large graph again and again while it is being made.

A full collection visits every object, and runs whenever their number has grown by a quarter. An export makes
dozens of objects for each node and keeps nearly all, so those visits free little. Once the graph outgrows
the processor's cache, they also cost more for each node.
"""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator

_NEVER = 2**31 - 1  # as a threshold

# The thresholds belong to the process, so the first thread to arrive changes them and the last restores them.
_lock = threading.Lock()
_holders = 0
_usual_threshold = 0


@contextlib.contextmanager
def full_collections_postponed() -> Iterator[None]:
    """Young objects are still collected, such as those of the calls that a server answers meanwhile."""
    global _holders, _usual_threshold
    with _lock:
        if _holders == 0:
            _usual_threshold = _set_oldest_threshold(_NEVER)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _set_oldest_threshold(_usual_threshold)


def _set_oldest_threshold(threshold: int) -> int:
    """Return the one that it replaces."""
    youngest, middle, oldest = gc.get_threshold()
    gc.set_threshold(youngest, middle, threshold)
    return oldest
