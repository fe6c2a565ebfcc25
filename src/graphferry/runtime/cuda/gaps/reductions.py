"""Reductions over an empty axis, or over infinities."""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, may_be_empty, optional
from graphferry.runtime.cuda.graphs import operand

_REDUCTIONS = "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"


def _axes(node: ir.Node) -> list[int] | None:
    """Return None if they are computed."""
    given = optional(node, 1)
    if given is None:
        return list(node.attributes.get_ints("axes", []))
    known = constant(given)
    return None if known is None else list(known.ravel().tolist())


def may_reduce_nothing(node: ir.Node) -> bool:
    return may_be_empty(operand(node), _axes(node))


def may_have_no_axes(node: ir.Node) -> bool:
    """Whether it may be told to reduce none, rather than all."""
    given = optional(node, 1)
    return bool(node.attributes.get_int("noop_with_empty_axes", 0)) and (not given or may_be_empty(given))


def _may_drop_an_empty_axis(node: ir.Node) -> bool:
    return not node.attributes.get_int("keepdims", 1) and may_reduce_nothing(node)


def _squeeze_afterwards(op: Builder, node: ir.Node) -> ir.Value | None:
    """The kernel refuses to drop an empty axis, but fills one that it keeps with the identity (seen)."""
    if may_have_no_axes(node):  # which Squeeze would take for all
        return None
    (kept,) = op.again(*node.inputs, keepdims=1)
    axes = _axes(node)
    return op("Squeeze", kept) if axes == [] else op.squeeze(kept, optional(node, 1) or axes)


def _reaches_infinity(node: ir.Node) -> bool:
    return operand(node).dtype in (ir.DataType.FLOAT, ir.DataType.DOUBLE)


def _of_halves(op: Builder, node: ir.Node) -> ir.Value:
    """cuDNN's maximum of -inf is the lowest finite number (read). Doubled, only that one overflows."""
    x = operand(node)
    (half,) = op.again(op("Mul", x, op.constant(0.5, x.dtype)), *node.inputs[1:])
    return op("Add", half, half)


GAPS = [
    Gap("ReduceMax ReduceMin", _reaches_infinity, _of_halves, since=7),
    Gap(_REDUCTIONS, _may_drop_an_empty_axis, _squeeze_afterwards, since=1),
]
