"""Operators on each element."""

import functools

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, may_be_empty, optional
from graphferry.runtime.cuda.graphs import operand


def _has_many_inputs(node: ir.Node) -> bool:
    return len(node.inputs) > 2 and may_be_empty(node.outputs[0])


def _in_pairs(op: Builder, node: ir.Node) -> ir.Value:
    """The kernel for three or more launches an empty grid (seen)."""
    return functools.reduce(functools.partial(op, node.op_type), node.inputs[1:], operand(node))


def _may_have_crossed_bounds(node: ir.Node) -> bool:
    if not (optional(node, 1) and optional(node, 2)):
        return False
    low, high = map(constant, node.inputs[1:])
    return low is None or high is None or bool((low > high).any())


def _upper_bound_last(op: Builder, node: ir.Node) -> list[ir.Value]:
    """If the bounds cross, the kernel may give the lower one (read)."""
    x, low, high = node.inputs
    return op.again(op("Clip", x, low), None, high)


def _keep_nan(op: Builder, node: ir.Node) -> ir.Value:
    """The kernel's sign of NaN is 0 (read)."""
    x = operand(node)
    return op("Where", op("IsNaN", x), x, *op.again(x))


GAPS = [
    Gap("Max Min Sum", _has_many_inputs, _in_pairs, since=1),
    Gap("Clip", _may_have_crossed_bounds, _upper_bound_last),
    Gap(
        "Sign",
        lambda node: operand(node).dtype in (ir.DataType.FLOAT, ir.DataType.DOUBLE),
        _keep_nan,
        since=9,
    ),
]
