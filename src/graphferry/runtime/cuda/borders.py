"""Keeping onnxruntime's optimizer from merging the operators of a CPU scope with their neighbours.

Its first level runs before nodes are placed, and heeds no annotation. It would fold an Add that was meant for
the CPU into the MatMul before it, and so run both on the GPU.
"""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder
from graphferry.runtime.cuda.graphs import copy_for
from graphferry.runtime.cuda.placement import is_on_host, keep_on_host

_FLOATS = (ir.DataType.FLOAT16, ir.DataType.FLOAT, ir.DataType.DOUBLE)
_OPSET_OF_EXPAND = 8


def guard_borders(model: ir.Model) -> None:
    """Copy, on the host, the floats that enter or leave a scope. Call it before other nodes are marked."""
    if model.opset_imports.get("", 0) < _OPSET_OF_EXPAND:
        return
    for node in list(model.graph.all_nodes()):
        if is_on_host(node) and (node.domain, node.op_type) == ("", "HardSwish"):
            _write_out_hard_swish(Builder(node, model.opset_imports[""]), node.inputs[0])
    for node in list(model.graph.all_nodes()):
        for value in node.outputs:
            across = [use for use in value.uses() if is_on_host(use.node) != is_on_host(node)]
            if across and isinstance(value.type, ir.TensorType) and value.dtype in _FLOATS:
                keep_on_host(copy_for(value, across))


def _write_out_hard_swish(op: Builder, x: ir.Value | None) -> None:
    """The CPU has only ONNX's function for it, and the GPU would take the node before that is inlined."""
    op.replace_with([op("Mul", x, op("HardSigmoid", x, alpha=1 / 6, beta=0.5))])
