"""Write x + x * gate as x * (gate + 1), where the gate has one number for each channel."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.matching import is_float32, operands, private_source, shape_of, source


@at("Add")
def fold_residual_into_gate(op: Editor, node: Node) -> Value | None:
    for x, gated in (operands(node), operands(node)[::-1]):
        product = private_source(gated, node, "Mul")
        if product is None or x not in product.inputs or not is_float32(x):
            continue
        gate = operands(product)[product.inputs[0] is x]
        # Such a gate is not negative, so adding 1 to it loses no precision.
        if source(gate, node, "HardSigmoid", "Sigmoid") and set(shape_of(gate)[2:]) == {1}:
            return op.Mul(x, op.Add(gate, 1))
    return None
