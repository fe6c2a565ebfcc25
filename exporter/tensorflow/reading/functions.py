"""Turn a graph's or a function's NodeDefs into nodes, with every call inlined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.definitions import (
    MAX_PORTS,
    Definition,
    Port,
    attribute_value,
    definition,
)
from graphferry.exporter.tensorflow.reading.formulas import formulas
from graphferry.exporter.tensorflow.reading.nodes import Node, Tensor
from graphferry.ir.names import Names
from graphferry.ir.operator import MAX_NESTING
from graphferry.protos import tensorflow as messages

MAX_NODES = 1_000_000  # once calls are inlined
_CALLS = ("BatchFunction", "PartitionedCall", "StatefulPartitionedCall")
_SYNONYMS = {"XlaWhile": "While", "XlaOptimizationBarrier": "IdentityN"}
_BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
_LOOPS = ("While", "StatelessWhile", "XlaWhile")
_SCALAR_FUNCTIONS = ("comparator", "computation", "reducer", "update_computation")  # of XLA's operators


class Library:
    """A graph, with its functions. Each inlined node gets a name under that of its call."""

    def __init__(self, graph: messages.GraphDef, operators: Sequence[messages.OpDef]) -> None:
        self._graph = graph
        self._functions = {function.signature.name: function for function in graph.library.function}
        self._operators = {op.name: op for op in operators}
        self._names = Names(node.name for node in graph.node)
        self._sizes: dict[str, tuple[int, int]] = {}
        if self._measure(graph.node, 0)[0] > MAX_NODES:
            raise GraphferryError(f"with its functions inlined it has over {MAX_NODES:,} nodes, the limit")

    def main(self) -> list[Node]:
        nodes = [self._node(node, node.name, {}) for node in self._graph.node]
        if len({node.name for node in nodes}) < len(nodes):
            raise GraphferryError("two of its nodes have the same name")
        for node, source in zip(nodes, self._graph.node, strict=True):
            _connect(node, source, Tensor.parse, str)
        _count_outputs_by_use(nodes)
        return [part for node in nodes for part in self._inlined(node)]

    def call(self, name: str, site: Node, scope: str) -> list[Node]:
        """Return the nodes of a function. The last takes the place of `site`, which gives the arguments."""
        function = self._function(name)
        parameters = [argument.name for argument in function.signature.input_arg]
        if len(parameters) != len(site.inputs):
            raise GraphferryError(
                f"{site.name!r} gives {len(site.inputs)} arguments to {name}, not {len(parameters)}"
            )
        start = _passing_on(Node(self.unique(f"{scope}/arguments"), "", site.inputs, site.controls))
        arguments = dict(zip(parameters, start.outputs, strict=True))
        nodes = {
            node.name: self._node(node, self.unique(f"{scope}/{node.name}"), site.attributes)
            for node in function.node_def
        }

        def node_name(inner: str) -> str:
            if inner not in nodes and inner not in arguments:
                raise GraphferryError(f"the function {name} reads {inner!r}, which it does not have")
            return nodes[inner].name if inner in nodes else start.name

        def tensor(reference: str) -> Tensor:
            if reference in arguments:
                return arguments[reference]
            inner, argument, index = [*reference.split(":"), "", "0"][:3]
            ports = nodes[inner].output_ports if inner in nodes else ()
            first = next((i for i, port in enumerate(ports) if port.argument == argument), 0)
            return Tensor(node_name(inner), first + Tensor.parse(f"_:{index}").port)

        for source in function.node_def:
            node = nodes[source.name]
            _connect(node, source, tensor, node_name)
            if not node.inputs:  # or it would belong to no branch or loop that the call is in
                node.controls = [*node.controls, start.name]
        results = [tensor(function.ret.get(result.name, "")) for result in function.signature.output_arg]
        effects = [node_name(effect) for effect in function.control_ret.values()]
        end = _passing_on(replace(site, inputs=results, controls=[*sorted(effects), start.name]))
        _count_outputs_by_use([*nodes.values(), end])
        return [start, *(part for node in nodes.values() for part in self._inlined(node)), end]

    def unique(self, name: str) -> str:
        return self._names.unique(name)

    def _inlined(self, node: Node) -> list[Node]:
        if node.op in _CALLS:
            return self.call(str(node.attributes.get("f")), node, node.name)
        return self.call(node.op, node, node.name) if node.op in self._functions else [node]

    def _function(self, name: str) -> messages.FunctionDef:
        if name not in self._functions:
            raise GraphferryError(f"it calls the function {name!r}, which its library does not have")
        return self._functions[name]

    def _node(self, source: messages.NodeDef, name: str, outer: Mapping[str, Any]) -> Node:
        """`outer` holds the attributes of the call, which a generic function's attributes stand for."""
        node = Node(name, _SYNONYMS.get(source.op, source.op), device=source.device)
        attributes = node.attributes = {}
        for key in sorted(source.attr):
            value = source.attr[key]
            if key == "_output_shapes":
                node.shapes = attribute_value(value) if value.list.shape and not value.list.i else ()
            elif key == "value" and node.op in ("Const", "HostConst"):
                node.value = value.tensor
            elif key in _SCALAR_FUNCTIONS and node.op.startswith("Xla"):
                attributes[key] = formulas(self._function(value.func.name))
            elif not key.startswith("_"):
                attributes[key] = (
                    outer.get(value.placeholder) if value.placeholder else attribute_value(value)
                )
        if "frame_name" in attributes:  # Each call has loops of its own.
            attributes["frame_name"] = f"{name[: -len(source.name)]}{attributes['frame_name']}"
        if known := self._definition(source.op):
            for key, held in attributes.items():
                if isinstance(held, np.ndarray) and known.attribute_types.get(key, "tensor") != "tensor":
                    raise GraphferryError(f"{name!r} has a tensor for its attribute {key!r}")
            node.input_ports = known.ports(known.inputs, attributes)
            node.output_ports = known.ports(known.outputs, attributes)
        return node

    def _definition(self, op_type: str) -> Definition | None:
        if op_type in self._functions:
            return Definition.of(self._functions[op_type].signature)
        in_file = self._operators.get(op_type)
        return definition(op_type) or (Definition.of(in_file) if in_file else None)

    def _measure(self, nodes: Sequence[messages.NodeDef], depth: int) -> tuple[int, int]:
        """Return how many nodes these make, and how deep their calls go, before any time is spent on them."""
        count, deepest = len(nodes), 0
        for name in (name for node in nodes for name in self._called_by(node)):
            if name not in self._sizes and depth < MAX_NESTING:
                self._sizes[name] = self._measure(self._function(name).node_def, depth + 1)
            size, inner = self._sizes.get(name, (0, MAX_NESTING))
            if depth + inner >= MAX_NESTING:
                raise GraphferryError(
                    f"its functions call themselves, or nest deeper than {MAX_NESTING}, the limit"
                )
            count, deepest = count + size + 2, max(deepest, inner + 1)
        return count, deepest

    def _called_by(self, node: messages.NodeDef) -> Iterator[str]:
        if node.op in self._functions:
            yield node.op
        elif node.op in _CALLS + _BRANCHES + _LOOPS:
            for key, value in node.attr.items():
                functions = [value.func] if value.func.name else value.list.func
                if not key.startswith("_"):  # A loop's condition is inlined before it, and in it.
                    yield from [function.name for function in functions] * (2 if key == "cond" else 1)


def _connect(
    node: Node, source: messages.NodeDef, tensor: Callable[[str], Tensor], node_name: Callable[[str], str]
) -> None:
    node.inputs = [tensor(name) for name in source.input if not name.startswith("^")]
    node.controls = [node_name(name[1:]) for name in source.input if name.startswith("^")]
    if node.input_ports is not None and len(node.input_ports) != len(node.inputs):
        raise GraphferryError(
            f"{node.name!r} has {len(node.inputs)} inputs, but {node.op} takes {len(node.input_ports)}"
        )


def _passing_on(node: Node) -> Node:
    ports = list(node.output_ports) or [Port("output", None)] * len(node.inputs)
    if len(ports) != len(node.inputs):
        raise GraphferryError(
            f"{node.name!r} has {len(ports)} outputs, but its function has {len(node.inputs)}"
        )
    return replace(node, op="IdentityN", attributes={}, input_ports=ports, output_ports=ports)


def _count_outputs_by_use(nodes: Sequence[Node]) -> None:
    """An operator that nothing defines has the outputs that are read, and at least one."""
    unknown = {node.name: node for node in nodes if node.input_ports is None}
    read = (tensor for node in nodes for tensor in node.inputs if tensor.node in unknown)
    for tensor in sorted([*map(Tensor, unknown), *read]) if unknown else ():
        unknown[tensor.node].output_ports = [Port("output", None)] * min(tensor.port + 1, MAX_PORTS)
