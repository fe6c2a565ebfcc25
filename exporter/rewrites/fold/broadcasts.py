"""Let a choice broadcast for itself. Frameworks first fill a whole tensor with the mask or the constant."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.named_sizes import named_shape, named_sizes_in
from graphferry.exporter.rewrites.matching import (
    both_orders,
    operands,
    producer,
    scalar_of,
)
from graphferry.ir.onnx.emit.value import type_of


@at("Where")
def skip_expanding(op: Editor, node: Node) -> None:
    """
    Before:  Where(And(Expand(True, the shape of x), mask), x, -Expand(1, the shape of x))
    After:   Where(mask, x, -1)
    Needs:   an input that stays, and is known to have the shape that the others are expanded to
    """
    inputs = operands(node)
    for position in range(len(inputs)):
        others = inputs[:position] + inputs[position + 1 :]
        inputs[position] = _unexpanded(op, inputs[position], node, others)
    if inputs != operands(node):
        op.change(node, inputs)


def _unexpanded(op: Editor, x: Value, reader: Node, others: list[Value]) -> Value:
    """Return what gives the same as `x` once it is broadcast with `others`."""
    if expand := producer(x, reader, "Expand"):
        small, shape = operands(expand)
        return small if any(_covers(other, shape) for other in others) else x
    if negation := producer(x, reader, "Neg"):
        small = _unexpanded(op, operands(negation)[0], reader, others)
        return x if small is negation.inputs[0] else op.Neg(small).handle
    if conjunction := producer(x, reader, "And"):
        for filled, mask in both_orders(conjunction):
            small = _unexpanded(op, filled, reader, others)
            if small is not filled and type_of(small).shape == () and scalar_of(small):
                return mask
    return x


def _covers(x: Value, shape: Value) -> bool:
    sizes = named_sizes_in(shape)
    return bool(sizes) and sizes == named_shape(x)[-len(sizes) :]
