"""How the process's file descriptors are shared out."""

import os

_MOST_CONNECTIONS = 16384  # each one also costs memory


def connections_per_port() -> int:
    """Return how many connections each of the two ports may have open.

    A quarter of the descriptors is left for the workers, their shared memory and the models' files.
    """
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1  # the soft limit, or -1 for none
    return min(limit * 3 // 8, _MOST_CONNECTIONS) if limit > 0 else _MOST_CONNECTIONS
