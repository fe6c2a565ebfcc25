"""Edit one graph of a model: its main one, a branch or a loop's body."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.graph import DTYPES, Size
from graphferry.runtime.optimizer.skeleton import subgraphs
from graphferry.runtime.tuning.graph import Node, Value, as_attribute
from graphferry.runtime.tuning.weights import Weights

Types = Mapping[str, tuple[str | None, tuple[Size, ...] | None]]  # the dtype and the shape, by name

_NEW = "graphferry.tuned."  # what the names of new values begin with


@dataclass(frozen=True)
class Context:
    """What the graphs of one model share."""

    block: int
    opset: int
    weights: Weights
    types: Types
    exact: Collection[str]  # the values whose last digit decides an answer
    witnesses: Collection[str]  # those that are compared with the plain model's, and so keep their names
    numbers: Iterator[int]  # for new names


class Editor:
    """A matcher adds nodes and constants, and puts their results in the place of old ones.

    Whatever nothing reads any more is then removed, so the readers of a value are always its real ones.
    """

    def __init__(self, graph: pb.Graph, context: Context, outer: Mapping[str, pb.Tensor]) -> None:
        """`outer` has the constants of the graphs around this one."""
        self.block = context.block  # how many channels the blocked layout keeps together: 8 or 16
        self.opset = context.opset  # of ONNX's own operators
        self.replacements = 0
        self._graph, self._context = graph, context
        self._constants = constants_in(graph, outer)
        self._values: dict[str, Value] = {}
        self._nodes = [self._read(proto) for proto in graph.node]
        self._suspects: list[Node] = []  # that may have lost their last reader
        needed = [output.name for output in graph.output]
        needed += [name for node in graph.node for inner in subgraphs(node) for name in _captured(inner)]
        needed += [name for node in graph.node for name in node.output if name in context.witnesses]
        self._exposed = {name: self._value(name) for name in needed}  # These names have to last.
        for value in self._exposed.values():
            value.is_output = True

    def constant(self, array: ArrayLike, dtype: DTypeLike = np.float32) -> Value:
        tensor = self._context.weights.add(self._new_name(), np.asarray(array, dtype))
        self._graph.initializer.append(tensor)
        self._constants[tensor.name] = tensor
        return self._value(tensor.name)

    def add(self, op_type: str, inputs: Sequence[Value | None], /, **attributes: Any) -> Value:
        """Return the result of a new node. An input or an attribute that is None is left out."""
        return self.add_with_outputs(op_type, inputs, 1, **attributes)[0]

    def add_with_outputs(
        self, op_type: str, inputs: Sequence[Value | None], count: int, /, **attributes: Any
    ) -> list[Value]:
        domain, _, name = op_type.rpartition(".")
        proto = pb.Node(op_type=name, domain=domain, name=self._new_name())
        proto.attribute.extend(as_attribute(key, x) for key, x in attributes.items() if x is not None)
        given = [value or Value("") for value in inputs]
        while given and not given[-1].name:
            given.pop()
        node = _linked(Node(op_type, given, [Value(self._new_name()) for _ in range(count)], proto))
        self._nodes.append(node)
        self._suspects.append(node)
        return node.outputs

    def replace(self, old: Value, new: Value) -> None:
        """Have all that needs `old` take `new`, which must not be computed from it."""
        self.replacements += 1
        new.dtype = new.dtype or old.dtype
        new.shape = old.shape if new.shape is None else new.shape
        for reader in old.readers:
            reader.inputs = [new if value is old else value for value in reader.inputs]
        new.readers += old.readers
        old.readers = []
        if old.is_output:
            self._exposed = {name: new if value is old else value for name, value in self._exposed.items()}
            old.is_output, new.is_output = False, True
        if old.producer:  # That may live on for another result, and `new` may need the name.
            old.name = self._new_name()
            self._suspects.append(old.producer)

    def nodes(self) -> Iterator[Node]:
        """Yield the nodes that there are now, each after those that it reads, while they are edited."""
        for node in self._in_order():
            if not node.is_removed:
                yield node
                self._remove_unread()

    def write(self) -> None:
        """Put the nodes back into the graph. The editor is of no use afterwards."""
        for name, value in self._exposed.items():
            if value.name == name:
                continue
            if value.producer is None or not value.name.startswith(_NEW):
                value = self.add("Identity", [value])
            value.name = name
        nodes = self._in_order()
        written = pb.Graph()
        for node in nodes:
            proto = written.node.add()
            proto.CopyFrom(node.proto)
            proto.input[:] = [value.name for value in node.inputs]
            proto.output[:] = [value.name for value in node.outputs]
        graph = self._graph
        del graph.node[:]
        graph.node.extend(written.node)
        needed = {value.name for node in nodes for value in node.inputs}
        needed.update(self._exposed, (value.name for value in graph.input))
        for position in reversed(range(len(graph.initializer))):
            if graph.initializer[position].name not in needed:
                del graph.initializer[position]

    def _read(self, proto: pb.Node) -> Node:
        op_type = proto.op_type if proto.domain in ("", "ai.onnx") else f"{proto.domain}.{proto.op_type}"
        if any(name in self._context.exact for name in proto.output):
            op_type = ""
        inputs, outputs = (list(map(self._value, names)) for names in (proto.input, proto.output))
        return _linked(Node(op_type, inputs, outputs, proto))

    def _value(self, name: str) -> Value:
        if not name:
            return Value("")
        if name not in self._values:
            value = self._values[name] = Value(name, *self._context.types.get(name, (None, None)))
            if (tensor := self._constants.get(name)) is not None:
                value.dtype = DTYPES[tensor.data_type][0] if tensor.data_type in DTYPES else None
                value.shape = tuple(tensor.dims)
                value.read = functools.partial(self._context.weights.read, tensor)
        return self._values[name]

    def _new_name(self) -> str:
        return f"{_NEW}{next(self._context.numbers)}"

    def _remove_unread(self) -> None:
        while self._suspects:
            node = self._suspects.pop()
            if not node.is_removed and not any(x.readers or x.is_output for x in node.outputs):
                node.is_removed = True
                for value in node.inputs:
                    value.readers.remove(node)
                    if value.producer:
                        self._suspects.append(value.producer)

    def _in_order(self) -> list[Node]:
        """A node that captures a value may come before its producer. onnxruntime sorts those itself."""
        ordered: dict[Node, None] = {}
        entered: set[Node] = set()
        pending = [node for node in reversed(self._nodes) if not node.is_removed]
        while pending:
            node = pending[-1]
            waits_for = [x.producer for x in node.inputs if x.producer and x.producer not in ordered]
            if not waits_for:
                ordered[pending.pop()] = None
            elif node in entered:
                raise ValueError(f"a {node.op_type} node reads its own result")
            else:
                entered.add(node)
                pending += waits_for
        return list(ordered)


def constants_in(graph: pb.Graph, outer: Mapping[str, pb.Tensor]) -> dict[str, pb.Tensor]:
    """Return the constants that a graph's nodes can read."""
    visible = {**outer, **{tensor.name: tensor for tensor in graph.initializer}}
    for name in (*(x.name for x in graph.input), *(name for node in graph.node for name in node.output)):
        visible.pop(name, None)
    return visible


def _linked(node: Node) -> Node:
    for value in node.inputs:
        value.readers.append(node)
    for value in node.outputs:
        value.producer = node
    return node


def _captured(graph: pb.Graph) -> set[str]:
    """Return the names that a graph takes from those around it."""
    read = {output.name for output in graph.output}
    for node in graph.node:
        read.update(node.input, *map(_captured, subgraphs(node)))
    read.difference_update(*(node.output for node in graph.node))
    return read - {"", *(x.name for x in graph.input), *(x.name for x in graph.initializer)}
