"""Where emitted nodes go: the end of a new graph, a function's body, or in front of an existing node."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx
import onnx_ir

from graphferry.custom_ops.declaration import OPSET, CustomOp
from graphferry.ir import weights
from graphferry.ir.names import Names
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Value, set_type, set_weight, type_of
from graphferry.ir.onnx.inference import SMALL, hashable, infer
from graphferry.ir.onnx.runtime import ML_DOMAIN, opsets
from graphferry.ir.onnx.schemas import IR_VERSION, Schema, element_type, type_to_proto
from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import MARKS, Operator
from graphferry.ir.types import STRING, Array, Kind, Type
from graphferry.runtime import output_names

MAX_COMPUTED_CONSTANT_BYTES = 2 << 30
_OPERATOR = "graphferry.operator"  # a key of the `meta` that a node's first result already has


def declare(value: onnx_ir.Value, value_type: Type) -> onnx_ir.Value:
    """Write a type into the model's file. Other values get none: onnxruntime infers them for itself."""
    if value_type.kind is Kind.MAPS:  # onnx-ir has no such type, so it is added as the model is serialized.
        return value
    proto = type_to_proto(value_type)
    value.type = onnx_ir.serde.deserialize_type_proto_for_type(proto)
    value.shape = onnx_ir.serde.deserialize_type_proto_for_shape(proto)
    return value


def source_operator(node: onnx_ir.Node) -> Operator | None:
    """Return the operator of the program that a node was emitted for."""
    operator: Operator | None = node.outputs[0].meta.get(_OPERATOR)
    return operator


@dataclass(frozen=True, slots=True)
class _Source:
    """What new nodes inherit."""

    operator: Operator | None = None
    scope: str = ""  # the start of their names
    marks: Mapping[str, str] = field(default_factory=dict)  # their metadata


class GraphWriter:
    """Types and names each new node, folds constants, and shares nodes that compute the same."""

    def __init__(self, value_names: Iterable[str] = (), node_names: Iterable[str] = ()) -> None:
        """The names are those that new values and nodes must not take."""
        self.value_names = Names(value_names)
        self.node_names = Names(node_names)
        self.nodes: list[onnx_ir.Node] = []  # the new ones at the insertion point
        self.functions: list[onnx_ir.Function] = []
        self.function_names = Names()
        self.overloads: dict[Hashable, str] = {}  # by op, input types and attributes: the body's name
        self._imports: dict[str, int] = {}  # the versions of the domains that a source file uses
        self._anchor: onnx_ir.Node | None = None  # in an existing graph, the node that new ones precede
        self._source = _Source()
        self._visible: ChainMap[Hashable, Sequence[onnx_ir.Value]] = ChainMap()  # results, by their node
        self._constants: dict[Hashable, onnx_ir.Value] = {}
        self._initializers: list[onnx_ir.Value] = []

    @classmethod
    def for_existing(
        cls, model: onnx_ir.Model, graph: onnx_ir.Graph, nodes: Sequence[onnx_ir.Node]
    ) -> GraphWriter:
        """Return a writer that adds to a graph. `nodes` are all of its nodes, and its subgraphs'."""
        blocks = {graph, *(node.graph for node in nodes if node.graph is not None)}
        values = [value for node in nodes for value in node.outputs]
        values += [value for block in blocks for value in block.inputs]
        value_names = [*graph.initializers, *(str(value.name) for value in values)]
        writer = cls(value_names, (str(node.name) for node in nodes))
        writer.function_names = Names(function.overload for function in model.functions.values())
        return writer

    def for_function(self, op: CustomOp) -> GraphWriter:
        """Return a writer for a custom op's body, which sees nothing of this graph."""
        return GraphWriter([*op.inputs, *op.outputs])

    # The insertion point

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[onnx_ir.Node]]:
        """Collect the nodes that are added meanwhile, for a subgraph. They can read what is visible here."""
        outer = self.nodes, self._anchor, self._visible
        self.nodes = []
        self._anchor = None
        self._visible = self._visible.new_child()
        try:
            yield self.nodes
        finally:
            self.nodes, self._anchor, self._visible = outer

    def insert_before(self, node: onnx_ir.Node) -> list[onnx_ir.Node]:
        """Put the next nodes in front of this one, with its scope and marks. The returned list gets them."""
        self.nodes = []
        self._anchor = node
        self._visible = ChainMap()  # Nodes that were added elsewhere may run later, or be gone.
        scope = str(node.name).rpartition("/")[0]
        self._source = _Source(source_operator(node), scope, node.metadata_props)
        return self.nodes

    # Names and marks

    def on_behalf_of(self, operator: Operator) -> contextlib.AbstractContextManager[None]:
        """Give the nodes that are added meanwhile this operator's scope and marks."""
        meta: Mapping[str, Any] = operator.meta
        marks = {f"graphferry.{key}": meta[key] for key in MARKS if key in meta}
        return self._inheriting(_Source(operator, meta.get("scope", ""), marks))

    def naming(self, remark: str) -> contextlib.AbstractContextManager[None]:
        """Put a remark into the names of the nodes that are added meanwhile."""
        scope = "/".join(filter(None, [self._source.scope, remark]))
        return self._inheriting(replace(self._source, scope=scope))

    @contextlib.contextmanager
    def _inheriting(self, source: _Source) -> Iterator[None]:
        outer = self._source
        self._source = source
        try:
            yield
        finally:
            self._source = outer

    # Constants and parameters

    def constant(self, array: Array) -> onnx_ir.Value:
        key = hashable(array)
        if key not in self._constants:
            self._constants[key] = self._initializer("constant", array, Type.of(array))
        return self._constants[key]

    def weight(self, name: str, weight: weights.Weight) -> onnx_ir.Value:
        value_type = Type(weight.dtype, weight.shape)
        if (value_type.element_count or 0) <= SMALL:
            weight = weights.read(weight)
            value_type = Type.of(weight)
        return self._initializer(name, weight, value_type)

    def _initializer(self, name: str, weight: weights.Weight, value_type: Type) -> onnx_ir.Value:
        value = onnx_ir.Value(name=self.value_names.unique(name))
        value.const_value = stored_tensor(weight)
        set_type(value, value_type)
        set_weight(value, weight)
        self._initializers.append(value)
        return value

    def parameter(self, value_type: Type) -> onnx_ir.Value:
        """Return a new input for a subgraph."""
        value = onnx_ir.Value(name=self.value_names.unique("state"))
        set_type(value, value_type)
        # onnxruntime shares buffers between sizes of one name, and an unset value's placeholder has any size.
        return declare(value, value_type.without_symbols())

    # Nodes

    def standard_node(
        self, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
    ) -> list[tuple[onnx_ir.Value, Type]]:
        """Return an ONNX operator's results: constants, those of an equal node, or those of a new one."""
        types = infer(schema.name, [None if x is None else x.type for x in inputs], attributes, count)
        constants = [result.constant for result in types if result.constant is not None]
        if len(constants) == count:
            return [(self.constant(array), Type.of(array)) for array in constants]
        if all(x is None or x.constant is not None for x in inputs):
            _check_size(types[0])
        handles = [None if x is None else x.handle for x in inputs]
        settings = [(name, hashable(value)) for name, value in attributes.items()]
        key = (schema.name, count, *handles, *settings, *self._source.marks.items())
        if schema.name in RANDOM or key not in self._visible:
            typed = [onnx_ir.serde.deserialize_attribute(p) for p in schema.attribute_protos(attributes)]
            self._visible[key] = self.node(schema.name, handles, typed, types)
        return list(zip(self._visible[key], types, strict=True))

    def node(
        self,
        op_type: str,
        inputs: Sequence[onnx_ir.Value | None],
        attributes: Sequence[onnx_ir.Attr],
        types: Sequence[Type],
        *,
        domain: str = "",
        overload: str = "",
    ) -> Sequence[onnx_ir.Value]:
        """Add a node as it is given, and return its results."""
        source = self._source
        name = self.node_names.unique(f"{source.scope}/{op_type}" if source.scope else op_type)
        outputs = []
        for position, result in enumerate(types):
            output = onnx_ir.Value(name=self.value_names.unique(f"{name}:{position}"))
            set_type(output, result)
            if domain and result.dtype is not None:  # A runtime without the op's library cannot infer it.
                declare(output, result)
            outputs.append(output)
        node = onnx_ir.Node(
            domain, op_type, inputs, attributes, overload=overload, outputs=outputs, name=name
        )
        if source.marks:
            node.metadata_props.update(source.marks)
        outputs[0].meta[_OPERATOR] = source.operator
        self.nodes.append(node)
        if self._anchor is not None:
            self._anchor.prepend(node)
        return outputs

    def import_domain(self, domain: str, version: int) -> None:
        """A model has one version of each domain. The later ones of ai.onnx.ml only add to the earlier."""
        if domain == ML_DOMAIN:
            self._imports[domain] = max(version, self._imports.get(domain, opsets()[domain]))
        elif self._imports.setdefault(domain, version) != version:
            raise Unsupported(f"cannot be in one model with version {self._imports[domain]} of its domain")

    def _copy(self, value: onnx_ir.Value, value_type: Type) -> onnx_ir.Value:
        return self.node("Identity", [value], (), [value_type.without_value()])[0]

    # Finishing

    def subgraph(
        self, nodes: list[onnx_ir.Node], parameters: Sequence[onnx_ir.Value], results: Sequence[Value]
    ) -> onnx_ir.Graph:
        # A subgraph may not give an outer value, or one value twice, so each result gets a node of its own.
        with self.nested() as copies:
            outputs = [declare(self._copy(y.handle, y.type), y.type.without_symbols()) for y in results]
        return onnx_ir.Graph(parameters, outputs, nodes=nodes + copies, name=self.node_names.unique("block"))

    def function(
        self, op: CustomOp, parameters: Sequence[onnx_ir.Value], results: Sequence[onnx_ir.Value]
    ) -> onnx_ir.Function:
        """Finish a custom op's body."""
        outputs = [self._copy(result, type_of(result)) for result in results]
        for output, name in zip(outputs, op.outputs, strict=True):
            output.name = name
        graph = onnx_ir.Graph(parameters, outputs, nodes=self.nodes, opset_imports={"": OPSET})
        self.add_constant_nodes(graph)
        return onnx_ir.Function(op.domain, op.name, graph=graph, attributes=())

    def add_function(self, function: onnx_ir.Function) -> str:
        """Keep a function for the model, and return the overload by which a node calls it."""
        function.overload = self.function_names.unique("body")
        self.functions.append(function)
        return function.overload

    def model(
        self, inputs: Sequence[onnx_ir.Value], results: Sequence[tuple[str, onnx_ir.Value, Type]]
    ) -> onnx_ir.Model:
        """Finish a model, with outputs of these names. One may have the name of an input."""
        given = {value.name: value for value in inputs}
        taken = set(given)
        outputs: dict[str, onnx_ir.Value] = {}
        metadata = {}
        for name, value, result in results:
            if name in outputs or given.get(name) is value:
                outputs.setdefault(name, value)
                continue
            can_be_renamed = value.producer() is not None and value.name not in taken
            output = value if can_be_renamed else self._copy(value, result)
            output.name = name
            if name in given:
                output.name = self.value_names.unique(f"{name}_out")
                metadata[output_names.KEY_PREFIX + output.name] = name
            taken.add(output.name)
            outputs[name] = declare(output, result)
        in_order = [outputs[name] for name, _, _ in results]
        imports = opsets() | self._imports
        graph = onnx_ir.Graph(inputs, in_order, nodes=self.nodes, opset_imports=imports, name="main")
        self.add_initializers(graph)
        return onnx_ir.Model(graph, ir_version=IR_VERSION, functions=self.functions, metadata_props=metadata)

    def add_initializers(self, graph: onnx_ir.Graph) -> None:
        """Store the new constants that something reads in a model's main graph."""
        for value in self._initializers:
            if value.uses():
                graph.initializers.add(value)

    def add_constant_nodes(self, graph: onnx_ir.Graph) -> None:
        """Do the same for a function's graph, which cannot have initializers."""
        for value in self._initializers:
            if value.uses() and value.const_value is not None:
                tensor = onnx_ir.AttrTensor("value", value.const_value)
                name = self.node_names.unique("Constant")
                graph[0].prepend(onnx_ir.Node("", "Constant", (), [tensor], outputs=[value], name=name))


def _check_size(made: Type) -> None:
    size = 0 if made.dtype is None else (made.element_count or 0) * made.dtype.itemsize
    if size > MAX_COMPUTED_CONSTANT_BYTES:
        limit = f"{MAX_COMPUTED_CONSTANT_BYTES >> 30} GiB"
        raise Unsupported(
            f"makes {made} out of a few numbers, and the limit for that is {limit}",
            "If the file is not damaged, store that tensor as a weight",
        )


def stored_tensor(weight: weights.Weight) -> onnx_ir.TensorProtocol:
    """Return a tensor that reads its numbers only when the model is written."""
    if weight.dtype == STRING:
        return onnx_ir.serde.deserialize_tensor(onnx.numpy_helper.from_array(weights.read(weight)))
    dtype = onnx_ir.DataType(element_type(weight.dtype))
    shape = onnx_ir.Shape(weight.shape)
    return onnx_ir.LazyTensor(lambda: onnx_ir.Tensor(weights.read(weight)), dtype, shape)
