"""The cheapest way to divide vertices in two, where each group of them that is divided has a cost."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

_Room = dict[Hashable, dict[Hashable, float]]  # how much more may flow from one vertex to another


def source_side(
    groups: Iterable[tuple[Collection[Hashable], int]], source: Hashable, sink: Hashable
) -> set[Hashable]:
    """Return the vertices on the side of `source`: the fewest, if several divisions cost the same."""
    room: _Room = defaultdict(lambda: defaultdict(float))
    vertices = {source}
    for members, cost in groups:
        if len(members) > 1 and not (source in members and sink in members):
            # All flow between the members passes through one edge, so the group is cut once at most.
            entry, exit_ = object(), object()
            room[entry][exit_] = cost
            for member in members:
                room[member][entry] = room[exit_][member] = math.inf
            vertices.update(members)
    while True:
        reached_from = _search(room, source, sink)
        last_steps = [vertex for vertex in reached_from if room[vertex].get(sink)]
        if not last_steps:
            return vertices.intersection(reached_from)
        for vertex in last_steps:
            path = [(vertex, sink)]
            while vertex != source:
                path.append((reached_from[vertex], vertex))
                vertex = reached_from[vertex]
            flow = min(room[start][end] for start, end in path)
            for start, end in path:
                room[start][end] -= flow
                room[end][start] += flow


def _search(room: _Room, source: Hashable, sink: Hashable) -> dict[Hashable, Hashable]:
    """Return, for each vertex that flow can reach before the sink, the one before it on a shortest path."""
    reached_from, queue = {source: source}, [source]
    for start in queue:
        for end, left in room[start].items():
            if left and end != sink and end not in reached_from:
                reached_from[end] = start
                queue.append(end)
    return reached_from
