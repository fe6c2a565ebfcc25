"""Of equal elements, the CPU's kernels pick the first. Sorting, and every tie in a detector, rest on that."""

import sys

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, is_integer, rank
from graphferry.runtime.cuda.graphs import operand

_DOUBLE, _INT64 = ir.DataType.DOUBLE, ir.DataType.INT64


def _axes_after(node: ir.Node, default: int) -> int | None:
    axis, count = node.attributes.get_int("axis", default), rank(operand(node))
    if axis < 0:
        return -axis - 1
    return None if count is None else count - 1 - axis


def _along_the_last_axis(op: Builder, node: ir.Node) -> ir.Value | None:
    """Any other axis goes to cuDNN (seen), which promises nothing of ties or NaN."""
    x = operand(node)
    if x.shape is None:
        return None
    order = list(range(len(x.shape)))
    axis = order.pop(node.attributes.get_int("axis", 0))
    moved = op("Transpose", x, perm=[*order, axis])
    # Without the Expand, onnxruntime's optimizer would undo this.
    moved = op("Expand", moved, np.zeros(0, np.int64))
    if not node.attributes.get_int("keepdims", 1):
        return op.again(moved, axis=len(order))[0]
    return op("Transpose", *op.again(moved, axis=len(order)), perm=np.argsort([*order, axis]).tolist())


def _has_32_bits(x: ir.Value | None) -> bool:
    """Whether it has no more, or is a float64 that holds only float32s and the two greatest numbers.

    Exports of Paddle's `topk` rank those, to put NaN above infinity.
    """
    if x is None or x.dtype != _DOUBLE:
        return x is not None and x.dtype is not None and x.dtype.bitwidth <= 32
    if (known := constant(x)) is not None:
        return bool((known >= sys.float_info.max).all())
    node = x.producer()
    if node is not None and node.op_type == "Cast":
        return operand(node).dtype in (ir.DataType.FLOAT16, ir.DataType.FLOAT)
    return node is not None and node.op_type in ("Min", "Where") and all(map(_has_32_bits, node.inputs))


def _by_distinct_keys(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """The kernels order ties by thread, and may prefer their own padding to an infinity (read).

    So each element is ranked by a finite key of 64 bits, whose last digits hold its position.
    """
    x, axis, later = operand(node), node.attributes.get_int("axis", -1), _axes_after(node, -1)
    if later is None or not _has_32_bits(x):
        return None
    positions = op("Reshape", op("Range", 0, op.size(x, axis), 1), [-1] + [1] * later)
    make_worse = "Sub" if node.attributes.get_int("largest", 1) else "Add"
    if is_integer(x):
        keys = op(make_worse, op("Mul", op.cast(x, _INT64), 2**31), positions)
    else:
        scaled = op("Mul", op.cast(x, _DOUBLE), 2.0**-200)  # to make room for infinity and NaN
        finite = op("Where", op("IsNaN", scaled), 1e301, op("Min", op("Max", scaled, -1e300), 1e300))
        step = op("Mul", op("Max", op("Abs", finite), 1e-200), 2.0**-50)  # 2^26 fit between two float32s
        keys = op(make_worse, finite, op("Mul", step, op.cast(positions, _DOUBLE)))
    indices = op.again(keys, *node.inputs[1:])[1]
    return [op("GatherElements", x, indices, axis=axis), indices]


GAPS = [
    Gap("ArgMax ArgMin", lambda node: _axes_after(node, 0) != 0, _along_the_last_axis, since=8),
    Gap("TopK", lambda node: True, _by_distinct_keys),
]
