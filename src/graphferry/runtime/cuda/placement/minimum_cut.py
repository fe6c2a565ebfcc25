"""The cheapest edges whose loss parts a source from a sink, found by the greatest flow between them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

Edge = tuple[Hashable, Hashable, float]  # from, to, and its cost
_Room = dict[Hashable, dict[Hashable, float]]  # how much more may flow from one vertex to another


def source_side(edges: Iterable[Edge], source: Hashable, sink: Hashable) -> set[Hashable]:
    """Return the vertices that stay with `source`: the fewest, if several cuts cost the same."""
    room: _Room = defaultdict(lambda: defaultdict(float))
    for start, end, cost in edges:
        room[start][end] += cost
    while True:
        reached_from = _search(room, source, sink)
        last_steps = [vertex for vertex in reached_from if room[vertex].get(sink)]
        if not last_steps:
            return set(reached_from)
        for vertex in last_steps:
            _fill(room, reached_from, vertex, sink)


def _search(room: _Room, source: Hashable, sink: Hashable) -> dict[Hashable, Hashable]:
    """Return, for each vertex that flow can reach before the sink, the one before it on a shortest path."""
    reached_from, queue = {source: source}, [source]
    for start in queue:
        for end, left in room[start].items():
            if left and end != sink and end not in reached_from:
                reached_from[end] = start
                queue.append(end)
    return reached_from


def _fill(room: _Room, reached_from: dict[Hashable, Hashable], vertex: Hashable, sink: Hashable) -> None:
    path = [(vertex, sink)]
    while (before := reached_from[vertex]) != vertex:
        path.append((before, vertex))
        vertex = before
    flow = min(room[start][end] for start, end in path)
    for start, end in path:
        room[start][end] -= flow
        room[end][start] += flow
