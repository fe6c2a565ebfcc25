"""Fold a residual connection into the gate of a squeeze-and-excite block."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    both_orders,
    exclusive_producer,
    is_float32,
    other_operand,
    producer,
    shape_of,
)


@at("Add", rounds=True)
def fold_residual_into_gate(op: Editor, node: Node) -> Replacement:
    """
    Before:  x + x * gate
    After:   x * (gate + 1)
    Needs:   a gate with one number for each channel, from a sigmoid. That is never negative, so adding 1
             to it loses no precision.
    """
    for x, gated in both_orders(node):
        product = exclusive_producer(gated, node, "Mul")
        if product is None or x not in product.inputs or not is_float32(x):
            continue
        gate = other_operand(product, x)
        is_per_channel = set(shape_of(gate)[2:]) == {1}
        if is_per_channel and producer(gate, node, "HardSigmoid", "Sigmoid"):
            return op.Mul(x, op.Add(gate, 1))
    return None
