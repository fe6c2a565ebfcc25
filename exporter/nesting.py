"""How deep a model's subgraphs may lie."""

from __future__ import annotations

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.ir.operator import MAX_GRAPH_NESTING


def refuse_deep_subgraphs(model: onnx_ir.Model) -> None:
    """protobuf reads messages 100 deep. A subgraph takes three levels, and a tensor array's type two more."""
    graphs = [model.graph]
    for _ in range(MAX_GRAPH_NESTING + 1):
        graphs = [inner for graph in graphs for inner in _subgraphs(graph)]
    types = [value.type for graph in graphs for value in (*graph.inputs, *graph.outputs)]
    has_containers = any(isinstance(t, onnx_ir.SequenceType | onnx_ir.OptionalType) for t in types)
    if has_containers or any(map(_subgraphs, graphs)):
        raise GraphferryError(
            f"its branches and loops, with those that its operators need, nest over {MAX_GRAPH_NESTING} "
            "deep, which is the limit of an ONNX file"
        )


def _subgraphs(graph: onnx_ir.Graph) -> list[onnx_ir.Graph]:
    attributes = (attribute for node in graph for attribute in node.attributes.values())
    return [attribute.as_graph() for attribute in attributes if attribute.type == onnx_ir.AttributeType.GRAPH]
