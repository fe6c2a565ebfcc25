"""Applying rewrites to a lowered model, in place.

A rewrite looks at one node, and returns the values that replace its results, or None. Nodes that lose their
last reader go at once, so a count of readers is always true. While the editor is open an Identity reads each
output of the model, as one does each result of a subgraph, so no rewrite has to mind them.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import is_one_of, operands, type_of
from graphferry.exporter.rewrites.value_types import infer_types
from graphferry.ir.names import Names
from graphferry.ir.onnx.schemas import element_type, schema_of
from graphferry.ir.types import Type
from graphferry.ir.weights import LazyArray, StoredArray, Weight, read

Replacement = Value | Sequence[Value] | None
Rewrite = Callable[["Editor", Node], Replacement]
Pass = Callable[["Editor"], None]

_FEW_STEPS = 6


def at(op_types: str | Iterable[str], *, after: str = "") -> Callable[[Rewrite], Pass]:
    """Make a pass of a rewrite: it visits each node of these types, in the order in which they run.

    With `after`, it visits only those that come a few steps after a node of one of those types.
    """
    wanted = op_types.split() if isinstance(op_types, str) else list(op_types)

    def apply(rewrite: Rewrite, editor: Editor) -> None:
        if not after:
            editor.apply(rewrite, *wanted)
        elif near := _followers([node for node in editor.nodes() if is_one_of(node, *after.split())], wanted):
            editor.apply(lambda op, node: rewrite(op, node) if node in near else None, *wanted)

    return lambda rewrite: functools.partial(apply, rewrite)


def _followers(nodes: Iterable[Node], op_types: Sequence[str]) -> set[Node]:
    found: set[Node] = set()
    for _ in range(_FEW_STEPS):
        nodes = {
            after for node in nodes for after in node.successors() if is_one_of(after, *op_types)
        } - found
        found |= nodes
    return found


@contextlib.contextmanager
def editing(graph: onnx_ir.Graph, *, has_initializers: bool = True) -> Iterator[Editor]:
    """Open a model's main graph, or, without initializers, a function's."""
    editor = Editor(graph, has_initializers)
    guards = [editor.guard(output) for output in dict.fromkeys(graph.outputs) if output.producer()]
    yield editor
    for guard in guards:
        editor.release(guard)


class Editor:
    """`op.Add(x, y)` adds a node in front of the one that is being rewritten. Operands may be constants."""

    def __init__(self, graph: onnx_ir.Graph, has_initializers: bool) -> None:
        self.graph, self._has_initializers = graph, has_initializers
        self._nodes: list[Node] | None = None  # until one is added or removed
        nodes = self.nodes()
        values = [value for node in nodes for value in node.outputs]
        values += [value for each in (graph, *graph.subgraphs()) for value in each.inputs]
        self._value_names = Names([*graph.initializers, *(str(value.name) for value in values)])
        self._node_names = Names(str(node.name) for node in nodes)
        self._current: Node  # the node that is being rewritten
        self._loose: list[Value] = []  # those that may have no reader

    def nodes(self) -> list[Node]:
        """Return the nodes of every block, in the order in which they run."""
        if self._nodes is None:
            self._nodes = list(self.graph.all_nodes())
        return self._nodes

    def apply(self, rewrite: Rewrite, *op_types: str) -> None:
        for node in self.nodes():
            if node.op_type not in op_types or node.domain or node.graph is None:
                continue
            self._current = node
            if (result := rewrite(self, node)) is not None:
                for old, new in zip(
                    node.outputs, [result] if isinstance(result, Value) else result, strict=True
                ):
                    self._replace(old, new)
            self.remove_unread()

    # Adding and changing nodes

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self._single, op_type)

    def _single(self, op_type: str, /, *inputs: Any, **attributes: Any) -> Value:
        return self.several(op_type, 1, *inputs, **attributes)[0]

    def several(self, op_type: str, count: int, /, *inputs: Any, **attributes: Any) -> Sequence[Value]:
        scope, slash, _ = str(self._current.name).rpartition("/")
        node = self._insert(op_type, self._node_names.unique(f"{scope}{slash}{op_type}"), count)
        return self.change(node, inputs, **attributes)

    def successor(self, inputs: Sequence[Any], **attributes: Any) -> Sequence[Value]:
        """Add a changed copy of the node that is being replaced, under its name."""
        old = self._current
        node = self._insert(old.op_type, str(old.name), len(old.outputs))
        node.attributes.update(old.attributes)
        return self.change(node, inputs, **attributes)

    def change(self, node: Node, inputs: Sequence[Any], **attributes: Any) -> Sequence[Value]:
        """Give a node other inputs and attributes; None removes one. Return its results."""
        schema = schema_of(node.op_type)
        given = schema.with_arrays(inputs, [_dtype(x) for x in inputs])
        self._loose += operands(node)
        node.resize_inputs(len(given))
        for position, x in enumerate(given):
            node.replace_input_with(position, x if x is None or isinstance(x, Value) else self.constant(x))
        for name in attributes:
            node.attributes.pop(name, None)
        for proto in schema.attribute_protos(schema.typed_attributes(attributes)):
            node.attributes.add(onnx_ir.serde.deserialize_attribute(proto))
        if "type" not in node.outputs[0].meta:
            infer_types(node)
        return node.outputs

    def constant(self, constant: Weight, name: str = "constant") -> Value:
        dtype, shape = onnx_ir.DataType(element_type(constant.dtype)), onnx_ir.Shape(constant.shape)
        tensor = onnx_ir.LazyTensor(lambda: onnx_ir.Tensor(read(constant)), dtype, shape)
        if self._has_initializers:
            value = Value(name=self._value_names.unique(name), const_value=tensor)
            self.graph.initializers.add(value)
        else:
            value = Value(name=self._value_names.unique(name))
            self.graph[0].prepend(
                Node("", "Constant", (), [onnx_ir.AttrTensor("value", tensor)], outputs=[value])
            )
        known = (
            Type.of(constant) if isinstance(constant, np.ndarray) else Type(constant.dtype, constant.shape)
        )
        value.meta.update(weight=constant, type=known)
        self._loose.append(value)
        return value

    def _insert(self, op_type: str, name: str, count: int) -> Node:
        outputs = [Value(name=self._value_names.unique(f"{name}:{i}")) for i in range(count)]
        marks = dict(self._current.metadata_props)
        node = Node("", op_type, (), outputs=outputs, name=name, metadata_props=marks)
        self._current.prepend(node)
        self._nodes = None
        self._loose += outputs
        return node

    # Removing

    def _replace(self, old: Value, new: Value) -> None:
        if _known_sizes(new) < _known_sizes(old):
            new.meta["type"] = type_of(old)
        for reader, position in old.uses():
            reader.replace_input_with(position, new)
        self._loose.append(old)

    def remove_unread(self) -> None:
        while self._loose:
            value = self._loose.pop()
            node = value.producer()
            if value.is_initializer() and not value.uses():
                del self.graph.initializers[str(value.name)]
            elif node is not None and node.graph is not None and not any(map(_is_read, node.outputs)):
                self._loose += operands(node)
                node.graph.remove(node, safe=True)
                self._nodes = None

    # Outputs

    def guard(self, output: Value) -> Node:
        public = Value(name=output.name, type=output.type, shape=output.shape)
        public.meta["type"] = type_of(output)
        output.name = self._value_names.unique(f"{output.name}:0")
        output.type = output.shape = None
        guard = Node("", "Identity", [output], outputs=[public], name=self._node_names.unique("Identity"))
        self.graph.append(guard)
        self._nodes = None
        self._give_output(public, instead_of=output)
        return guard

    def release(self, guard: Node) -> None:
        (value,), (public,) = operands(guard), guard.outputs
        if value.producer() is not None and not value.is_graph_output():
            self._give_output(value, instead_of=public)
            self.graph.remove(guard, safe=True)
            value.name, value.type, value.shape = public.name, public.type, public.shape

    def _give_output(self, value: Value, instead_of: Value) -> None:
        for position, output in enumerate(self.graph.outputs):
            if output is instead_of:
                self.graph.outputs[position] = value


def _dtype(x: Any) -> Any:
    if isinstance(x, Value):
        return type_of(x).dtype or np.dtype("void")
    return x.dtype if isinstance(x, np.ndarray | LazyArray | StoredArray) else None


def _known_sizes(value: Value) -> int:
    shape = type_of(value).shape
    return -1 if shape is None else sum(size is not None for size in shape)


def _is_read(value: Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()
