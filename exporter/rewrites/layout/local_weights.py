"""Give a loop or a branch the weights of its own convolutions.

onnxruntime's blocked layout of images, which about halves their time, is only for a node whose weights are
initializers of the very graph that holds it.
"""

from __future__ import annotations

from collections import defaultdict

import onnx_ir

from graphferry.exporter.rewrites.constants import byte_count, is_small
from graphferry.ir.onnx.emit.value import set_type, set_weight, type_of, weight_of

_LAYERS = ("Conv", "BatchNormalization")
_MOST_BYTES = 1 << 28  # A subgraph's weights are all in memory while the model is written.


def localize_weights(model: onnx_ir.Model) -> None:
    """A small weight is copied. A large one moves, unless something else reads it too."""
    names = {
        value.name for node in model.graph.all_nodes() for value in (*node.inputs, *node.outputs) if value
    }
    room = _MOST_BYTES
    for value in list(model.graph.initializers.values()):
        weight, readers = weight_of(value), _layers_in_subgraphs(value, model.graph)
        if weight is None or not readers or byte_count(weight) > room:
            continue
        read_by_one_alone = sum(map(len, readers.values())) == len(value.uses()) and len(readers) == 1
        if read_by_one_alone and not value.is_graph_output():
            room -= byte_count(weight)
            next(iter(readers)).initializers.add(model.graph.initializers.pop(str(value.name)))
        elif is_small(weight):
            for graph, uses in readers.items():
                name = str(value.name)
                while name in names:
                    name += "'"
                names.add(name)
                copy = onnx_ir.Value(name=name, const_value=value.const_value)
                set_type(copy, type_of(value))
                set_weight(copy, weight)
                graph.initializers.add(copy)
                for node, position in uses:
                    node.replace_input_with(position, copy)
            if not value.uses() and not value.is_graph_output():
                del model.graph.initializers[str(value.name)]


def _layers_in_subgraphs(
    value: onnx_ir.Value, main: onnx_ir.Graph
) -> dict[onnx_ir.Graph, list[tuple[onnx_ir.Node, int]]]:
    readers: dict[onnx_ir.Graph, list[tuple[onnx_ir.Node, int]]] = defaultdict(list)
    for use in value.uses():
        if (
            use.node.op_type in _LAYERS
            and use.idx > 0
            and use.node.graph is not None
            and use.node.graph is not main
        ):
            readers[use.node.graph].append(use)
    return readers
