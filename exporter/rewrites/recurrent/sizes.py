"""Trace a size that has no name back to the axis that it comes from, to see that two sizes are equal."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    made_by,
    operands,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.onnx.traits import RESHAPES

_BEFORE_THE_FIRST = -(2**63)  # where a backward Slice ends


class _Axis(NamedTuple):
    value: Value
    axis: int


def size_of(value: Value, axis: int) -> Hashable:
    """Return a number, a symbol, or the earliest axis that is known to have this size."""
    while (size := shape_of(value)[axis]) is None:
        node = made_by(value, "Concat", "Expand", "Identity", "Slice", "Transpose")
        if node is None:
            return _Axis(value, axis)
        x = operands(node)[0]
        if node.op_type == "Expand" and type_of(x).shape == ():
            return number_in(operands(node)[1], axis)
        if rank_of(x) != rank_of(value) or not _keeps_size(node, axis):
            return _Axis(value, axis)
        if node.op_type == "Transpose":
            axis = attribute(node, "perm", range(rank_of(value))[::-1])[axis]
        value = x
    return size


def _keeps_size(node: Node, axis: int) -> bool:
    rank = rank_of(node.outputs[0])
    if node.op_type == "Concat":
        return bool(attribute(node, "axis") % rank != axis)
    if node.op_type == "Slice":
        match [None if (array := array_of(x)) is None else array.tolist() for x in node.inputs[1:]]:
            case [[-1], [end], _, [-1]] if end == _BEFORE_THE_FIRST:
                return True
            case [_, _, list(axes), *_]:
                return axis not in axes and axis - rank not in axes
        return False
    return node.op_type != "Expand"


def number_in(value: Value, position: int = 0) -> Hashable:
    """Do the same as `size_of` for an element of a few integers."""
    while (known := sizes_in(type_of(value))) and known[position] is None:
        shape, most = made_by(value, "Shape"), made_by(value, "Max")
        if shape is not None and rank_of(x := operands(shape)[0]):
            return size_of(x, range(rank_of(x))[attribute(shape, "start", 0) :][position])
        if most is not None and len(known) == 1 and [*map(scalar_of, most.inputs[1:])] == [0]:
            size = number_in(operands(most)[0])
            if isinstance(size, _Axis):
                return size
        source = _moved_from(value, position)
        if source is None:
            break
        value, position = source
    return known[position] if known and known[position] is not None else (value, "holds", position)


def _moved_from(value: Value, position: int) -> tuple[Value, int] | None:
    node = made_by(value, "Cast", "Concat", "Gather", *RESHAPES)
    if node is None or rank_of(value) > 1 or type_of(value).dtype == "bool":
        return None
    x, *others = operands(node)
    count = len(sizes_in(type_of(x)) or ())
    if node.op_type == "Concat":
        return [(part, i) for part in (x, *others) for i in range(type_of(part).element_count or 0)][position]
    if node.op_type == "Gather":
        indices = array_of(others[0])
        if indices is None or rank_of(x) != 1:
            return None
        position = int(indices.flat[position])
    return (x, position % count) if -count <= position < count else None
