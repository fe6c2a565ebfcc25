"""Getting a size to the GPU without a copy, which would keep the graph from being captured.

Pad reads the number that it fills with on the host, and hands it to its kernel as an argument. A replay
repeats that argument, so this is only for numbers that follow from shapes. A longer tensor that follows
from them, such as the sources of resized pixels, is computed on the GPU from the few numbers that it needs.
"""

import math
from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda import graphs, placement
from graphferry.runtime.cuda.gaps.builder import Builder
from graphferry.runtime.cuda.gaps.facts import constant, is_integer

_FIRST_OPSET = 11
_MOST_NUMBERS = 8  # Each takes a launch.
_MODEST = 2**32  # Arithmetic on sizes and such integers stays within what a float64 holds exactly.
_CARRIED = (ir.DataType.BOOL, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.FLOAT, ir.DataType.DOUBLE)
# These give the same bits on either side.
_MOVABLE = """
    Abs Add And Cast Ceil Concat Div Equal Expand Floor Greater GreaterOrEqual Less LessOrEqual Max Min Mul
    Neg Not Or Range Reciprocal Reshape Slice Squeeze Sub Transpose Unsqueeze Where
""".split()


def pass_sizes_as_arguments(model: ir.Model, settled: Collection[ir.Node] = ()) -> None:
    """`settled` are the nodes that must stay on the host."""
    opset = model.opset_imports.get("", 1)
    if opset < _FIRST_OPSET:
        return
    sizes = _from_shapes(model)
    for node in reversed(list(model.graph.all_nodes())):
        if node not in settled and _is_better_on_gpu(node, sizes):
            placement.release_from_host(node)
    for graph in list(model.graphs()):
        uploaded: dict[ir.Value, ir.Value] = {}
        for node in list(graph):
            for position, x in enumerate(node.inputs):
                if x in sizes and (shape := _few_numbers(x)) is not None and _reads_on_gpu(node, position):
                    if x not in uploaded:
                        uploaded[x] = _upload(Builder(node, opset), x, shape)
                    node.replace_input_with(position, uploaded[x])


def _from_shapes(model: ir.Model) -> set[ir.Value]:
    """Return the values on the host that depend on shapes, and on nothing else that can change."""
    found: set[ir.Value] = set()
    for node in model.graph.all_nodes():
        if node.domain or graphs.subgraphs(node):
            continue
        others = [x for x in node.inputs if x is not None and x not in found]
        is_arithmetic = placement.is_on_host(node) and not found.isdisjoint(node.inputs)
        if node.op_type in ("Shape", "Size") or (is_arithmetic and all(map(_is_modest, others))):
            found.update(node.outputs)
    return found


def _is_modest(x: ir.Value) -> bool:
    array = constant(x)
    return array is not None and not (is_integer(x) and (np.abs(array.astype(float)) > _MODEST).any())


def _reads_on_gpu(node: ir.Node, position: int) -> bool:
    return not (placement.is_on_host(node) or placement.reads_on_host(node, position))


def _is_better_on_gpu(node: ir.Node, sizes: set[ir.Value]) -> bool:
    y = node.outputs[0]
    if node.op_type not in _MOVABLE or y not in sizes or y.dtype not in _CARRIED:
        return False
    return _few_numbers(y) is None and bool(y.uses()) and all(_reads_on_gpu(*use) for use in y.uses())


def _few_numbers(x: ir.Value) -> tuple[int, ...] | None:
    """Return the shape of a tensor that can be passed as arguments."""
    if x.dtype not in _CARRIED or x.shape is None or not x.shape.is_static():
        return None
    return x.shape.numpy() if 0 < math.prod(x.shape.numpy()) <= _MOST_NUMBERS else None


def _upload(op: Builder, x: ir.Value, shape: tuple[int, ...]) -> ir.Value:
    carrier = ir.DataType.FLOAT if x.dtype == ir.DataType.FLOAT else ir.DataType.DOUBLE
    with op.on_host():
        flat = op("Reshape", op.cast(x, carrier), [-1])
        numbers = [op("Gather", flat, index) for index in range(math.prod(shape))]
    y = op.constant([], carrier)
    for number in numbers:
        y = op("Pad", y, [0, 1], number)
    return op.cast(op("Reshape", y, np.array(shape, np.int64)), x.dtype)
