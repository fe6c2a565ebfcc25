"""Break the patterns that onnxruntime's optimizer gets wrong, so that an export is right on a stock runtime.

A barrier copies a value, and no pass removes it or fuses across it: see `Editor.barrier`.
"""

from __future__ import annotations

from collections.abc import Iterable

import onnx_ir
from onnx_ir import Node

from graphferry.custom_ops import with_our_library
from graphferry.exporter.rewrites.editor import editing
from graphferry.exporter.rewrites.matching import is_constant
from graphferry.exporter.writing.serialization import SplitModel
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.types import Kind
from graphferry.protos import onnx_outline
from graphferry.runtime.optimizer.blame import how_to_turn_off
from graphferry.runtime.optimizer.search import METADATA_KEY, Finding, find_faults
from graphferry.runtime.optimizer.skeleton import strip

Edge = tuple[Node, int]  # a node's input, by position


def break_faulty_patterns(model: onnx_ir.Model) -> None:
    """Where no barrier helps, the model's metadata names the passes to turn off."""
    while findings := _find_faults(model):
        edges = _edges_of(model, findings)
        if not edges:
            list_passes(model, (name for finding in findings for name in finding.fault.passes))
            return
        add_barriers(model, [edge for edge, is_firm in edges.items() if not is_firm])
        add_barriers(model, [edge for edge, is_firm in edges.items() if is_firm], firm=True)


def _edges_of(model: onnx_ir.Model, findings: Iterable[Finding]) -> dict[Edge, bool]:
    """Return the edges that can take a barrier, and for each whether that has to stop a Transpose."""
    nodes = {node.name: node for node in model.graph.all_nodes()}
    values = {value.name: value for node in nodes.values() for value in node.inputs if value is not None}
    edges: dict[Edge, bool] = {}
    for finding in findings:
        node, position = finding.edge
        ours, value = nodes.get(node.name), values.get(node.input(position).name)
        found = [(ours, position)] if ours is not None and ours.op_type == node.op_type else []
        if value is not None and not any(value in reader.inputs for reader, _ in found):
            # onnxruntime has replaced the node, or removed one before it that the pass may meet first.
            found += [(use.node, use.idx) for use in value.uses()]
        is_firm = any(name.startswith("TransposeOptimizer") for name in finding.fault.passes)
        for edge in filter(can_take_barrier, found):
            edges[edge] = is_firm or edges.get(edge, False)
    return edges


def can_take_barrier(edge: Edge) -> bool:
    node, position = edge
    value = node.inputs[position] if position < len(node.inputs) else None
    if value is None or is_constant(value) or type_of(value).kind != Kind.DENSE:
        return False
    is_guarded = any(_is_barrier(end) for end in (node, value.producer()))
    return type_of(value).dtype is not None and not is_guarded


def _is_barrier(node: Node | None) -> bool:
    if node is None or node.op_type not in ("Expand", "Max"):
        return False
    return "barrier" in str(node.name).split("/")  # after the scope of the node that reads it


def add_barriers(model: onnx_ir.Model, edges: Iterable[Edge], *, firm: bool = False) -> list[onnx_ir.Value]:
    """Return the copies that the nodes now read."""
    copies = []
    with editing(model, model.graph) as editor:
        for node, position in edges:
            value = node.inputs[position]
            assert value is not None
            editor.graph.insert_before(node)
            copy = editor.barrier(value, firm=firm).handle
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
