"""Write a graph's nodes as operators. Each call of a function gives way to its body."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import onnx
from onnx import AttributeProto

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.exporter.onnx import attributes, dialects
from graphferry.exporter.onnx.dialects import NEWEST_OPSET, OLDEST_OPSET, REFUSAL, RESULT_DTYPES, Versioned
from graphferry.exporter.onnx.reading import control_flow, value_types
from graphferry.exporter.onnx.reading.checking import Attributes, check_node
from graphferry.exporter.onnx.reading.order import in_running_order, outer_reads
from graphferry.exporter.onnx.reading.scope import Scope
from graphferry.exporter.onnx.reading.tensors import Tensors
from graphferry.ir import weights
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.operator import ABSENT, CORE, CUSTOM, MARKS, ONNX, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Type, is_float

MAX_NODES = 1_000_000  # with each call counted as its function's body

_PLAIN_CONSTANTS = {"value_float": "float32", "value_int": "int64", "value_string": "object"}


class NodeError(GraphferryError):
    """An error whose message already names its node."""


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in imports}


def _domain(written: str) -> str:
    return "" if written == "ai.onnx" else written


def function_as_program(function: onnx.FunctionProto, call: onnx.NodeProto) -> Program:
    """Return a program that reads and writes the variables that `call` names."""
    scope = Scope(
        Program(seed=0), {"": NEWEST_OPSET}, planned={name: name for name in (*call.input, *call.output)}
    )
    for name in scope.planned:
        scope.program.unique_name(name)
    for name in call.input:
        scope.define(name)
    GraphReader(Tensors()).call(scope, function, call, {a.name: a for a in call.attribute})
    scope.program.append(*scope.operators)
    return scope.program


class GraphReader:
    def __init__(
        self, tensors: Tensors, functions: Iterable[onnx.FunctionProto] = (), *, is_ours: bool = False
    ) -> None:
        self._tensors = tensors
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in functions}
        self._is_ours = is_ours
        self._sizes: dict[tuple[str, str, str], int] = {}
        self._node_count = 0

    # Graphs

    def stored_in(self, graph: onnx.GraphProto) -> list[tuple[str, weights.Weight]]:
        dense = [(tensor.name, self._tensors.dense(tensor)) for tensor in graph.initializer]
        return dense + [(t.values.name, self._tensors.sparse(t)) for t in graph.sparse_initializer]

    def body(self, scope: Scope, graph: onnx.GraphProto) -> list[str]:
        """Add the nodes of a graph whose inputs and initializers are defined. Return its outputs."""
        declared = value_types.of_results([*graph.value_info, *graph.output], is_ours=self._is_ours)
        self._nodes(replace(scope, declared=declared), graph.node)
        results = [scope.read(output.name) for output in graph.output]
        if not all(results):
            raise GraphferryError("one of a graph's outputs has no name")
        return results

    def _subgraph(self, scope: Scope, graph: onnx.GraphProto, arguments: Sequence[str]) -> list[str]:
        stored = self.stored_in(graph)
        names = {name for name, _ in stored}
        inputs = [x for x in graph.input if len(graph.input) == len(arguments) or x.name not in names]
        if len(inputs) != len(arguments):
            raise GraphferryError(f"its subgraph takes {len(inputs)} inputs, but gets {len(arguments)}")
        for formal, argument in zip(inputs, arguments, strict=True):
            scope.bind(formal.name, argument)
        for name, weight in stored:
            if name not in scope.variables.maps[0]:
                self._constant(scope, name, weight)
        return self.body(scope, graph)

    def call(
        self, scope: Scope, function: onnx.FunctionProto, node: onnx.NodeProto, given: Attributes
    ) -> None:
        if len(node.input) > len(function.input) or len(node.output) > len(function.output):
            raise GraphferryError("it has more inputs or outputs than its function")
        if any(a.HasField("g") and outer_reads(a.g) for a in given.values()):
            raise GraphferryError(
                "it gives its function a graph that reads outer values, which is not handled"
            )
        inner = scope.deeper(
            opsets={**scope.opsets, **opsets_of(function.opset_import)},
            variables=ChainMap(),
            declared=value_types.of_results(function.value_info, is_ours=self._is_ours),
            arguments={a.name: a for a in function.attribute_proto} | dict(given),
            planned={},
            prefix=f"{scope.prefix}{node.name or function.name}/"[-200:],
        )
        for position, name in enumerate(function.input):
            inner.bind(name, scope.read(node.input[position]) if position < len(node.input) else ABSENT)
        self._nodes(inner, function.node)
        results = [
            inner.read(formal) if name else ""
            for formal, name in zip(function.output, node.output, strict=False)
        ]
        if any(name and not result for name, result in zip(node.output, results, strict=True)):
            raise GraphferryError("its function returns an input that is left out")
        scope.copy_to(node.output, results)

    def check_size(self, nodes: Iterable[onnx.NodeProto]) -> None:
        """Refuse at once a few functions that call each other so often that inlining would never end."""
        self._count(self._size(nodes, depth=0))
        self._node_count = 0

    def _size(self, nodes: Iterable[onnx.NodeProto], depth: int) -> int:
        total = 0
        for node in nodes:
            key = (_domain(node.domain), node.op_type, node.overload)
            if key in self._functions and key not in self._sizes and depth < 100:
                self._sizes[key] = 0  # A function that calls itself is refused when it is read.
                self._sizes[key] = self._size(self._functions[key].node, depth + 1)
            subgraphs = (a.g for a in node.attribute if a.HasField("g"))
            total += 1 + self._sizes.get(key, 0) + sum(self._size(g.node, depth + 1) for g in subgraphs)
        return total

    def _count(self, nodes: int) -> None:
        self._node_count += nodes
        if self._node_count > MAX_NODES:
            raise NodeError(f"with its functions inlined it has over {MAX_NODES:,} nodes, the limit")

    # Nodes

    def _nodes(self, scope: Scope, nodes: Sequence[onnx.NodeProto]) -> None:
        self._count(len(nodes))
        for node in in_running_order(nodes):
            try:
                if any(node.output):
                    self._node(replace(scope, meta=_meta(node, scope.meta)), node)
            except NodeError:
                raise
            except GraphferryError as error:
                raise NodeError(
                    f"{node.op_type!s:.80} ({next(filter(None, node.output))!s:.200}): {error}"
                ) from None

    def _node(self, scope: Scope, node: onnx.NodeProto) -> None:
        texts = (node.op_type, node.domain, *(attribute.name for attribute in node.attribute))
        if not all(isinstance(text, str) for text in texts):
            raise GraphferryError("it has a name that is not UTF-8")
        domain = _domain(node.domain)
        given = _resolved(node.attribute, scope.arguments)
        version = scope.opsets.get(domain, 1 if domain else 0)
        if version < 1:
            raise GraphferryError(f"the model imports no opset for {node.domain or 'ai.onnx'}")
        opset = Versioned(domain, version)
        schema = dialects.schema_in(opset, node.op_type)
        function = self._functions.get((domain, node.op_type, node.overload))
        is_custom = node.op_type in OPS and OPS[node.op_type].domain == domain
        if function is not None and schema is None and not is_custom:
            self.call(scope, function, node, given)
            return

        inputs = _without_absent_tail([scope.read(name) for name in node.input])
        outputs = _without_absent_tail(node.output)
        if schema is not None:
            check_node(schema, inputs, node.output, given)
            opset = Versioned(domain, schema.since_version)
        elif not domain:
            opset = Versioned("", 0)
        try:
            if is_custom:
                if "" in inputs:
                    raise Unsupported("lacks one of its inputs")
                values = self._values(given, has_schema=True)
                outputs += [""] * (len(OPS[node.op_type].outputs) - len(outputs))
                scope.add(CUSTOM, node.op_type, inputs, [*map(scope.define, outputs)], values)
            elif schema is None or domain or not self._standard(scope, schema, inputs, node.output, given):
                outputs = list(node.output) if schema is None or node.op_type == "Split" else outputs
                values = self._values(given, has_schema=not domain and schema is not None)
                _add_versioned(scope, opset, node.op_type, inputs, outputs, values)
        except Unsupported as error:  # It may yet be pruned away.
            _add_versioned(scope, opset, node.op_type, inputs, outputs, {REFUSAL: str(error)})

    def _standard(
        self,
        scope: Scope,
        schema: onnx.defs.OpSchema,
        inputs: Sequence[str],
        outputs: Sequence[str],
        given: Attributes,
    ) -> bool:
        """Add a standard node, unless it needs a rule. Return whether it was added."""
        oldest = dialects.schema_in(Versioned("", OLDEST_OPSET), schema.name)
        if oldest is not None and schema.since_version < oldest.since_version:
            raise Unsupported(f"is as it was before opset {OLDEST_OPSET}, the oldest that is read")
        if schema.since_version > NEWEST_OPSET:
            raise Unsupported(f"has changed since opset {NEWEST_OPSET}, the newest that is read")
        if schema.name == "Constant":
            self._constant(scope, outputs[0], self._constant_value(given))
        elif schema.name in control_flow.READERS:
            values = {name: onnx.helper.get_attribute_value(a) for name, a in given.items()}
            flow = control_flow.Flow(scope, inputs, outputs, values, schema.since_version, self._subgraph)
            control_flow.READERS[schema.name](flow)
        elif dialects.keeps_its_meaning(schema):
            values = self._values(given, has_schema=True)
            kept = max(len(_without_absent_tail(outputs)), schema.min_output)
            outputs = outputs if schema.name == "Split" else outputs[:kept]
            scope.add(ONNX, schema.name, inputs, [*map(scope.define, outputs)], values)
        else:
            return False
        return True

    def _values(self, given: Attributes, *, has_schema: bool) -> dict[str, Any]:
        return {name: attributes.plain(a, self._tensors, has_schema=has_schema) for name, a in given.items()}

    # Constants

    def _constant_value(self, given: Attributes) -> weights.Weight:
        if len(given) != 1:
            raise GraphferryError(f"it has {len(given)} values")
        ((name, attribute),) = given.items()
        if name == "value":
            return self._tensors.dense(attribute.t)
        if name == "sparse_value":
            return self._tensors.sparse(attribute.sparse_tensor)
        return np.array(onnx.helper.get_attribute_value(attribute), _PLAIN_CONSTANTS[name.removesuffix("s")])

    def _constant(self, scope: Scope, name: str, weight: weights.Weight) -> None:
        """Some tools store even the weights in nodes."""
        if math.prod(weight.shape) > SMALL:
            define_weight(scope, name, weight)
            return
        variable = scope.define(name)
        scope.program[variable].type = Type(weight.dtype, weight.shape)
        scope.add(CORE, "constant", (), [variable], {"value": weights.read(weight)})


def define_weight(scope: Scope, name: str, weight: weights.Weight) -> None:
    variable = scope.program[scope.define(name)]
    scope.local.pop()  # A weight belongs to no block.
    variable.type = Type(weight.dtype, weight.shape)
    variable.weight = weight
    variable.persistable = True
    variable.stop_gradient = not is_float(weight.dtype)


def _add_versioned(
    scope: Scope,
    opset: Versioned,
    op_type: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    values: Mapping[str, Any],
) -> None:
    dtypes = [scope.declared.get(name, Type()).dtype for name in outputs]
    names = tuple(None if dtype is None else dtype.name for dtype in dtypes)
    scope.add(str(opset), op_type, inputs, [*map(scope.define, outputs)], {**values, RESULT_DTYPES: names})


def _resolved(written: Iterable[AttributeProto], arguments: Attributes) -> dict[str, AttributeProto]:
    """In a function's body, an attribute may stand for one of the call's. If the call has none, it goes."""
    given = {}
    for attribute in written:
        if not attribute.ref_attr_name:
            given[attribute.name] = attribute
        elif attribute.ref_attr_name in arguments:
            given[attribute.name] = arguments[attribute.ref_attr_name]
    return given


def _without_absent_tail(names: Sequence[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _meta(node: onnx.NodeProto, around: OperatorMeta) -> OperatorMeta:
    """Our own exports mark nodes, and keep the message of a run-time check in its node's name."""
    meta = around.copy()
    if isinstance(node.name, str) and (scope := node.name.rpartition("/")[0]):
        meta["scope"] = scope
    texts = {entry.key: entry.value for entry in node.metadata_props if isinstance(entry.value, str)}
    marks = {key: texts[f"graphferry.{key}"] for key in MARKS if f"graphferry.{key}" in texts}
    return meta | cast(OperatorMeta, marks)
