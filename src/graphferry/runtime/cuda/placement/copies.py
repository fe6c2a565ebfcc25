"""Moving light nodes to the host, where that saves copies.

A copy from the GPU waits for all that is queued there, and any copy keeps a graph from being captured. So
the arithmetic that gives a size or a condition is better done where its result is read. The fewest copies
are a minimum cut between the nodes that must be on the host and those that are worth a GPU.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import subgraphs
from graphferry.runtime.cuda.placement.marks import is_in_a_scope, is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.minimum_cut import source_side
from graphferry.runtime.cuda.placement.operands import reads_on_host, writes_on_host

_HOST, _GPU = "host", "gpu"

# These take about one step for each element, and the CPU has kernels for them.
_MOVING = """
    Cast Compress Concat ConstantOfShape Expand Flatten Gather GatherElements GatherND Identity If Loop
    Reshape ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
    SequenceLength ConcatFromSequence Shape Size Slice Split Squeeze Tile Transpose Unsqueeze
""".split()
_COMPUTING = """
    Abs Add And ArgMax ArgMin Ceil Clip CumSum Div Equal Exp Floor Greater GreaterOrEqual IsInf IsNaN Less
    LessOrEqual Log Max Min Mod Mul Neg NonZero Not Or Pad Pow Range Reciprocal ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Round Sign Sqrt Sub Sum Where Xor
""".split()
_COMPUTED = (ir.DataType.BOOL, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.FLOAT)
_MOVED = (*_COMPUTED, ir.DataType.UINT8, ir.DataType.DOUBLE)

_FEW_ELEMENTS = 4096
_LARGE_COPY = 100  # in copies of a few elements
_STEPS = 8  # that a loop is taken to have


def save_copies(model: ir.Model) -> None:
    constants = _constants(model)
    places: dict[ir.Value, set[Hashable]] = defaultdict(set)
    repeats: dict[ir.Value, int] = defaultdict(int)
    for value, place, count in _meetings(model.graph, 1):
        if value is not None and value not in constants:
            places[value].add(place)
            repeats[value] = max(repeats[value], count)
    copies = [(met, repeats[x] * (1 if _is_small(x) else _LARGE_COPY)) for x, met in places.items()]
    for place in source_side(copies, _HOST, _GPU):
        if isinstance(place, ir.Node):
            keep_on_host(place)


def _meetings(graph: ir.Graph, count: int) -> Iterator[tuple[ir.Value | None, Hashable, int]]:
    """Yield where each value is written or read, and how often in a run."""
    for node in graph:
        place = _place(node)
        for position, value in enumerate(node.inputs):
            yield value, _HOST if reads_on_host(node, position) else place, count
        for value in node.outputs:
            yield value, _HOST if writes_on_host(node) else place, count
        is_loop = node.op_type == "Loop"
        inner_count = count if node.op_type == "If" else count * _STEPS
        for inner in subgraphs(node):
            # A loop has its step's number and its condition on the host.
            for position, value in enumerate(inner.inputs):
                yield value, _HOST if is_loop and position < 2 else place, inner_count
            for position, value in enumerate(inner.outputs):
                yield value, _HOST if is_loop and position < 1 else place, inner_count
            yield from _meetings(inner, inner_count)


def _place(node: ir.Node) -> Hashable:
    """Return the node itself if it may run on either side."""
    if is_on_host(node):
        return _HOST
    return node if _is_light(node) and not is_in_a_scope(node) else _GPU


def _is_light(node: ir.Node) -> bool:
    if node.domain or node.op_type not in (*_MOVING, *_COMPUTING):
        return False
    dtypes = _MOVED if node.op_type in _MOVING else _COMPUTED
    operands = [value for value in (*node.inputs, *node.outputs) if value is not None and value.name]
    if any(value.dtype not in dtypes for value in operands):
        return False
    return writes_on_host(node) or not any(map(_is_bulk, operands))


def _is_small(value: ir.Value) -> bool:
    shape = value.shape
    if shape is None:
        return not _holds_floats(value)
    return math.prod(shape.numpy()) <= _FEW_ELEMENTS if shape.is_static() else len(shape) == 1


def _is_bulk(value: ir.Value) -> bool:
    """Pictures and features stay on the GPU, whatever that costs in copies."""
    is_table = value.shape is not None and len(value.shape) <= 2
    return _holds_floats(value) and not is_table and not _is_small(value)


def _holds_floats(value: ir.Value) -> bool:
    return value.dtype is None or value.dtype.is_floating_point() or value.dtype == ir.DataType.UINT8


def _constants(model: ir.Model) -> set[ir.Value]:
    """onnxruntime computes these as it loads, and keeps them on each side that reads them."""
    found = {value for graph in model.graphs() for value in graph.initializers.values()}
    for node in model.graph.all_nodes():
        is_folded = node.op_type == "Constant" or (node.op_type in (*_MOVING, *_COMPUTING) and node.inputs)
        if is_folded and not subgraphs(node) and all(x is None or x in found for x in node.inputs):
            found.update(node.outputs)
    return found
