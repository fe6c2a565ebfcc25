"""The values that onnxruntime computes as it loads.

It keeps one on each side that its own graph reads it on, but gives a subgraph only the GPU's. A CPU kernel
there that reads its constant as it is made, as an integer Mod does its divisor, then crashes.
"""

import onnx_ir as ir

from graphferry.runtime.cuda import graphs
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.operands import FEW_ELEMENTS, is_tensor, reads_on_host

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


def store_in_subgraphs(model: ir.Model) -> None:
    """Give each subgraph its own copy of the small stored constants that it reads."""
    constants = constants_of(model)
    for graph in model.graph.subgraphs():
        for value, uses in _from_outside(graph, constants).items():
            tensor = ir.convenience.get_const_tensor(value)
            if tensor is not None and tensor.size <= FEW_ELEMENTS:
                own = ir.Value(type=ir.TensorType(tensor.dtype), shape=ir.Shape(tensor.shape.numpy()))
                graph[0].prepend(ir.node("Constant", [], {"value": tensor}, outputs=[own]))
                for reader, position in uses:
                    reader.replace_input_with(position, own)


def fold_in_subgraphs(model: ir.Model) -> None:
    """Have onnxruntime make a copy of each other constant that a subgraph reads on the host."""
    constants = constants_of(model)
    for graph in model.graph.subgraphs():
        for value, uses in _from_outside(graph, constants).items():
            on_host = [use for use in uses if is_on_host(use[0]) or reads_on_host(*use)]
            if on_host and is_tensor(value):
                keep_on_host(graphs.copy_for(value, on_host, graph))


def _from_outside(graph: ir.Graph, constants: set[ir.Value]) -> dict[ir.Value, list[graphs.Use]]:
    found: dict[ir.Value, list[graphs.Use]] = {}
    for node in graph:
        for position, value in enumerate(node.inputs):
            if value is not None and value in constants and value.graph is not graph:
                found.setdefault(value, []).append((node, position))
    return found
