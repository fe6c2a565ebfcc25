"""GELU, as `tf.nn.gelu` writes it."""

from __future__ import annotations

import math
from dataclasses import replace

from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.ir.operator import ONNX, Operator


def gelu_by_erfc(match: Matcher, product: Operator) -> Operator | None:
    """ONNX has no erfc, and it takes thirty operators to compute.

    Before:  (0.5 * x) * Erfc(-x * sqrt(0.5)), with the operands of each product in either order
    After:   ONNX's Gelu(x)

    Both factors must be constants of rank 0, exact to the last digit of their dtype. In bfloat16 the
    operators stay, since the rounding after each of them shows in TensorFlow's answer.
    """
    if attribute(product, "T") not in ("float16", "float32", "float64"):
        return None
    for half, tail in (product.inputs, product.inputs[::-1]):
        x = _argument(match, tail)
        halved = x and match.operand_beside(0.5, half, "Mul")
        if x and halved and match.source(x) == match.source(halved):
            return replace(product, dialect=ONNX, type="Gelu", inputs=(x,), attributes={})
    return None


def _argument(match: Matcher, name: str) -> str | None:
    """Return x, if a variable is Erfc(-x * sqrt(0.5))."""
    erfc = match.made_by(name, "Erfc")
    if erfc is None:
        return None
    negated = match.operand_beside(math.sqrt(0.5), erfc.inputs[0], "Mul")
    if negated is None:
        return None
    negation = match.made_by(negated, "Neg")
    return negation.inputs[0] if negation else None
