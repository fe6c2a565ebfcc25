"""What has to change in a model that onnxruntime has saved, before it can be edited and opened again."""

from collections import ChainMap

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.skeleton import blocks, subgraphs

_WITH_DEFAULTS = 4  # the IR version from which an input that has an initializer can be fed


def mend(model: pb.Model) -> None:
    _unlist_constants(model)
    _make_names_unique(model.graph, ChainMap(), set())


def _unlist_constants(model: pb.Model) -> None:
    """Old files list every constant among the inputs."""
    if model.ir_version < _WITH_DEFAULTS:
        model.ir_version = _WITH_DEFAULTS
        for graph in blocks(model.graph):
            stored = {tensor.name for tensor in graph.initializer}
            for position in reversed(range(len(graph.input))):
                if graph.input[position].name in stored:
                    del graph.input[position]


def _make_names_unique(graph: pb.Graph, outer: ChainMap[str, str], taken: set[str]) -> None:
    """onnxruntime numbers its new values in each graph anew, and refuses a file in which they clash."""
    stored = [*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)]
    defined = [x.name for x in graph.input] + [x.name for x in stored]
    defined += [name for node in graph.node for name in node.output]
    names = outer.new_child()
    for name in filter(None, dict.fromkeys(defined)):
        unique = name
        while unique in taken:
            unique += f".{len(taken)}"
        names[name] = unique
        taken.add(unique)

    if len(outer.maps) > 1:  # The main graph comes first, and so keeps its names.
        for value in (*graph.input, *graph.output, *graph.value_info):
            value.name = names.get(value.name, value.name)
        for tensor in stored:
            tensor.name = names.get(tensor.name, tensor.name)
        for node in graph.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]
    for node in graph.node:
        for inner in subgraphs(node):
            _make_names_unique(inner, names, taken)
