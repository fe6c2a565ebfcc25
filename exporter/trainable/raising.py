"""Make a program of a lowered graph, in which the values have the names that they had before."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import onnx_ir
from onnx_ir import Graph, Node

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.exporter.onnx import attributes
from graphferry.exporter.onnx.dialects import RESULT_DTYPES, Versioned
from graphferry.exporter.onnx.reading.tensors import Tensors
from graphferry.exporter.rewrites.matching import attribute, made_by
from graphferry.exporter.trainable.emitting import IN_INFERENCE, STOPS_GRADIENT
from graphferry.ir.autodiff.flows import is_noise
from graphferry.ir.building import control_flow, random_ops
from graphferry.ir.onnx.emit.graph import source_operator
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.operator import ABSENT, CORE, CUSTOM, MARKS, ONNX, Block, Operator, OperatorMeta
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Array, Type, as_array, as_dtype
from graphferry.ir.variable import Variable
from graphferry.ir.weights import LazyArray, Weight, read

_FLOAT32 = as_dtype("float32")
_KEPT_META = (*MARKS, "kernel", "location", "note")


def raised(
    graph: Graph,
    source: Program,
    *,
    values: Mapping[str, onnx_ir.Value],
    weights: Mapping[onnx_ir.Value, Weight],
    trained: Collection[onnx_ir.Value],
) -> Program:
    """`graph` was lowered from `source`, whose variables became `values`. Its last inputs are `weights`."""
    raiser = _Raiser(source, graph, values)
    program = raiser.program
    program.meta.pop("random_counter", None)
    program.meta.pop("seeded_counters", None)
    for name, value in zip(source.inputs, graph.inputs, strict=False):
        raiser.names[value] = source[name].copy_to(program).name
    for value, weight in weights.items():
        if value.uses():
            variable = raiser.weight(value, weight)
            variable.stop_gradient = value not in trained
            if value in trained and weight.dtype.itemsize < _FLOAT32.itemsize:
                raiser.widen(value, variable, weight)
            if str(value.name) in source and "clip" in source[str(value.name)].meta:
                variable.meta["clip"] = source[str(value.name)].meta["clip"]
    main = raiser.block(graph)
    program.append(*raiser.constants, *main.operators)
    program.inputs = source.inputs
    output_names = [output.name for output in source.outputs]
    program.outputs = tuple(map(Output, output_names, main.results))

    # Copies have gone, so several of the source's names may now stand for one variable.
    new_names = {name: raiser.names[value] for name, value in values.items() if value in raiser.names}
    earlier = source.meta.get("aliases", {})
    aliases = {alias: new_names[name] for alias, name in earlier.items() if name in new_names} | new_names
    program.meta["aliases"] = {alias: name for alias, name in aliases.items() if alias not in program}
    program.meta.pop("on_demand", None)
    return program


class _Raiser:
    def __init__(self, source: Program, graph: Graph, values: Mapping[str, onnx_ir.Value]) -> None:
        self.program = source.blank_copy("trainable")
        self.names: dict[onnx_ir.Value, str] = {}
        self.constants: list[Operator] = []  # for the start of the main block, where all blocks see them
        self._narrowed: dict[onnx_ir.Value, str] = {}  # what operators read in the place of a parameter
        self._root = graph
        self._own_names: dict[onnx_ir.Value, str] = {}
        for name, value in values.items():
            self._own_names.setdefault(value, name)
        for (name, _), value in zip(source.outputs, graph.outputs, strict=True):
            if name not in source:
                self.program.unique_name(name)  # which no other variable may now take
                self._own_names[value] = name

    # Variables

    def _declare(self, value: onnx_ir.Value) -> Variable:
        name = self._own_names.get(value) or self.program.unique_name(value.name or "unread")
        self.names[value] = name
        return self.program.add(
            Variable(self.program, name, type_of(value), stop_gradient=STOPS_GRADIENT in value.meta)
        )

    def _temporary(self, name: str, value_type: Type) -> str:
        return self.program.add(Variable(self.program, self.program.unique_name(name), value_type)).name

    def weight(self, value: onnx_ir.Value, weight: Weight) -> Variable:
        variable = self._declare(value)
        variable.type = Type(weight.dtype, weight.shape)
        variable.weight = weight
        variable.persistable = variable.stop_gradient = True
        return variable

    def widen(self, value: onnx_ir.Value, variable: Variable, weight: Weight) -> None:
        """Keep a parameter in float32. In half precision, most steps would be rounded away."""
        stored_type = variable.type
        variable.type = Type(_FLOAT32, weight.shape)
        variable.weight = LazyArray(_FLOAT32, weight.shape, lambda: read(weight).astype(_FLOAT32))
        if value.is_graph_output() or any(use.node.op_type != "Cast" for use in value.uses()):
            self._narrowed[value] = narrow = self._temporary(f"{variable.name}/narrowed", stored_type)
            to = int(onnx_ir.DataType.from_numpy(weight.dtype))
            self.constants.append(Operator(ONNX, "Cast", (variable.name,), (narrow,), {"to": to}))

    def _constant(self, array: Array, name: str | None = None) -> str:
        name = name or self._temporary("constant", Type.of(array))
        self.constants.append(Operator(CORE, "constant", (), (name,), {"value": array}))
        return name

    def _read(self, value: onnx_ir.Value | None) -> str:
        if value is None:
            return ABSENT
        if value not in self.names:
            constant, weight = type_of(value).constant, weight_of(value)
            if constant is not None:
                self._constant(constant, self._declare(value).name)
            elif weight is not None:
                self.weight(value, weight)
            else:
                raise GraphferryError("a custom op's body brings a finished graph, which cannot be trained")
        return self._narrowed.get(value, self.names[value])

    # Operators

    def block(
        self, graph: Graph, parameters: Sequence[onnx_ir.Value] = (), first: Sequence[Operator] = ()
    ) -> Block:
        names = tuple(self._declare(value).name for value in parameters)
        # A subgraph ends with a copy of each result, which a block does not need.
        copies = {y.producer() for y in graph.outputs if graph is not self._root and _is_spare_copy(y)}
        nodes = [node for node in graph if node not in copies]
        operators = (*first, *(operator for node in nodes for operator in self._operators(node)))
        results = [node.inputs[0] if (node := y.producer()) and node in copies else y for y in graph.outputs]
        outputs = (name for operator in operators for name in operator.outputs if name)
        written = (name for name in outputs if not self.program[name].persistable)
        return Block(operators, names, tuple(map(self._read, results)), frozenset([*names, *written]))

    def _operators(self, node: Node) -> list[Operator]:
        inputs = tuple(map(self._read, node.inputs))
        match "" if node.domain else node.op_type:
            case "Identity":
                operators = [Operator(CORE, "copy", inputs)]
            case "If":
                blocks = tuple(self.block(attribute(node, f"{side}_branch")) for side in ("then", "else"))
                operators = [Operator(CORE, "if", inputs, blocks=blocks)]
            case "Loop":
                operators = [self._loop(attribute(node, "body"), inputs)]
            case "Scan":
                operators = self._scan(attribute(node, "body"), inputs)
            case _:
                operators = [self._plain(node, inputs)]
        # Another domain's kernel may do other work for an output that is asked for.
        is_foreign = operators[-1].dialect not in (CORE, CUSTOM, ONNX)
        outputs = tuple(ABSENT if is_foreign and not y.name else self._declare(y).name for y in node.outputs)
        meta = _meta(node)
        if equal := node.outputs[0].meta.get(IN_INFERENCE):
            meta["inference"] = Operator(CORE, "copy", (self._read(equal),), outputs)
        operators[-1] = last = replace(operators[-1], outputs=outputs, meta=meta)
        return self._with_a_counter(last) if is_noise(last) else operators

    def _with_a_counter(self, noise: Operator) -> list[Operator]:
        """Draw as the builder's operators do, so that training resumes exactly. Inference keeps `noise`."""
        (name,) = noise.outputs
        attributes = {"seed": float(zlib.crc32(name.encode()) >> 8), **noise.attributes}
        with self.program, control_flow.new_block(sees_outer_blocks=False) as block:
            operands = [self.program[x] for x in noise.inputs]
            random_ops.apply(noise.type, operands, attributes, count=1, name=None)
        for local in block.local:
            self.program[local].block = None
        *drawing, copy = (replace(op, meta=_without_location(op.meta)) for op in block.operators)
        return [*drawing, replace(copy, outputs=(name,), meta=noise.meta | {"inference": noise})]

    def _plain(self, node: Node, inputs: tuple[str, ...]) -> Operator:
        is_custom = node.op_type in OPS and OPS[node.op_type].domain == node.domain
        protos = map(onnx_ir.serde.serialize_attribute, node.attributes.values())
        has_schema = is_custom or not node.domain
        values = {each.name: attributes.plain(each, Tensors(), has_schema=has_schema) for each in protos}
        if is_custom:
            return Operator(CUSTOM, node.op_type, inputs, (), values)
        if has_schema and "type" not in values:
            return Operator(ONNX, node.op_type, inputs, (), values)
        # Another domain's, or an empty Optional: `ir.ops` has neither.
        opset = Versioned(node.domain, self._root.opset_imports[node.domain] if node.domain else 15)
        dtypes = (type_of(value).dtype for value in node.outputs)
        values[RESULT_DTYPES] = tuple(None if dtype is None else dtype.name for dtype in dtypes)
        return Operator(str(opset), node.op_type, inputs, (), values)

    def _loop(self, body: Graph, inputs: tuple[str, ...]) -> Operator:
        """The emitter's bodies never read their condition, and only those with a limit read their step."""
        step, _, *state = body.inputs
        if inputs[0]:
            return Operator(CORE, "for", inputs, blocks=(self.block(body, [step, *state]),))
        return Operator(CORE, "while", inputs[1:], blocks=(self.block(body, state),))

    def _scan(self, body: Graph, inputs: tuple[str, ...]) -> list[Operator]:
        """The emitter scans one input, along its first axis."""
        *state, rows = inputs
        integer = as_dtype("int64")
        sizes = self._temporary("sizes", Type(integer, (self.program[rows].rank,)))
        count, step = (self._temporary(name, Type(integer, ())) for name in ("count", "step"))
        always = self._constant(as_array(True))
        pick = Operator(ONNX, "Gather", (rows, step), (self._declare(body.inputs[-1]).name,))
        inner = self.block(body, body.inputs[:-1], [pick])
        block = Block(
            inner.operators, (step, *inner.parameters), (always, *inner.results), inner.local | {step}
        )
        return [
            Operator(ONNX, "Shape", (rows,), (sizes,)),
            Operator(ONNX, "Gather", (sizes, self._constant(as_array(0))), (count,)),
            Operator(CORE, "for", (count, always, *state), blocks=(block,)),
        ]


def _is_spare_copy(value: onnx_ir.Value) -> bool:
    return made_by(value, "Identity") is not None and not value.uses()


def _without_location(meta: OperatorMeta) -> OperatorMeta:
    return cast(OperatorMeta, {key: value for key, value in meta.items() if key != "location"})


def _meta(node: Node) -> OperatorMeta:
    source = source_operator(node)
    given: Mapping[str, Any] = source.meta if source else {}
    meta = cast(OperatorMeta, {key: given[key] for key in _KEPT_META if key in given})
    if scope := str(node.name).rpartition("/")[0]:  # A run-time check keeps its message there.
        meta["scope"] = scope
    if node.op_type in ("Floor", "Round") and source and "quant" in source.type.lower():
        meta["gradient"] = "Identity"  # as in the framework, or no earlier layer would learn
    return meta
