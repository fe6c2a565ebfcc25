"""The values that onnxruntime computes as it loads.

It keeps one on each side that its own graph reads it on, but gives a subgraph only the GPU's. A CPU kernel
there that reads its constant as it is made, as an integer Mod does its divisor, then crashes.
"""

import onnx_ir as ir

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.parts import is_numeric
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.operands import reads_on_host

_NEVER_FOLDED = ("Bernoulli", "DequantizeLinear", "Dropout", "Multinomial", "Random")  # how their names begin


def constants_of(model: ir.Model) -> set[ir.Value]:
    found = {value for graph in model.graphs() for value in graph.initializers.values()}
    if model.ir_version >= 4:  # since when a run may replace one that is an input too
        found.difference_update(model.graph.inputs)
    for node in model.graph.all_nodes():
        may_be_folded = not (node.domain or node.op_type.startswith(_NEVER_FOLDED) or graphs.subgraphs(node))
        if may_be_folded and all(value is None or value in found for value in node.inputs):
            found.update(node.outputs)
    return found


def fold_in_subgraphs(model: ir.Model) -> None:
    """Have onnxruntime make a copy of each constant from outside that a subgraph reads on the host."""
    constants = constants_of(model)
    for graph in model.graph.subgraphs():
        for value, uses in graphs.read_from_outside(graph).items():
            on_host = [use for use in uses if is_on_host(use[0]) or reads_on_host(*use)]
            if on_host and value in constants and is_numeric(value):
                keep_on_host(graphs.copy_for(value, on_host, graph))
