"""Downloads for the nodes of a branch or a loop that run on the host.

As a subgraph starts, onnxruntime 1.32 fetches what its host nodes read from outside with a plain cudaMemcpy.
That does not wait for the stream on which the value is still being computed. A download between two nodes of
one graph does wait, so every download is made one of those.
"""

import onnx_ir as ir

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.parts import is_numeric
from graphferry.runtime.cuda.placement.constants import constants_of
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.operands import comes_from_host, reads_on_host


def keep_waiting_on_host(model: ir.Model) -> None:
    """We cannot copy a tensor of bfloat16 or of no known type, but a branch on the host waits for it."""
    for node in model.graph.all_nodes():
        for inner in graphs.subgraphs(node):
            read = {
                x
                for reader in inner.all_nodes()
                for i, x in enumerate(reader.inputs)
                if _is_on_host((reader, i))
            }
            entering = [x for x in read if x is not None and (x.graph is node.graph or x in inner.inputs)]
            if not all(is_numeric(x) or comes_from_host(x) for x in entering):
                keep_on_host(node)


def order_downloads(model: ir.Model) -> None:
    constants = constants_of(model)
    for value in model.graph.inputs:
        if value not in constants:
            _download_for_subgraphs(value)
    _visit(model.graph, constants)


def _visit(graph: ir.Graph, constants: set[ir.Value]) -> None:
    for node in list(graph):
        for inner in graphs.subgraphs(node):
            _visit(inner, constants)
            if not is_on_host(node):
                for value in inner.inputs[2:] if node.op_type == "Loop" else inner.inputs:
                    _download_for_subgraphs(_taken_on_the_gpu(value))
        for value in node.outputs:
            if value not in constants and not comes_from_host(value):
                _download_for_subgraphs(value)


def _taken_on_the_gpu(state: ir.Value) -> ir.Value:
    uses = state.uses()
    may_reach_host = (
        any(map(_is_on_host, uses))
        or any(comes_from_host(x) for use in uses for x in use.node.inputs)  # The provider may move it there.
        or not (uses or state.is_graph_output())  # onnxruntime keeps there what nothing reads.
    )
    return graphs.copy_for(state, uses).outputs[0] if may_reach_host and is_numeric(state) else state


def _download_for_subgraphs(value: ir.Value) -> None:
    uses = [use for use in value.uses() if use.node.graph is not value.graph and _is_on_host(use)]
    if uses and is_numeric(value):
        keep_on_host(graphs.copy_for(value, uses))


def _is_on_host(use: graphs.Use) -> bool:
    return is_on_host(use[0]) or reads_on_host(*use)
