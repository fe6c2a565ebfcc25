"""Types for the values that the emitter never saw: new nodes' results, and custom ops' standard bodies."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import onnx_ir
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import is_one_of, type_of
from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import schema_of, type_from_proto
from graphferry.ir.types import Type, as_dtype, is_float


def infer_types(node: Node) -> None:
    """Note the types of a standard node's results, if those of its inputs are known."""
    types = [None if value is None else type_of(value) for value in node.inputs]
    if any(t is not None and t.dtype is None for t in types):
        return
    # Only integers decide shapes, and without the other values layers share the inference's cache.
    types = [t.without_value() if t and t.dtype is not None and is_float(t.dtype) else t for t in types]
    values = {name: a.value.numpy() if name == "value" else a.value for name, a in node.attributes.items()}
    results = infer(node.op_type, types, schema_of(node.op_type).typed_attributes(values), len(node.outputs))
    for value, found in zip(node.outputs, results, strict=True):
        value.meta["type"] = found


def complete_types(model: onnx_ir.Model) -> None:
    _complete(model.graph)
    for node in model.graph.all_nodes():
        if function := model.functions.get(node.op_identifier()):
            # Calls share a body, so it may rely on no size, and on a dtype or rank only if they agree.
            for parameter, argument in zip(function.inputs, node.inputs, strict=False):
                shape = type_of(argument).shape
                loose = replace(type_of(argument).without_value(), shape=shape and (None,) * len(shape))
                parameter.meta["type"] = (
                    loose if str(parameter.meta.get("type", loose)) == str(loose) else Type()
                )
    for function in model.functions.values():
        _complete(function.graph)


def _complete(graph: onnx_ir.Graph) -> None:
    _as_declared(graph.inputs)
    for node in graph:
        blocks = [a.as_graph() for a in node.attributes.values() if a.type == onnx_ir.AttributeType.GRAPH]
        if blocks:
            _complete_blocks(node, blocks)
        if is_one_of(node, "Constant") and "value" in node.attributes:
            node.outputs[0].meta["type"] = Type.of(node.attributes["value"].as_tensor().numpy())
        elif not (blocks or node.domain or "type" in node.outputs[0].meta):
            infer_types(node)
        _as_declared(node.outputs)


def _complete_blocks(node: Node, blocks: Sequence[onnx_ir.Graph]) -> None:
    """A branch or a loop may change a value's shape, but not its dtype."""
    if is_one_of(node, "Loop"):
        known = [Type(as_dtype("int64")), Type(as_dtype("bool")), *map(type_of, node.inputs[2:])]
        _dtypes_as_in(known, blocks[0].inputs)
    for block in blocks:
        _complete(block)
    if is_one_of(node, "If", "Loop"):
        _dtypes_as_in([type_of(y) for y in blocks[0].outputs[-len(node.outputs) :]], node.outputs)


def _dtypes_as_in(types: Sequence[Type], values: Sequence[Value]) -> None:
    _as_declared(values)
    for value, known in zip(values, types, strict=True):
        value.meta.setdefault("type", Type(known.dtype, None, known.kind))


def _as_declared(values: Iterable[Value]) -> None:
    for value in values:
        if "type" not in value.meta and value.type is not None:
            value.meta["type"] = type_from_proto(onnx_ir.serde.serialize_value(value).type)
