"""Break the patterns that onnxruntime's optimizer gets wrong, so that an export is right on a stock runtime.

A barrier is a `Max` of one input. It copies a value, and no pass removes it or fuses across it.
"""

from __future__ import annotations

from collections.abc import Iterable

import onnx_ir
from onnx_ir import Node

from graphferry.custom_ops import with_our_library
from graphferry.exporter.rewrites.editor import editing
from graphferry.exporter.rewrites.matching import is_constant, made_by
from graphferry.exporter.writing.serialization import SplitModel
from graphferry.ir.onnx.emit.value import type_of
from graphferry.protos import onnx_outline
from graphferry.runtime.optimizer.blame import how_to_turn_off
from graphferry.runtime.optimizer.search import METADATA_KEY, Finding, find_faults
from graphferry.runtime.optimizer.skeleton import strip

Edge = tuple[Node, int]  # a node's input, by position

_DTYPES = ("float16", "float32", "float64", "int32", "int64", "uint32", "uint64")  # that `Max` takes


def break_faulty_patterns(model: onnx_ir.Model) -> None:
    """Where no barrier helps, the model's metadata names the passes to turn off."""
    while findings := _find_faults(model):
        by_name = {node.name: node for node in model.graph.all_nodes()}
        found = [(by_name[node.name], at) for node, at in (f.edge for f in findings) if node.name in by_name]
        edges = [edge for edge in dict.fromkeys(found) if can_take_barrier(edge)]
        if not edges:
            list_passes(model, (name for finding in findings for name in finding.fault.passes))
            return
        add_barriers(model, edges)


def can_take_barrier(edge: Edge) -> bool:
    node, position = edge
    value = node.inputs[position] if position < len(node.inputs) else None
    if value is None or is_constant(value) or str(type_of(value).dtype) not in _DTYPES:
        return False
    maximum = made_by(value, "Max")
    return maximum is None or len(maximum.inputs) > 1


def add_barriers(model: onnx_ir.Model, edges: Iterable[Edge]) -> list[onnx_ir.Value]:
    """Return the copies that the nodes now read."""
    copies = []
    with editing(model, model.graph) as editor:
        for node, position in edges:
            value = node.inputs[position]
            assert value is not None
            editor.graph.insert_before(node)
            copy = editor.barrier(value).handle
            node.replace_input_with(position, copy)
            copies.append(copy)
    return copies


def remove_barriers(copies: Iterable[onnx_ir.Value]) -> None:
    for copy in copies:
        barrier = copy.producer()
        assert barrier is not None and barrier.graph is not None
        for reader, position in copy.uses():
            reader.replace_input_with(position, barrier.inputs[0])
        barrier.graph.remove(barrier, safe=True)


def list_passes(model: onnx_ir.Model, passes: Iterable[str]) -> None:
    """Have `Session` and the server turn these passes off for the model."""
    model.metadata_props[METADATA_KEY] = " ".join(sorted({*listed_passes(model), *passes}))


def notes_on_passes(model: onnx_ir.Model) -> list[str]:
    passes = listed_passes(model)
    warning = "onnxruntime's optimizer may get this model wrong, which `Session` and `serve` avoid"
    return [f"{warning}. Elsewhere, {how_to_turn_off(passes)}"] if passes else []


def listed_passes(model: onnx_ir.Model) -> list[str]:
    return model.metadata_props.get(METADATA_KEY, "").split()


def _find_faults(model: onnx_ir.Model) -> list[Finding]:
    split = SplitModel(model)
    outline = onnx_outline.Model.FromString(split.with_weights_as_inputs().SerializeToString())
    return find_faults(strip(outline, split.weight_names), with_our_library())
