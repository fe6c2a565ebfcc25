"""TensorFlow 1 has no blocks: Switch and Enter nodes decide where a tensor is alive. Work that out.

Each node becomes a step with the branches and loops that it runs in.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor
from graphferry.ir.operator import MAX_NESTING


class Side(NamedTuple):
    predicate: Tensor
    value: bool


Guard = Side | str  # a string names a loop's frame
Guards = tuple[Guard, ...]


class Forward(NamedTuple):
    """One way through a Merge or a loop's Switch."""

    node: Node
    input: int
    port: int


@dataclass(eq=False)
class Step:
    action: Node | Forward | None  # None only orders other steps
    guards: Guards
    needs: list[Step] = field(default_factory=list)


def kind(node: Node) -> str:
    return node.op.removeprefix("Ref")


def steps_of(nodes: Mapping[str, Node]) -> list[Step]:
    """`nodes` come each after its inputs, apart from a loop's way back."""
    frames: dict[str, Guards] = {}
    while True:  # A loop is inside the guards of all its Enter nodes, and a later one may add some.
        before = dict(frames)
        steps = _Analysis(nodes, frames).steps
        if frames == before:
            return steps


class _Analysis:
    def __init__(self, nodes: Mapping[str, Node], frames: dict[str, Guards]) -> None:
        self.steps: list[Step] = []
        self._nodes, self._frames = nodes, frames
        self._gates: dict[str, Step] = {}  # by frame: nothing in a loop runs before all that enters it
        # By node and by tensor: the step to wait for, and the guards that a reader takes on.
        self._ends: dict[str, tuple[Step, Guards]] = {}
        self._ports: dict[str, dict[int, tuple[Step, Guards]]] = defaultdict(dict)
        self._predicates: dict[Tensor, Tensor] = {}
        for node in nodes.values():
            self._visit(node)

    def _add(self, action: Node | Forward | None, guards: Guards, needs: Iterable[Step]) -> Step:
        if len(guards) > MAX_NESTING:
            raise GraphferryError(f"its branches and loops nest deeper than {MAX_NESTING}, the limit")
        self.steps.append(Step(action, guards, list(needs)))
        return self.steps[-1]

    def _source(self, tensor: Tensor) -> tuple[Step, Guards] | None:
        return self._ports[tensor.node].get(tensor.port) or self._ends.get(tensor.node)

    def _visit(self, node: Node) -> None:
        controls = [self._ends[name] for name in node.controls if name in self._ends]
        if kind(node) == "Merge" and not is_loop_head(node, self._nodes):
            return self._merge(node, [step for step, _ in controls])
        sources = [*filter(None, map(self._source, node.inputs)), *controls]
        guards, needs = _union(guards for _, guards in sources), [step for step, _ in sources]
        if kind(node) == "Switch":
            return self._switch(node, guards, needs)
        step = self._add(node, guards, needs)
        if kind(node) == "Enter":
            step, guards = self._enter(str(node.attributes.get("frame_name")), step)
        elif kind(node) == "Exit":
            guards = guards[: max((i for i, guard in enumerate(guards) if isinstance(guard, str)), default=0)]
        elif node.op == "Identity":
            self._predicates[Tensor(node.name)] = self._predicates.get(node.inputs[0], node.inputs[0])
        self._ends[node.name] = step, guards
        return None

    def _enter(self, frame: str, step: Step) -> tuple[Step, Guards]:
        outer = self._frames[frame] = _union([self._frames.get(frame, ()), step.guards])
        if frame not in self._gates:
            self._gates[frame] = self._add(None, (*outer, frame), [])
        self._gates[frame].needs.append(step)
        return self._gates[frame], (*outer, frame)

    def _switch(self, node: Node, guards: Guards, needs: Sequence[Step]) -> None:
        predicate = self._predicates.get(node.inputs[1], node.inputs[1])
        is_in_loop = predicate.node in self._nodes and self._nodes[predicate.node].op == "LoopCond"
        # A branch's Switch stays outside it, so that a constant or a weight is still one on the other side.
        step = self._add(None if is_in_loop else node, guards, needs)
        self._ends[node.name] = step, guards
        for port in (0, 1):
            inner = _union([guards, (Side(predicate, bool(port)),)])
            way = self._add(Forward(node, 0, port), inner, [step]) if is_in_loop else step
            self._ports[node.name][port] = way, inner

    def _merge(self, node: Node, controls: Sequence[Step]) -> None:
        ways = []
        for position, source in enumerate(map(self._source, node.inputs)):
            guards, needs = (source[1], [source[0]]) if source else ((), [])
            ways.append(self._add(Forward(node, position, 0), guards, needs))
        common = tuple(g for way in ways[:1] for g in way.guards if all(g in other.guards for other in ways))
        self._ends[node.name] = self._add(None, common, [*ways, *controls]), common


def is_loop_head(node: Node, nodes: Mapping[str, Node]) -> bool:
    sources = sorted(kind(nodes[tensor.node]) for tensor in node.inputs if tensor.node in nodes)
    return kind(node) == "Merge" and "NextIteration" in sources


def _union(all_guards: Iterable[Guards]) -> Guards:
    longest_first = sorted(all_guards, key=len, reverse=True)
    return tuple(dict.fromkeys(guard for guards in longest_first for guard in guards))
