"""Changes without which onnxruntime would put a node on the other side than ours."""

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import copy_for, subgraphs
from graphferry.runtime.cuda.placement.constants import constants_of
from graphferry.runtime.cuda.placement.copies import is_small
from graphferry.runtime.cuda.placement.marks import is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.operands import comes_from_host, reads_on_host, writes_on_host

_HALF = ir.DataType.FLOAT16
_NAME_THEIR_DTYPE = ("BitCast", "Cast", "CastLike", "DequantizeLinear", "QuantizeLinear")


def hold_places(model: ir.Model) -> None:
    constants = constants_of(model)
    for node in list(model.graph.all_nodes()):
        if is_on_host(node):
            _compute_in_float32(node)
        elif not writes_on_host(node):
            _hide_large_inputs(node, constants)


def _compute_in_float32(node: ir.Node) -> None:
    """The CPU has few float16 kernels, and the GPU would take the node in its stead."""
    halves = [position for position, value in enumerate(node.inputs) if value and value.dtype == _HALF]
    values = [value for value in (*node.inputs, *node.outputs) if value and value.name]
    if not halves or node.domain or node.op_type in _NAME_THEIR_DTYPE or "dtype" in node.attributes:
        return
    if subgraphs(node) or not all(isinstance(value.type, ir.TensorType) for value in values):
        return
    for position in halves:
        cast = _cast(node.inputs[position], ir.DataType.FLOAT)
        node.prepend(cast)
        node.replace_input_with(position, cast.outputs[0])
    results = [ir.Value(name=f"{x.name}.wide" if x.name else "") for x in node.outputs]
    wide = ir.node(node.op_type, node.inputs, node.attributes, outputs=results, name=node.name)
    keep_on_host(wide)
    casts = {
        result: _cast(result, _HALF)
        for result, x in zip(results, node.outputs, strict=True)
        if x.dtype == _HALF
    }
    replacements = [casts[result].outputs[0] if result in casts else result for result in results]
    assert node.graph is not None
    ir.convenience.replace_nodes_and_values(
        node.graph, node, [node], [wide, *casts.values()], node.outputs, replacements
    )


def _cast(value: ir.Value | None, dtype: ir.DataType) -> ir.Node:
    node = ir.node("Cast", [value], {"to": dtype})
    node.outputs[0].dtype = dtype
    keep_on_host(node)
    return node


def _hide_large_inputs(node: ir.Node, constants: set[ir.Value]) -> None:
    """The provider takes any input for a few numbers, and leaves to the CPU a node that scales one by a size.

    All that follows would go with it. A copy on the GPU is no input.
    """
    operands = {position: x for position, x in enumerate(node.inputs) if x and x not in constants}
    from_host = [position for position, x in operands.items() if comes_from_host(x)]
    inputs = {position: x for position, x in operands.items() if x.is_graph_input() and x.graph is node.graph}
    if not from_host or len(from_host) + len(inputs) < len(operands):
        return
    if any(reads_on_host(node, position) for position in from_host):  # which keeps it on the GPU
        return
    for position, value in inputs.items():
        if isinstance(value.type, ir.TensorType) and not is_small(value):
            copy_for(value, [(node, position)])
            return
