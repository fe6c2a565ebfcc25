"""Moving light nodes to the host, where that saves copies.

A copy from the GPU waits for all that is queued there, and any copy keeps a graph from being captured. So
the arithmetic that gives a size or a condition is better done where its result is read. The fewest copies
are a minimum cut between the nodes that must be on the host and those that are worth a GPU.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import onnx_ir as ir

from graphferry.runtime.cuda.graphs import FEW_ELEMENTS, subgraphs
from graphferry.runtime.cuda.parts import is_numeric
from graphferry.runtime.cuda.placement.constants import constants_of
from graphferry.runtime.cuda.placement.marks import is_in_a_scope, is_on_host, keep_on_host
from graphferry.runtime.cuda.placement.minimum_cut import Edge, source_side
from graphferry.runtime.cuda.placement.operands import reads_on_host, writes_on_host

_HOST, _GPU = "host", "gpu"

# These take about one step for each element.
_LIGHT = """
    Abs Add And ArgMax ArgMin Cast Ceil Clip Compress Concat ConcatFromSequence ConstantOfShape Cos CumSum
    Div Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity If
    IsInf IsNaN Less LessOrEqual Log Loop Max Min Mod Mul Neg NonZero Not Or Pad Pow Range Reciprocal
    ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape
    ReverseSequence Round ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase
    SequenceInsert SequenceLength Shape Sigmoid Sign Sin Size Slice Split Sqrt Squeeze Sub Sum Tanh Tile
    Transpose Trilu Unsqueeze Where Xor
""".split()
_FOR_THE_GPU = (None, ir.DataType.FLOAT16, ir.DataType.BFLOAT16)  # as dtypes

_LARGE_COPY = 100  # in copies of a few elements
_DOWNLOAD = 2  # in uploads of the same size
_STEPS = 8  # that a loop is taken to have


@dataclass(eq=False)
class _Route:
    """Where a value is written and read. A place is a side, or a node that may run on either."""

    writer: Hashable = field(default_factory=object)  # An input can be put on either side.
    readers: set[Hashable] = field(default_factory=set)
    repeats: int = 1  # in a run


def save_copies(model: ir.Model) -> None:
    routes: dict[ir.Value | None, _Route] = defaultdict(_Route)
    _trace(model.graph, 1, routes)
    constants = constants_of(model)
    edges: list[Edge] = []
    for value, route in routes.items():
        if value is not None and value not in constants:
            edges += _copy_edges(
                route, route.repeats * (1 if is_numeric(value) and is_small(value) else _LARGE_COPY)
            )
    for place in source_side(edges, _HOST, _GPU):
        if isinstance(place, ir.Node):
            keep_on_host(place)


def _copy_edges(route: _Route, cost: int) -> Iterator[Edge]:
    """An edge is cut if it leads from the host to the GPU. One copy serves all readers on the other side."""
    upload, download = object(), object()
    yield route.writer, upload, cost
    yield download, route.writer, cost * _DOWNLOAD
    for reader in route.readers:
        yield upload, reader, math.inf
        yield reader, download, math.inf


def _trace(graph: ir.Graph, repeats: int, routes: dict[ir.Value | None, _Route]) -> None:
    for node in graph:
        place = _place(node)
        for position, value in enumerate(node.inputs):
            routes[value].readers.add(_HOST if reads_on_host(node, position) else place)
        for value in node.outputs:
            routes[value] = _Route(_HOST if writes_on_host(node) else place, repeats=repeats)
        is_loop = node.op_type == "Loop"  # which has its step's number and its condition on the host
        inner_repeats = repeats if node.op_type == "If" else repeats * _STEPS
        for inner in subgraphs(node):
            for position, value in enumerate(inner.inputs):
                routes[value] = _Route(_HOST if is_loop and position < 2 else place, repeats=inner_repeats)
            _trace(inner, inner_repeats, routes)
            for position, value in enumerate(inner.outputs):
                routes[value].readers.add(_HOST if is_loop and position == 0 else place)


def _place(node: ir.Node) -> Hashable:
    """Return the node itself if it may run on either side."""
    if is_on_host(node):
        return _HOST
    return node if _is_light(node) and not is_in_a_scope(node) else _GPU


def _is_light(node: ir.Node) -> bool:
    if node.domain or node.op_type not in _LIGHT:
        return False
    operands = [value for value in (*node.inputs, *node.outputs) if value is not None and value.name]
    if any(value.dtype in _FOR_THE_GPU for value in operands):
        return False
    return writes_on_host(node) or not any(map(_is_bulk, operands))


def is_small(value: ir.Value) -> bool:
    shape = value.shape
    if shape is None:
        return not _holds_floats(value)
    return math.prod(shape.numpy()) <= FEW_ELEMENTS if shape.is_static() else len(shape) == 1


def _is_bulk(value: ir.Value) -> bool:
    """Pictures and features stay on the GPU, whatever that costs in copies."""
    is_table = value.shape is not None and len(value.shape) <= 2
    return _holds_floats(value) and not is_table and not is_small(value)


def _holds_floats(value: ir.Value) -> bool:
    return value.dtype is None or value.dtype.is_floating_point() or value.dtype == ir.DataType.UINT8
