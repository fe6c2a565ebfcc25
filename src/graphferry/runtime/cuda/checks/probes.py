"""A probe runs an operator's own CPU kernel on its real indices, and on next to no data.

It fails where the operator would. Otherwise its result holds only zeros, or nothing.
"""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.checks.builder import Builder, Operand
from graphferry.runtime.cuda.graphs import operand

Probe = Callable[[Builder, ir.Node], ir.Value]
PROBES: dict[tuple[str, str], Probe] = {}
_MICROSOFT = "com.microsoft"
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def first_opset(node: ir.Node) -> int:
    """Return the oldest opset that has all the operators of this node's probe."""
    return 7 if node.op_type in ("Gather", "Div") else 9


def _probe(op_types: str, domain: str = "") -> Callable[[Probe], Probe]:
    def register(probe: Probe) -> Probe:
        PROBES.update({(domain, op_type): probe for op_type in op_types.split()})
        return probe

    return register


@_probe("Gather")
def _gather(op: Builder, node: ir.Node) -> ir.Value:
    size = op.size(operand(node, 0), node.attributes.get_int("axis", 0))
    empty_rows = op("Tile", op.constant(np.zeros((1, 1), np.float32)), op.joined(size, 0))
    return op.like(node, empty_rows, operand(node, 1))


@_probe("GatherElements")
def _gather_elements(op: Builder, node: ir.Node) -> ir.Value:
    size = op.size(operand(node, 0), node.attributes.get_int("axis", 0))
    return op.like(node, op.zeros(0), _out_of_range(op, operand(node, 1), size))


@_probe("ScatterElements Scatter")
def _scatter_elements(op: Builder, node: ir.Node) -> ir.Value:
    """The error states the size, so the data has that size when there is an error."""
    size = op.size(operand(node, 0), node.attributes.get_int("axis", 0))
    faults = _out_of_range(op, operand(node, 1), size)
    fails = op("Cast", op("Greater", op("Shape", faults), 0), to=ir.DataType.INT64)
    return op.like(node, op.zeros(op("Mul", size, fails)), faults, op.floats(faults))


@_probe("GatherND")
def _gather_nd(op: Builder, node: ir.Node) -> ir.Value:
    """The kernel looks at no index if the slices that it would gather are empty."""
    data, indices = operand(node, 0), operand(node, 1)
    first, count = node.attributes.get_int("batch_dims", 0), op.size(indices, -1)
    end = first + count if isinstance(count, int) else op("Add", first, count)
    has_elements = op("Greater", op("ReduceProd", op.part_of_shape(data, end)), 0)
    is_outside = _is_out_of_range(op, indices, op.part_of_shape(data, first, end))
    faults = _those(op, indices, op("And", is_outside, has_elements))
    return op.like(node, op.zeros(0), op("Reshape", faults, op.joined(-1, 1)))


@_probe("ScatterND")
def _scatter_nd(op: Builder, node: ir.Node) -> ir.Value:
    data, indices = operand(node, 0), operand(node, 1)
    empty_slices = op.zeros(op.part_of_shape(data, 0, op.size(indices, -1)), 0)
    return op.like(node, empty_slices, indices, op.zeros(op.part_of_shape(indices, 0, -1), 0))


@_probe("TensorScatter")
def _tensor_scatter(op: Builder, node: ir.Node) -> ir.Value:
    axis, starts = node.attributes.get_int("axis", -2), operand(node, 2)
    rows = op.size(starts, 0)
    cache, update = (op.zeros(rows, op.size(operand(node, i), axis), 0) for i in (0, 1))
    return op.like(node, cache, update, starts, mode=node.attributes.get_string("mode", "linear"))


@_probe("RoiAlign")
def _roi_align(op: Builder, node: ir.Node) -> ir.Value:
    owners = operand(node, 2)
    pictures = op.zeros(op.size(operand(node, 0), 0), 0, 1, 1)
    return op.like(node, pictures, op.zeros(op.size(owners, 0), 4), owners)


@_probe("ReverseSequence")
def _reverse_sequence(op: Builder, node: ir.Node) -> ir.Value:
    steps, lengths = op.size(operand(node, 0), node.attributes.get_int("time_axis", 0)), operand(node, 1)
    return op.like(node, op.zeros(steps, op.size(lengths, 0), 0), lengths)


@_probe("RNN GRU LSTM")
def _recurrent(op: Builder, node: ir.Node) -> ir.Value:
    """It has a row for each wrong length, and one of length 0, since a batch of no rows aborts."""
    steps, lengths = op.size(operand(node, 0), node.attributes.get_int("layout", 0)), operand(node, 4)
    faults = _those(op, lengths, _is_outside(op, lengths, 0, op("Add", steps, 1)))
    lengths = op.joined(faults, op.constant(np.zeros(1, np.int32)))
    x, weights = op.zeros(steps, op("Shape", lengths), 1), op.zeros(1, _GATES[node.op_type], 1)
    return op.like(node, x, weights, weights, None, lengths, hidden_size=1)


@_probe("Div Mod")
def _division(op: Builder, node: ir.Node) -> ir.Value:
    dtype = operand(node, 0).dtype or operand(node, 1).dtype
    assert dtype is not None
    attributes = {name: attribute.value for name, attribute in node.attributes.items()}
    return op.like(node, op.constant(np.zeros((), dtype.numpy())), operand(node, 1), **attributes)


@_probe("RotaryEmbedding")
def _rotary_embedding(op: Builder, node: ir.Node) -> ir.Value:
    positions = operand(node, 3)
    table = op.zeros(op.size(operand(node, 1), 0), 1)
    return op.like(node, op.zeros(op.shape(positions), 2), table, table, positions, num_heads=1)


@_probe("RotaryEmbedding", _MICROSOFT)
def _microsoft_rotary_embedding(op: Builder, node: ir.Node) -> ir.Value:
    """A single position is that of the first token."""
    x, positions = operand(node, 0), operand(node, 1)
    has_one_for_each = op.sizes.rank(positions) == 2
    tokens = op.shape(positions) if has_one_for_each else op.joined(op.size(x, 0), op.size(x, -2))
    table = op.zeros(op.size(operand(node, 2), 0), 1)
    is_packed = node.attributes.get_int("is_packed_batching", 0)
    return op.like(node, op.zeros(tokens, 2), positions, table, table, is_packed_batching=is_packed)


@_probe("EmbedLayerNormalization", _MICROSOFT)
def _embed_layer_normalization(op: Builder, node: ir.Node) -> ir.Value:
    ids, segments, *tables = node.inputs[:5]
    narrow = [table and _narrow_table(op, op.size(table, 0)) for table in tables]
    gain = op.constant(np.zeros(1, np.float32))
    result = op.like(node, ids, segments, *narrow, gain, gain, None, *node.inputs[8:])
    op.nodes[-1].resize_outputs(2)  # which its schema demands
    op.nodes[-1].outputs[1].name = f"{result.name}.mask"
    return result


def _narrow_table(op: Builder, rows: Operand) -> ir.Value:
    """Return a column of zeros, in a way that lets inference see its width."""
    positions = op("Cast", op.zeros(rows), to=ir.DataType.INT64)
    return op("Gather", op.constant(np.zeros((1, 1), np.float32)), positions)


def _out_of_range(op: Builder, indices: ir.Value, size: Operand) -> ir.Value:
    return _those(op, indices, _is_out_of_range(op, indices, size))


def _is_out_of_range(op: Builder, indices: ir.Value, size: Operand) -> ir.Value:
    return _is_outside(op, indices, op("Sub", 0, size), size)


def _is_outside(op: Builder, x: ir.Value, start: Operand, end: Operand) -> ir.Value:
    x = op("Cast", x, to=ir.DataType.INT64)
    return op("Or", op("Less", x, start), op("Not", op("Less", x, end)))


def _those(op: Builder, x: ir.Value, where: ir.Value) -> ir.Value:
    return op("Compress", op("Reshape", x, -1), op("Reshape", where, -1), axis=0)
