"""With channels in blocks, a pool that leaves no pixels divides by zero.

Reading a size next to the pool would take the channels out of their blocks, which is slow. So the size that
the pool needs is traced back through the layers, and checked where the picture enters them.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import NamedTuple

from onnx_ir import Node, Value

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_float32,
    is_one_of,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of

_SMALLEST_BLOCK = 8  # channels
_KEEP_SIZES = """BatchNormalization Cast Clip Elu Erf Gelu HardSigmoid HardSwish Identity
    InstanceNormalization LRN LeakyRelu Mish Neg PRelu Relu Selu Sigmoid Softplus Tanh""".split()
_BROADCAST = ("Add", "Div", "Max", "Min", "Mul", "Sub", "Sum")


class _Need(NamedTuple):
    """An axis of a value has to be at least this long."""

    value: Value
    axis: int
    size: int


def refuse_small_pictures(op: Editor) -> None:
    """
    Before:  MaxPool(Conv(x))
    After:   MaxPool(Conv(x, or an error if that pool would leave no pixels))
    Needs:   open sizes, and a window that is longer than its stride and padding together. The trace must
             lead to an input, or to channels that are not in blocks
    """
    least: dict[tuple[Value, object], dict[int, int]] = defaultdict(dict)  # by value and graph, then by axis
    for pool in op.nodes_of(["AveragePool", "MaxPool"]):
        for axis in _axes_at_risk(pool):
            need = _traced_back(_Need(pool.outputs[0], axis, 1), pool)
            if need and not (need.value.producer() and _fits_blocks(need.value)):
                sizes = least[need.value, pool.graph]
                sizes[need.axis] = max(need.size, sizes.get(need.axis, 0))
    for (picture, graph), sizes in least.items():
        readers = [node for node in op.nodes() if node.graph is graph and picture in node.inputs]
        op.rewrite(functools.partial(_check, picture, sizes, readers), readers[:1])


def _check(picture: Value, sizes: dict[int, int], readers: list[Node], op: Editor, first: Node) -> None:
    x = op.value(picture)
    is_large_enough = op.Gather(op.Shape(x), list(sizes)) >= list(sizes.values())
    limits = " and ".join(f"{size} on axis {axis}" for axis, size in sizes.items())
    copy = checked(op, x, is_large_enough, f"the picture is too small for a pool, which needs {limits}")
    for reader in readers:
        for position, value in enumerate(reader.inputs):
            if value is picture:
                reader.replace_input_with(position, copy.handle)


def _axes_at_risk(pool: Node) -> list[int]:
    x = operands(pool)[0]
    if not _fits_blocks(x) or len(pool.outputs) > 1:
        return []
    open_axes = [axis for axis in (2, 3) if not isinstance(shape_of(x)[axis], int)]
    return [axis for axis in open_axes if (_size_before_window(pool, axis - 2, 1) or 0) > 1]


def _fits_blocks(x: Value) -> bool:
    channels = shape_of(x)[1] if rank_of(x) == 4 else None
    return isinstance(channels, int) and channels % _SMALLEST_BLOCK == 0 and is_float32(x)


def _traced_back(need: _Need, pool: Node) -> _Need | None:
    """Return the same need of an earlier value: the last one that all paths to the pool go through."""
    found = None
    pending = {need}
    for node in reversed(list(pool.graph or ())):
        own = {each for each in pending if each.value in node.outputs}
        if not own:
            continue
        earlier = [_of_inputs(each, node) for each in own]
        if not all(earlier):
            break
        pending = (pending - own).union(*earlier)
        if len({(each.value, each.axis) for each in pending}) == 1:
            # Paths meet in a broadcast, whose result is as long as its longest operand.
            found = min(pending, key=lambda each: each.size)
            pending = {found}
            if found.size <= 1 or isinstance(shape_of(found.value)[found.axis], int):
                return None  # An empty picture is an ordinary error, and fixed sizes are the exporter's.
    return found


def _of_inputs(need: _Need, node: Node) -> list[_Need]:
    """Return needs of which the inputs must meet at least one, or none if that is not known."""
    axis, size = need.axis, need.size
    x = operand(node, 0)
    if is_one_of(node, *_BROADCAST):
        return _of_operands(need, node)
    if x is None or rank_of(x) != rank_of(need.value):
        return []
    if is_one_of(node, *_KEEP_SIZES):
        return [_Need(x, axis, size)]
    if is_one_of(node, "Concat") and attribute(node, "axis") % rank_of(x) != axis:
        return [_Need(x, axis, size)]
    if is_one_of(node, "Transpose") and (order := attribute(node, "perm")):
        return [_Need(x, order[axis], size)]
    if is_one_of(node, "Pad") and operand(node, 3) is None and (pads := array_of(node.inputs[1])) is not None:
        return [_Need(x, axis, size - int(pads[axis] + pads[rank_of(x) + axis]))]
    if is_one_of(node, "AveragePool", "Conv", "MaxPool") and axis >= 2:
        before = _size_before_window(node, axis - 2, size)
        return [] if before is None else [_Need(x, axis, before)]
    return []


def _of_operands(need: _Need, node: Node) -> list[_Need]:
    needs = []
    for x in operands(node):
        axis = need.axis - rank_of(need.value) + rank_of(x)
        if type_of(x).shape is None:
            return []
        if axis >= 0 and shape_of(x)[axis] != 1:
            needs.append(_Need(x, axis, need.size))
    return needs


def _size_before_window(node: Node, axis: int, count: int) -> int | None:
    """Return the least size on a spatial axis along which the window takes `count` places."""
    kernel = attribute(node, "kernel_shape") or shape_of(operand(node, 1))[2:]
    taps = kernel[axis] if kernel else None
    if not isinstance(taps, int):
        return None
    stride, dilation = (attribute(node, name, [1] * len(kernel))[axis] for name in ("strides", "dilations"))
    if attribute(node, "auto_pad", "").startswith("SAME"):
        return int((count - 1) * stride + 1)
    pads = attribute(node, "pads", [0] * 2 * len(kernel))
    size = (count - 1) * stride + (taps - 1) * dilation + 1 - pads[axis] - pads[len(kernel) + axis]
    # A pool's kernel rounds towards zero, so it keeps a first window that sticks out by less than a stride.
    rounds_up = attribute(node, "ceil_mode") or (count == 1 and node.op_type != "Conv")
    return int(size - stride + 1 if rounds_up else size)
