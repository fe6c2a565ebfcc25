"""A graph's nodes, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.definitions import Port
from graphferry.ir.types import Shape
from graphferry.protos import tensorflow as messages


class Tensor(NamedTuple):
    node: str
    port: int = 0

    @classmethod
    def parse(cls, name: str) -> Tensor:
        node, _, port = name.rpartition(":")
        return cls(node, int(port)) if node and port.isdecimal() and len(port) < 10 else cls(name)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


@dataclass(eq=False, slots=True)
class Node:
    name: str
    op: str
    inputs: Sequence[Tensor] = ()
    controls: Sequence[str] = ()  # the nodes that run before it
    attributes: Mapping[str, Any] = field(default_factory=dict)
    input_ports: Sequence[Port] | None = None  # None for an operator that nothing defines
    output_ports: Sequence[Port] = ()
    shapes: Sequence[Shape | None] = ()  # of the outputs, where the file records them
    device: str = ""
    value: messages.TensorProto | None = None  # of a Const

    @property
    def outputs(self) -> list[Tensor]:
        return [Tensor(self.name, port) for port in range(len(self.output_ports))]

    def needs(self) -> list[str]:
        return [*(tensor.node for tensor in self.inputs), *self.controls]


def ancestors(nodes: Mapping[str, Node], roots: Iterable[str]) -> dict[str, Node]:
    """Return the roots and all that they wait for, each after its inputs, apart from a loop's way back."""
    done: dict[str, Node] = {}
    entered: set[str] = set()
    later = list(roots)  # grows with each way back
    for root in later:
        stack = [root]
        while stack:
            name = stack[-1]
            if name in entered or name not in nodes:
                if stack.pop() in nodes:
                    done.setdefault(name, nodes[name])
                continue
            entered.add(name)
            for need in reversed(nodes[name].needs()):
                if need in nodes and nodes[need].op.endswith("NextIteration"):
                    later.append(need)
                elif need in entered and need not in done:
                    raise GraphferryError(f"the node {need!r} depends on itself")
                else:
                    stack.append(need)
    return done
