"""Recognise GELU, and its approximation by tanh."""

from __future__ import annotations

import math
from typing import NamedTuple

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
    is_float32,
    operands,
    producer,
)

# Of the approximation.
SLOPE = math.sqrt(2 / math.pi)
CUBIC = 0.044715


class _Gate(NamedTuple):
    """height * (1 + sign * curve)"""

    curve: Node
    height: float
    sign: float


@at("Add Div Mul Neg Sub", after="Erf Tanh")
def fuse_gelu(op: Editor, node: Node) -> Replacement:
    """
    Before:  x / 2 * (1 + Erf(x / sqrt(2)))        x / 2 * (1 + Tanh(SLOPE * (x + CUBIC * x^3)))
    After:   Gelu(x)                               Gelu(x, approximate="tanh")
    Needs:   float32, and constants that are right but for rounding. Any order and grouping will do.
    """
    y = node.outputs[0]
    if not is_float32(y):
        return None
    for factor in as_product(y, node).factors:
        gate = _as_gate(factor, node)
        if gate is None:
            continue
        for x in candidate_inputs(operands(gate.curve)[0], node):
            is_gated = keeps_rank(node, x) and as_product(y, node, [x]).equals(0.5 / gate.height, x, factor)
            if is_gated and _has_gelu_argument(gate, x):
                return op.Gelu(x, approximate="tanh" if gate.curve.op_type == "Tanh" else "none")
    return None


def _as_gate(value: Value, root: Node) -> _Gate | None:
    terms = as_sum(value, root)
    if len(terms) != 2 or not terms[1].is_number:
        return None
    curve = producer(terms[0].only_factor, root, "Erf", "Tanh")
    height = terms[1].coefficient
    if curve is None or height == 0:
        return None
    # Both curves are odd, so 1 - erf(-z), which is how erfc is written, is 1 + erf(z).
    sign = math.copysign(1, terms[0].coefficient * height)
    return _Gate(curve, height, sign) if is_close(terms[0].coefficient, sign * height) else None


def _has_gelu_argument(gate: _Gate, x: Value) -> bool:
    terms = as_sum(operands(gate.curve)[0], gate.curve, [x])
    terms.sort(key=lambda term: len(term.factors))
    if gate.curve.op_type == "Erf":
        return len(terms) == 1 and terms[0].equals(gate.sign * math.sqrt(0.5), x)
    slope = gate.sign * SLOPE
    return len(terms) == 2 and terms[0].equals(slope, x) and terms[1].equals(slope * CUBIC, x, x, x)
