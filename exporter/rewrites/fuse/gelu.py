"""Recognise GELU, x / 2 * (1 + erf(x / sqrt(2))), and its approximation by tanh."""

from __future__ import annotations

import math

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fuse.products import has_rank_of, ingredients, is_close, product, terms
from graphferry.exporter.rewrites.matching import is_float32, operands, source

SLOPE, CUBIC = math.sqrt(2 / math.pi), 0.044715


@at("Add Div Mul Neg Sub", after="Erf Tanh")
def fuse_gelu(op: Editor, node: Node) -> Value | None:
    y = node.outputs[0]
    for gate in product(y, node).above if is_float32(y) else ():
        parts = terms(gate, node)
        if len(parts) != 2 or len(parts[0].above) != 1 or parts[0].below or not parts[1].has_factors():
            continue
        curve, half = source(parts[0].above[0], node, "Erf", "Tanh"), parts[1].coefficient
        # Both curves are odd, so 1 - erf(-z), which is how erfc spells it, is 1 + erf(z).
        sign = math.copysign(1, parts[0].coefficient * half)
        if curve is None or not half or not is_close(parts[0].coefficient, sign * half):
            continue
        for x in ingredients(operands(curve)[0], node):
            is_gated = has_rank_of(node, x) and product(y, node, [x]).equals(0.5 / half, x, gate)
            if is_gated and _has_gelus_argument(curve, x, sign):
                return op.Gelu(x, approximate="tanh" if curve.op_type == "Tanh" else "none")
    return None


def _has_gelus_argument(curve: Node, x: Value, sign: float) -> bool:
    parts = sorted(terms(operands(curve)[0], curve, [x]), key=lambda term: len(term.above))
    if curve.op_type == "Erf":
        return len(parts) == 1 and parts[0].equals(sign * math.sqrt(0.5), x)
    slope = sign * SLOPE
    return len(parts) == 2 and parts[0].equals(slope, x) and parts[1].equals(slope * CUBIC, x, x, x)
