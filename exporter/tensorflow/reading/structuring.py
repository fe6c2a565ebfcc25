"""Order guarded steps, and gather them into nested branches and loops."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.reading.guards import (
    Forward,
    Guard,
    Side,
    Step,
    is_loop_head,
    kind,
    steps_of,
)
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor


@dataclass(frozen=True)
class Branch:
    predicate: Tensor
    then: Sequence[Item]
    otherwise: Sequence[Item]


@dataclass(frozen=True)
class Loop:
    state: Sequence[tuple[Node, Tensor, Tensor]]  # each Merge, with its first value and its next
    condition: Tensor
    test: Sequence[Item]  # runs before each turn, and after the last
    body: Sequence[Item]


Item = Node | Forward | Branch | Loop


def structured(nodes: Mapping[str, Node]) -> Sequence[Item]:
    """`nodes` come each after its inputs, and keep that order where nothing else decides."""
    if not any(kind(node) in ("Switch", "Enter", "Merge") for node in nodes.values()):
        return list(nodes.values())
    return _arranged(steps_of(nodes), nodes)


def _arranged(steps: Sequence[Step], nodes: Mapping[str, Node]) -> list[Item]:
    items: list[Item] = []
    for run in _runs(steps):
        if not run[0].guards:
            items += filter(None, [run[0].action])
        elif isinstance(guard := run[0].guards[0], Side):
            then, otherwise = _split(run, Side(guard.predicate, True))
            otherwise, _ = _split(otherwise, Side(guard.predicate, False))
            items.append(Branch(guard.predicate, _arranged(then, nodes), _arranged(otherwise, nodes)))
        else:
            items += _loop(_split(run, guard)[0], nodes)
    return items


def _split(steps: Sequence[Step], guard: Guard) -> tuple[list[Step], list[Step]]:
    """Return the steps under a guard, which they lose, and the others."""
    inside, outside = [s for s in steps if guard in s.guards], [s for s in steps if guard not in s.guards]
    for step in inside:
        step.guards = tuple(other for other in step.guards if other != guard)
    return inside, outside


def _loop(steps: Sequence[Step], nodes: Mapping[str, Node]) -> list[Item]:
    own = [
        s.action
        for s in steps
        if isinstance(s.action, Node) and not any(isinstance(g, str) for g in s.guards)
    ]
    conditions = [Tensor(node.name) for node in own if node.op == "LoopCond"]
    heads = {
        node: sorted(node.inputs, key=lambda t: _is_way_back(t, nodes))
        for node in own
        if is_loop_head(node, nodes)
    }
    if len(conditions) != 1 or any(len(sources) != 2 for sources in heads.values()):
        if not heads and not conditions:  # Pruning has left only what enters the loop.
            return _arranged(steps, nodes)
        raise GraphferryError(f"the loop around {own[0].name!r} is malformed")
    body, others = _split([step for step in steps if step.action not in heads], Side(conditions[0], True))
    after, test = _split(others, Side(conditions[0], False))
    state = [(node, first, following) for node, (first, following) in heads.items()]
    return [
        Loop(state, conditions[0], _arranged(test, nodes), _arranged(body, nodes)),
        *_arranged(after, nodes),
    ]


def _is_way_back(tensor: Tensor, nodes: Mapping[str, Node]) -> bool:
    return tensor.node in nodes and kind(nodes[tensor.node]) == "NextIteration"


def _runs(steps: Sequence[Step]) -> Iterator[list[Step]]:
    """Yield each unguarded step alone, and those of one region together, all after what they need.

    A branch is cut into several runs only where it must be: a gradient reads its inside and its result.
    """
    rank = {step: position for position, step in enumerate(steps)}
    region = _regions(steps)
    readers = defaultdict(list)
    waiting: Counter[Step] = Counter()
    waiting_outside: Counter[Hashable] = Counter()
    for step in steps:
        for need in filter(rank.__contains__, step.needs):
            readers[need].append(step)
            waiting[step] += 1
            waiting_outside[region[step]] += region[need] != region[step]
    ready: dict[Hashable, list[int]] = defaultdict(list)  # heaps; the key None holds the unguarded steps
    for step in steps:
        if not waiting[step]:
            ready[region[step]].append(rank[step])
    while ready:
        key = None if None in ready else min(ready, key=lambda k: (waiting_outside[k] > 0, ready[k][0]))
        run: list[Step] = []
        while ready[key] and (key is not None or not run):
            run.append(steps[heapq.heappop(ready[key])])
            for reader in readers[run[-1]]:
                waiting[reader] -= 1
                waiting_outside[region[reader]] -= region[reader] != key
                if not waiting[reader]:
                    heapq.heappush(ready[region[reader]], rank[reader])
        if not ready[key]:
            del ready[key]
        yield run
    if +waiting:
        raise GraphferryError("one of its loops depends on its own result")


def _regions(steps: Sequence[Step]) -> dict[Step, Hashable]:
    """A loop is one region. So are the steps under one predicate that read each other or meet in a Merge."""
    parent: dict[Hashable, Hashable] = {}

    def root(key: Hashable) -> Hashable:
        while key in parent:
            parent[key] = parent.get(parent[key], parent[key])
            key = parent[key]
        return key

    sides = {s: s.guards[0].predicate for s in steps if s.guards and isinstance(s.guards[0], Side)}
    for step, predicate in sides.items():
        linked: list[Hashable] = [need for need in step.needs if sides.get(need) == predicate]
        if isinstance(step.action, Forward):
            linked.append((step.action.node, predicate))
        for other in linked:
            if root(other) != root(step):
                parent[root(step)] = root(other)
    return {step: root(step) if step in sides else next(iter(step.guards), None) for step in steps}
