"""Recognise hard swish, which onnxruntime fuses into a convolution."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fuse.products import (
    as_product,
    as_sum,
    candidate_inputs,
    is_close,
    keeps_rank,
)
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    operand,
    operands,
    producer,
    scalar_of,
)


@at("Div Mul", after="Clip HardSigmoid", rounds=True)
def fuse_hard_swish(op: Editor, node: Node) -> Replacement:
    """
    Before:  x * Clip(x + 3, 0, 6) / 6, or x * HardSigmoid(x, alpha=1/6)
    After:   HardSwish(x)
    Needs:   float32, and constants that are right but for rounding. Any order and grouping will do.
    """
    y = node.outputs[0]
    if not is_float32(y):
        return None
    for gate in as_product(y, node).factors:
        ramp = producer(gate, node, "Clip", "HardSigmoid")
        if ramp is None:
            continue
        for x in candidate_inputs(operands(ramp)[0], node):
            height = _height_of_ramp(ramp, x)
            if height and keeps_rank(node, x) and as_product(y, node, [x]).equals(1 / height, x, gate):
                return op.HardSwish(x)
    return None


def _height_of_ramp(ramp: Node, x: Value) -> float | None:
    """Return h if the node computes h * clip(x / 6 + 1 / 2, 0, 1)."""
    if ramp.op_type == "HardSigmoid":
        has_constants = is_close(attribute(ramp, "alpha"), 1 / 6) and attribute(ramp, "beta", 0.5) == 0.5
        return 1 if has_constants and ramp.inputs[0] is x else None
    height = scalar_of(operand(ramp, 2))
    if height is None or height <= 0 or scalar_of(ramp.inputs[1]) != 0:
        return None
    line = as_sum(operands(ramp)[0], ramp, [x])
    if len(line) == 2 and line[0].equals(height / 6, x) and line[1].equals(height / 2):
        return height
    return None
