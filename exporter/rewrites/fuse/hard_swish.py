"""Recognise hard swish, x * clip(x + 3, 0, 6) / 6, which onnxruntime fuses into a convolution."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fuse.products import has_rank_of, ingredients, is_close, product, terms
from graphferry.exporter.rewrites.matching import attribute, is_float32, operand, operands, scalar_of, source


@at("Div Mul", after="Clip HardSigmoid")
def fuse_hard_swish(op: Editor, node: Node) -> Value | None:
    y = node.outputs[0]
    for gate in product(y, node).above if is_float32(y) else ():
        clip = source(gate, node, "Clip", "HardSigmoid")
        for x in ingredients(operands(clip)[0], node) if clip else ():
            height = _height_of_ramp(clip, x) if clip else None
            if height and has_rank_of(node, x) and product(y, node, [x]).equals(1 / height, x, gate):
                return op.HardSwish(x)
    return None


def _height_of_ramp(clip: Node, x: Value) -> float | None:
    """Return h if the node computes h * clip(x / 6 + 1 / 2, 0, 1)."""
    if clip.op_type == "HardSigmoid":
        fits = is_close(attribute(clip, "alpha"), 1 / 6) and attribute(clip, "beta", 0.5) == 0.5
        return 1 if fits and clip.inputs[0] is x else None
    height, line = scalar_of(operand(clip, 2)), terms(operands(clip)[0], clip, [x])
    if height is None or height <= 0 or scalar_of(clip.inputs[1]) != 0 or len(line) != 2:
        return None
    return height if line[0].equals(height / 6, x) and line[1].equals(height / 2) else None
