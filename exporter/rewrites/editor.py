"""Apply rewrites to a lowered model, in place.

A rewrite takes the editor and one node. It returns the values that replace the node's results, or None to
keep them. It matches on onnx-ir's nodes and values, and builds with the editor, which is an emitter.

A node is removed as soon as it loses its last reader, so a count of readers is always true. While the editor
is open, an Identity reads each output of the model, so no rewrite has to treat outputs apart.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import onnx_ir
from onnx_ir import Node

from graphferry.exporter.rewrites.exactness import find_exact_values
from graphferry.exporter.rewrites.matching import attributes_of, is_one_of, operands
from graphferry.ir.onnx.emit.control_flow import with_subgraphs
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Value, set_type, type_of
from graphferry.ir.onnx.runtime import opsets
from graphferry.ir.onnx.schemas import schema_of

AnyValue = onnx_ir.Value | Value  # one that a rewrite has matched, or one that it has emitted
Replacement = AnyValue | Sequence[AnyValue] | None
Rewrite = Callable[["Editor", Node], Replacement]
Pass = Callable[["Editor"], None]

_DTYPES_OF_MAX = ("float16", "float32", "float64", "int32", "int64", "uint32", "uint64")
_MAX_DISTANCE = 6  # nodes, for `at(..., after=...)`


def at(op_types: str | Iterable[str], *, after: str = "", rounds: bool = False) -> Callable[[Rewrite], Pass]:
    """Make a pass of a rewrite: it visits each node of these types, in the order in which they run.

    With `after`, it visits only those that come a few nodes after one of those types. That spares a costly
    match at every Add and Mul of a model. A rewrite that `rounds` differently does not visit the nodes whose
    results must be exact.
    """
    wanted = op_types.split() if isinstance(op_types, str) else list(op_types)

    def run(rewrite: Rewrite, editor: Editor) -> None:
        nodes = editor.nodes_of(wanted)
        if after:
            near = _followers(editor.nodes_of(after.split()), wanted)
            nodes = [node for node in nodes if node in near]
        if rounds and nodes:
            exact = editor.exact_values()
            nodes = [node for node in nodes if node.outputs[0] not in exact]
        editor.rewrite(rewrite, nodes)

    return lambda rewrite: functools.partial(run, rewrite)


def _followers(nodes: Iterable[Node], op_types: Sequence[str]) -> set[Node]:
    found: set[Node] = set()
    for _ in range(_MAX_DISTANCE):
        readers = {reader for node in nodes for reader in node.successors() if is_one_of(reader, *op_types)}
        nodes = readers - found
        found |= readers
    return found


def run_passes(model: onnx_ir.Model, passes: Iterable[Pass], *, in_functions: bool = False) -> None:
    """Run passes on the main graph, and, if asked, on the bodies of custom ops."""
    graphs = [model.graph]
    if in_functions:
        graphs += [function.graph for function in model.functions.values()]
    for graph in graphs:
        with editing(model, graph) as editor:
            for run in passes:
                run(editor)


@contextlib.contextmanager
def editing(model: onnx_ir.Model, graph: onnx_ir.Graph) -> Iterator[Editor]:
    """Open the model's main graph, or one of its functions', with all the subgraphs in it."""
    editor = Editor(model, graph)
    yield editor
    editor.close()


class Editor(Emitter):
    """An emitter whose nodes go in front of the one that is being rewritten."""

    def __init__(self, model: onnx_ir.Model, root: onnx_ir.Graph) -> None:
        nodes = list(root.all_nodes())
        super().__init__(GraphWriter.for_existing(model, root, nodes))
        self.root = root
        self._model = model
        self._nodes: list[Node] | None = nodes  # kept until one is added or removed
        self._exact: tuple[list[Node], set[onnx_ir.Value]] = [], set()  # with the nodes that it holds for
        self._maybe_unread: list[onnx_ir.Value] = []
        computed = [output for output in dict.fromkeys(root.outputs) if output.producer()]
        self._output_copies = [self._copy_output(output) for output in computed]

    def close(self) -> None:
        for copy in self._output_copies:
            self._remove_output_copy(copy)
        if self.root is self._model.graph:
            self.graph.add_initializers(self.root)
        else:
            self.graph.add_constant_nodes(self.root)
        for function in self.graph.functions:
            self._model.functions[function.identifier()] = function

    # Visiting

    def nodes(self) -> list[Node]:
        """Return the nodes of every block, in the order in which they run."""
        if self._nodes is None:
            self._nodes = list(self.root.all_nodes())
        return self._nodes

    def nodes_of(self, op_types: Collection[str]) -> list[Node]:
        """Return the standard nodes of these types that a rewrite may visit."""
        wanted = frozenset(op_types)
        nodes = [node for node in self.nodes() if node.op_type in wanted and not node.domain]
        # A custom op's body may bring a finished subgraph, whose nodes have no types.
        return [node for node in nodes if type_of(node.outputs[0]).dtype is not None]

    def exact_values(self) -> set[onnx_ir.Value]:
        """Return the values whose last digit decides an answer."""
        nodes = self.nodes()
        if self._exact[0] is not nodes:
            self._exact = nodes, find_exact_values(nodes)
        return self._exact[1]

    def rewrite(self, rewrite: Rewrite, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.graph is None:  # An earlier rewrite has removed it.
                continue
            added = self.graph.insert_before(node)
            replacement = rewrite(self, node)
            if replacement is not None:
                results = replacement if isinstance(replacement, Sequence) else [replacement]
                for old, new in zip(node.outputs, results, strict=True):
                    self.replace(old, handle_of(new))
            for new_node in added:
                self._note_added(new_node)
            self.remove_unread()

    def _note_added(self, node: Node) -> None:
        self._nodes = None
        self._maybe_unread += node.outputs
        if node.domain:
            self.root.opset_imports[node.domain] = opsets()[node.domain]

    # Changing

    def variant(self, node: Node, inputs: Sequence[Any], **changes: Any) -> list[Value]:
        """Emit a node's operator again, with other inputs and attributes; None removes an attribute."""
        return self.several(node.op_type, len(node.outputs), *inputs, **(attributes_of(node) | changes))

    def change(self, node: Node, inputs: Sequence[Any], **changes: Any) -> Sequence[onnx_ir.Value]:
        """Do the same in place, where the results keep their types and the inputs are visible to the node."""
        schema = schema_of(node.op_type)
        values = self.inputs_for(schema, inputs)
        self._maybe_unread += operands(node)
        node.resize_inputs(len(values))
        for position, x in enumerate(values):
            node.replace_input_with(position, None if x is None else x.handle)
        for name in changes:
            node.attributes.pop(name, None)
        for proto in schema.attribute_protos(schema.typed_attributes(changes)):
            node.attributes.add(onnx_ir.serde.deserialize_attribute(proto))
        return node.outputs

    def barrier(self, value: AnyValue, *, firm: bool = False) -> Value:
        """Return a copy that onnxruntime's optimizer neither removes nor fuses across.

        It is a `Max` of one input. An `Expand` to the shape of a scalar stands in for the dtypes that `Max`
        lacks, and for a `firm` barrier, through which not even a Transpose is moved.
        """
        x = handle_of(value)
        op_type, inputs = "Max", [x]
        if firm or str(type_of(x).dtype) not in _DTYPES_OF_MAX:
            op_type, inputs = "Expand", [x, self.constant([], "int64").handle]
        with self.graph.naming("barrier"):
            (copy,) = self.graph.node(op_type, inputs, (), [type_of(x)])
        return self.value(copy)

    def replace(self, old: onnx_ir.Value, new: onnx_ir.Value) -> None:
        """Let every reader of `old` read `new`. `remove_unread` then removes what made the old one."""
        if _count_known_sizes(new) < _count_known_sizes(old):
            set_type(new, type_of(old))
        for reader, position in old.uses():
            reader.replace_input_with(position, new)
        self._maybe_unread.append(old)

    def remove_unread(self) -> None:
        while self._maybe_unread:
            value = self._maybe_unread.pop()
            node = value.producer()
            if value.is_initializer() and not value.uses():
                del self.root.initializers[str(value.name)]
            elif node is not None and node.graph is not None and not any(map(_is_read, node.outputs)):
                self._maybe_unread += operands(node)
                self._empty_blocks(node)
                node.graph.remove(node, safe=True)
                self._nodes = None

    def _empty_blocks(self, node: Node) -> None:
        """The nodes in a branch or a loop that is removed would still count as readers of outer values."""
        for inner in list(with_subgraphs([node]))[1:]:
            self._maybe_unread += operands(inner)
            assert inner.graph is not None
            for position in range(len(inner.inputs)):
                inner.replace_input_with(position, None)
            inner.graph.remove(inner)

    # The graph's outputs

    def _copy_output(self, output: onnx_ir.Value) -> Node:
        """Give an output's name and declared type to an Identity of it."""
        public = onnx_ir.Value(name=output.name, type=output.type, shape=output.shape)
        set_type(public, type_of(output))
        output.name = self.graph.value_names.unique(f"{output.name}:0")
        output.type = None
        output.shape = None
        copy = Node("", "Identity", [output], outputs=[public], name=self.graph.node_names.unique("Identity"))
        self.root.append(copy)
        self.nodes().append(copy)
        self._swap_output(output, public)
        return copy

    def _remove_output_copy(self, copy: Node) -> None:
        """The copy stays where a rewrite has left it reading an input, a constant or another output."""
        (value,) = operands(copy)
        (public,) = copy.outputs
        if value.producer() is None or value.is_graph_output():
            return
        self._swap_output(public, value)
        self.root.remove(copy, safe=True)
        value.name = public.name
        value.type = public.type
        value.shape = public.shape

    def _swap_output(self, old: onnx_ir.Value, new: onnx_ir.Value) -> None:
        for position, output in enumerate(self.root.outputs):
            if output is old:
                self.root.outputs[position] = new


def handle_of(value: AnyValue) -> onnx_ir.Value:
    return value.handle if isinstance(value, Value) else value


def _count_known_sizes(value: onnx_ir.Value) -> int:
    shape = type_of(value).shape
    return -1 if shape is None else sum(size is not None for size in shape)


def _is_read(value: onnx_ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()
