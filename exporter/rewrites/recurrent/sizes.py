"""Trace a size that has no name back to the axis that it comes from, to see that two sizes are equal."""

from __future__ import annotations

from collections.abc import Hashable

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_constant,
    made_by,
    operand,
    operands,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.onnx.traits import RESHAPES

_BEFORE_THE_FIRST = -(2**63)  # where a backward Slice ends


def size_of(value: Value, axis: int) -> Hashable:
    """Return a number, a symbol or the earliest axis known to have this size."""
    while (size := shape_of(value)[axis]) is None:
        node = made_by(value, "Concat", "Expand", "Identity", "Slice", "Transpose")
        if node is None or rank_of(node.inputs[0]) != rank_of(value):
            is_filled = (
                node is not None and node.op_type == "Expand" and scalar_of(node.inputs[0]) is not None
            )
            return number_in(operands(node)[1], axis) if node and is_filled else (value, axis)
        if not _keeps_size(node, axis):
            return value, axis
        if node.op_type == "Transpose":
            axis = attribute(node, "perm", range(rank_of(value))[::-1])[axis]
        value = operands(node)[0]
    return size


def _keeps_size(node: Node, axis: int) -> bool:
    rank = rank_of(node.outputs[0])
    if node.op_type == "Concat":
        return bool(attribute(node, "axis") % rank != axis)
    if node.op_type == "Slice":
        axes = array_of(operand(node, 3))
        return reversed_axis(node) is not None or (axes is not None and axis not in axes % rank)
    return node.op_type != "Expand"


def reversed_axis(node: Node) -> int | None:
    """Return the axis that a Slice turns round, if that is all it does."""
    arrays = [array_of(x) for x in node.inputs[1:]]
    match [None if array is None else array.tolist() for array in arrays]:
        case [[-1], [end], [axis], [-1]] if end == _BEFORE_THE_FIRST and rank_of(node.inputs[0]):
            return int(axis % rank_of(node.inputs[0]))
    return None


def number_in(value: Value, position: int = 0) -> Hashable:
    """Do the same as `size_of` for an element of a scalar or a vector of integers."""
    known = sizes_in(type_of(value))
    node = value.producer()
    if known and known[position] is not None:
        return known[position]
    if not known or node is None or node.domain or rank_of(value) > 1:
        return value, "element", position
    x, *others = operands(node) or [value]
    found: Hashable = None
    if node.op_type in (*RESHAPES, "Cast") and sizes_in(type_of(x)) and type_of(value).dtype != "bool":
        found = number_in(x, position)
    elif node.op_type == "Shape" and rank_of(x):
        found = size_of(x, range(rank_of(x))[attribute(node, "start", 0) :][position])
    elif node.op_type == "Gather" and sizes_in(type_of(x)) and rank_of(x) == 1 and is_constant(others[0]):
        indices = sizes_in(type_of(others[0])) or ()
        index = indices[position]
        count = type_of(x).element_count or 0
        found = number_in(x, index % count) if isinstance(index, int) and -count <= index < count else None
    elif node.op_type == "Concat":
        found = [(part, i) for part in operands(node) for i in range(type_of(part).element_count or 0)][
            position
        ]
        found = number_in(*found)
    elif node.op_type == "Max" and len(others) == 1 and scalar_of(others[0]) == 0 and rank_of(value) == 0:
        size = number_in(x)
        found = size if isinstance(size, tuple) and len(size) == 2 else None
    return (value, "element", position) if found is None else found
