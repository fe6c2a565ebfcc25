"""Keeping onnxruntime's optimizer from merging the operators of a CPU scope with their neighbours.

Its first level runs before nodes are placed, and heeds no annotation. It would fold an Add that was meant for
the CPU into the MatMul before it, and so run both on the GPU.
"""

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.placement import is_on_host, keep_on_host

_FLOATS = (ir.DataType.FLOAT16, ir.DataType.FLOAT, ir.DataType.DOUBLE)
_OPSET_OF_EXPAND = 8


def guard_borders(model: ir.Model) -> None:
    """Copy, on the host, the floats that enter or leave a scope. Call it before other nodes are marked."""
    if model.opset_imports.get("", 0) < _OPSET_OF_EXPAND:
        return
    for node in list(model.graph.all_nodes()):
        for value in node.outputs:
            across = [use for use in value.uses() if is_on_host(use.node) != is_on_host(node)]
            if across and isinstance(value.type, ir.TensorType) and value.dtype in _FLOATS:
                copy = _copy_after(node, value)
                for reader, position in across:
                    reader.replace_input_with(position, copy)


def _copy_after(producer: ir.Node, value: ir.Value) -> ir.Value:
    """No pass removes an Expand to the shape of a scalar, or moves anything through it."""
    no_axes = ir.node("Constant", [], {"value": ir.tensor(np.zeros(0, np.int64))})
    result = ir.Value(type=value.type)
    copy = ir.node("Expand", [value, no_axes.outputs[0]], outputs=[result])
    keep_on_host(copy)
    producer.append([no_axes, copy])
    return result
