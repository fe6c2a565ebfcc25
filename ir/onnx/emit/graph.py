"""The ONNX model under construction."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import onnx
import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.ir import weights
from graphferry.ir.names import Names
from graphferry.ir.onnx.custom import attribute_protos
from graphferry.ir.onnx.inference import hashable
from graphferry.ir.onnx.runtime import opsets
from graphferry.ir.onnx.schemas import IR_VERSION, RANDOM, Schema, element_type, type_to_proto
from graphferry.ir.operator import Operator, OperatorMeta
from graphferry.ir.types import STRING, Type

INLINE = "graphferry.inline"  # in the `meta` of a function that takes the place of its calls
_NODE_MARKS: tuple[Literal["device", "precision"], ...] = ("device", "precision")


def declare(value: onnx_ir.Value, value_type: Type) -> onnx_ir.Value:
    """Write a type into the model. Other values get none: onnxruntime infers them for itself."""
    proto = type_to_proto(value_type)
    value.type = onnx_ir.serde.deserialize_type_proto_for_type(proto)
    value.shape = onnx_ir.serde.deserialize_type_proto_for_shape(proto)
    return value


class GraphWriter:
    """Collects nodes, initializers and functions, and gives each a name of its own."""

    def __init__(self, public_names: Sequence[str]) -> None:
        self._meta = OperatorMeta()  # of the operator that new nodes come from
        self._nodes: list[onnx_ir.Node] = []
        self._computed: ChainMap[Hashable, Sequence[onnx_ir.Value]] = ChainMap()  # by what is in sight
        self._initializers: list[onnx_ir.Value] = []
        self._functions: dict[tuple[bytes, bool], onnx_ir.Function] = {}
        self._value_names, self._node_names = Names(public_names), Names()

    @contextlib.contextmanager
    def on_behalf_of(self, operator: Operator) -> Iterator[None]:
        outer, self._meta = self._meta, operator.meta
        try:
            yield
        finally:
            self._meta = outer

    @contextlib.contextmanager
    def naming(self, remark: str) -> Iterator[None]:
        """Put a remark into the names of the nodes that are added meanwhile."""
        outer, self._meta = self._meta, self._meta.copy()
        self._meta["scope"] = "/".join(filter(None, [outer.get("scope"), remark]))
        try:
            yield
        finally:
            self._meta = outer

    def initializer(self, name: str, weight: weights.Weight) -> onnx_ir.Value:
        dtype = onnx_ir.DataType(element_type(weight.dtype))
        tensor = onnx_ir.LazyTensor(lambda: _tensor(weight), dtype, onnx_ir.Shape(weight.shape))
        value = onnx_ir.Value(name=self._value_names.unique(name))
        value.const_value = _tensor(weight) if weight.dtype == STRING else tensor
        value.meta["weight"] = weight  # so that it can be copied in pieces
        self._initializers.append(value)
        return value

    def parameter(self, value_type: Type) -> onnx_ir.Value:
        return declare(onnx_ir.Value(name=self._value_names.unique("state")), _without_symbols(value_type))

    def node(
        self,
        domain: str,
        op_type: str,
        inputs: Sequence[onnx_ir.Value | None],
        attributes: Sequence[onnx_ir.Attr],
        output_count: int,
        overload: str = "",
    ) -> Sequence[onnx_ir.Value]:
        scope = self._meta.get("scope")
        name = self._node_names.unique(f"{scope}/{op_type}" if scope else op_type)
        outputs = [onnx_ir.Value(name=self._value_names.unique(f"{name}:{i}")) for i in range(output_count)]
        node = onnx_ir.Node(
            domain, op_type, inputs, attributes, overload=overload, outputs=outputs, name=name
        )
        for key in _NODE_MARKS:
            if key in self._meta:
                node.metadata_props[f"graphferry.{key}"] = self._meta[key]
        self._nodes.append(node)
        return outputs

    def shared_node(
        self,
        schema: Schema,
        inputs: Sequence[onnx_ir.Value | None],
        attributes: Mapping[str, Any],
        count: int,
    ) -> Sequence[onnx_ir.Value]:
        """Add a standard node, unless one that computes the same is already in sight."""
        marks = [self._meta.get(key) for key in _NODE_MARKS]
        key = schema.name, count, *inputs, *marks, *((name, hashable(v)) for name, v in attributes.items())
        if schema.name in RANDOM or key not in self._computed:
            typed = [onnx_ir.serde.deserialize_attribute(p) for p in schema.attribute_protos(attributes)]
            self._computed[key] = self.node("", schema.name, inputs, typed, count)
        return self._computed[key]

    def custom_node(
        self,
        op_type: str,
        inputs: Sequence[onnx_ir.Value],
        attributes: Mapping[str, Any],
        types: Sequence[Type],
        body: onnx.FunctionProto | str,
        inline: bool,
    ) -> Sequence[onnx_ir.Value]:
        overload = "" if isinstance(body, str) else self._function(body, inline).overload
        typed = [onnx_ir.serde.deserialize_attribute(p) for p in attribute_protos(OPS[op_type], attributes)]
        outputs = self.node(OPS[op_type].domain, op_type, inputs, typed, len(types), overload)
        return [declare(value, result) for value, result in zip(outputs, types, strict=True)]

    def _function(self, body: onnx.FunctionProto, inline: bool) -> onnx_ir.Function:
        key = body.SerializeToString(), inline
        if key not in self._functions:
            function = self._functions[key] = onnx_ir.serde.deserialize_function(body)
            function.overload = f"body_{len(self._functions)}"
            function.meta[INLINE] = inline
        return self._functions[key]

    @contextlib.contextmanager
    def nested(self) -> Iterator[list[onnx_ir.Node]]:
        """Collect the nodes that are added meanwhile, for a subgraph."""
        outer = self._nodes, self._computed
        self._nodes, self._computed = [], self._computed.new_child()
        try:
            yield self._nodes
        finally:
            self._nodes, self._computed = outer

    def subgraph(
        self,
        nodes: list[onnx_ir.Node],
        parameters: Sequence[onnx_ir.Value],
        results: Sequence[tuple[onnx_ir.Value, Type]],
    ) -> onnx_ir.Graph:
        # A subgraph may not give an outer value, or one value twice, so each result gets a node of its own.
        with self.nested() as copies:
            outputs = [
                declare(self.node("", "Identity", [value], (), 1)[0], _without_symbols(result))
                for value, result in results
            ]
        return onnx_ir.Graph(parameters, outputs, nodes=nodes + copies, name=self._node_names.unique("block"))

    def model(
        self, inputs: Sequence[onnx_ir.Value], results: Sequence[tuple[str, onnx_ir.Value, Type]]
    ) -> onnx_ir.Model:
        """Finish, with outputs of these names."""
        public = {value.name: value for value in inputs}
        sources: dict[str | None, onnx_ir.Value] = dict(public)
        for name, value, result in results:
            if sources.setdefault(name, value) is not value:
                raise GraphferryError(
                    f"{name!r} names both an input and a different output, which ONNX forbids"
                )
            if name not in public:
                is_free = value.producer() is not None and value.name not in public
                output = value if is_free else self.node("", "Identity", [value], (), 1)[0]
                output.name = name
                public[name] = declare(output, result)
        graph = onnx_ir.Graph(
            inputs,
            [public[name] for name, _, _ in results],
            nodes=self._nodes,
            initializers=[value for value in self._initializers if value.uses()],
            opset_imports=opsets(),
            name="main",
        )
        return onnx_ir.Model(graph, ir_version=IR_VERSION, functions=list(self._functions.values()))


def _without_symbols(value_type: Type) -> Type:
    """onnxruntime shares buffers between sizes of one name, and an unset value's stand-in has any size."""
    shape = value_type.shape and tuple(dim if isinstance(dim, int) else None for dim in value_type.shape)
    return replace(value_type, shape=shape)


def _tensor(weight: weights.Weight) -> onnx_ir.TensorProtocol:
    array = weights.read(weight)
    if array.dtype == STRING:
        return onnx_ir.serde.deserialize_tensor(onnx.numpy_helper.from_array(array))
    return onnx_ir.Tensor(array)
