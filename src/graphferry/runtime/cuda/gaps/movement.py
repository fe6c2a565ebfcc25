"""Picking and scattering elements."""

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, may_be_empty
from graphferry.runtime.cuda.graphs import operand


def _may_compress_nothing(node: ir.Node) -> bool:
    return may_be_empty(operand(node)) or may_be_empty(operand(node, 1))


def _gather_where_true(op: Builder, node: ir.Node) -> ir.Value:
    """Given no conditions, the kernel reads the count of true ones from before its buffer (seen)."""
    x, axis = operand(node), node.attributes.get_int("axis")
    if axis is None:
        x, axis = op("Reshape", x, [-1]), 0
    length = op.size(x, axis)
    with op.on_host():
        end = op("Reshape", length, [1])
    places = op("NonZero", op("Slice", operand(node, 1), [0], end))
    return op("Gather", x, op.squeeze(places, [0]), axis=axis)


def _may_write_twice(node: ir.Node) -> bool:
    indices, axis = operand(node, 1), node.attributes.get_int("axis", 0)
    if node.attributes.get_string("reduction", "none") != "none":
        return False
    known = constant(indices)
    if known is not None and (known >= 0).all():
        return not np.diff(np.sort(known, axis), axis=axis).all()
    return indices.shape is None or indices.shape[axis] != 1


def _let_the_last_win(op: Builder, node: ir.Node) -> list[ir.Value]:
    """Threads race for a repeated index (read). So all of them write the update that the CPU would keep."""
    x, indices, updates = (operand(node, position) for position in range(3))
    axis = node.attributes.get_int("axis", 0)
    turns = op.cast(op("Range", 0, op("Size", indices), 1), ir.DataType.INT32)
    turns = op("Reshape", turns, op("Shape", indices), allowzero=1)
    zeros = op("ConstantOfShape", op("Shape", x), value=ir.tensor(np.zeros(1, np.int32)))
    last = op("ScatterElements", zeros, indices, turns, axis=axis, reduction="max")
    winners = op("GatherElements", last, indices, axis=axis)
    return op.again(x, indices, op("Gather", op("Reshape", updates, [-1]), winners))


GAPS = [
    Gap("Compress", _may_compress_nothing, _gather_where_true),
    Gap("ScatterElements", _may_write_twice, _let_the_last_win, since=18),
]
