"""Getting a size to the GPU without a copy, which would keep the graph from being captured.

Pad reads the number that it fills with on the host, and hands it to its kernel as an argument. A replay
repeats that argument, so this is only for numbers that follow from shapes.
"""

import math

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda import placement
from graphferry.runtime.cuda.gaps.builder import Builder
from graphferry.runtime.cuda.gaps.facts import constant, is_integer

_FIRST_OPSET = 11
_MOST_ELEMENTS = 8  # Each takes a launch.
_EXACT = 2**32  # Arithmetic on sizes and such numbers stays within what a float64 holds.
_CARRIED = (ir.DataType.BOOL, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.FLOAT, ir.DataType.DOUBLE)


def pass_sizes_as_arguments(model: ir.Model) -> None:
    opset = model.opset_imports.get("", 1)
    if opset < _FIRST_OPSET:
        return
    sizes = _from_shapes(model)
    for graph in list(model.graphs()):
        uploaded: dict[ir.Value, ir.Value] = {}
        for node in [node for node in graph if not placement.is_on_host(node)]:
            for position, x in enumerate(node.inputs):
                if x in sizes and _is_few(x) and not placement.reads_on_host(node, position):
                    if x not in uploaded:
                        uploaded[x] = _upload(Builder(node, opset), x)
                    node.replace_input_with(position, uploaded[x])


def _from_shapes(model: ir.Model) -> set[ir.Value]:
    found: set[ir.Value] = set()
    for node in model.graph.all_nodes():
        others = [x for x in node.inputs if x is not None and x not in found]
        is_arithmetic = placement.is_on_host(node) and len(others) < sum(map(bool, node.inputs))
        if not node.domain and (
            node.op_type in ("Shape", "Size") or (is_arithmetic and all(map(_is_modest, others)))
        ):
            found.update(node.outputs)
    return found


def _is_modest(x: ir.Value) -> bool:
    array = constant(x)
    return array is not None and not (is_integer(x) and (np.abs(array.astype(float)) > _EXACT).any())


def _is_few(x: ir.Value) -> bool:
    is_fixed = x.shape is not None and x.shape.is_static()
    return x.dtype in _CARRIED and is_fixed and 0 < math.prod(x.shape.numpy()) <= _MOST_ELEMENTS


def _upload(op: Builder, x: ir.Value) -> ir.Value:
    shape = x.shape.numpy()
    carrier = ir.DataType.FLOAT if x.dtype == ir.DataType.FLOAT else ir.DataType.DOUBLE
    with op.on_host():
        flat = op("Reshape", op.cast(x, carrier), [-1])
        numbers = [op("Gather", flat, index) for index in range(math.prod(shape))]
    y = op.constant([], carrier)
    for number in numbers:
        y = op("Pad", y, [0, 1], number)
    return op.cast(op("Reshape", y, np.array(shape, np.int64)), x.dtype)
