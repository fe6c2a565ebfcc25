"""How the process's file descriptors are shared out."""

from graphferry.server.machine import usable_descriptors

_MOST_CONNECTIONS = 16384  # each one also costs memory


def connections_per_port() -> int:
    """Return how many connections each of the two ports may have open.

    A quarter of the descriptors is left for the workers, their shared memory and the models' files.
    """
    return min(usable_descriptors() * 3 // 8, _MOST_CONNECTIONS)
