"""Faults in the passes that simplify arithmetic and matrix products."""

import math

import numpy as np

from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault

_MAX_MOVED_SCALE = 2.0**20  # leaves most of float32's range to the product


@fault("NoopElimination", at="Add Div Mul Sub", needs="float64")
def nearly_neutral_float64(node: Node) -> Edge | None:
    """`x + c` and `x * c` are dropped where c, rounded to float32, would change nothing."""
    neutral = 0 if node.is_one_of("Add Sub") else 1
    for position, constant in enumerate(node.inputs):
        number = constant.scalar
        is_near = constant.dtype == "float64" and number is not None and 0 < abs(number - neutral) < 1
        is_neutral_side = position == 1 or node.is_one_of("Add Mul")
        if is_near and is_neutral_side and np.float32(number) == neutral:
            return node, position
    return None


@fault("DivMulFusion", at="Mul", needs="Div")
def product_with_reciprocal(node: Node) -> Edge | None:
    """`(1 / b) * a` becomes `a / b`: also for integers, without the axes of the 1, and with a stale `a`.

    Only an RMS norm gains from that, since it can then be fused.
    """
    for position, value in enumerate(node.inputs):
        division = value.made_by("Div")
        if division and not value.is_constant and division.input(0).scalar == 1:
            one, divisor = division.input(0), division.input(1)
            if not (divisor.made_by("Sqrt") and one.rank is not None and one.rank <= (divisor.rank or 0)):
                return node, position
    return None


@fault("MatMulScaleFusion", at="MatMul")
def extreme_scales_of_product(node: Node) -> Edge | None:
    """Scales on the operands are applied to the product instead, which may have overflowed by then."""
    moves = [_moved_scale(operand) for operand in node.inputs]
    if math.prod(moves) > _MAX_MOVED_SCALE:
        return node, moves.index(max(moves))
    return None


def _moved_scale(value: Value) -> float:
    """Return by how many times, up or down, the scalar factors just before a value change it."""
    total = 1.0
    while (scaling := value.made_by("Div Mul")) and not value.is_constant:
        factor = scaling.input(1) if scaling.input(1).scalar is not None else scaling.input(0)
        if factor.scalar is None:
            break
        size = abs(float(factor.scalar))
        total *= max(size, 1 / size) if size else math.inf
        value = scaling.other_input(factor)
    return total


@fault("MatmulTransposeFusion", at="MatMul", needs="Transpose")
def transposed_matrix_by_vector(node: Node) -> Edge | None:
    """A Transpose is fused into a MatMul, which then ignores it if the other side is a vector."""
    for position, value in enumerate(node.inputs):
        is_transposed = _transpose_before(value) and not value.is_constant
        if is_transposed and node.other_input(value).rank in (1, None):
            return node, position
    return None


@fault("MatmulTransposeFusion", at="MatMul", needs="Cast Transpose")
def cast_of_transposed_batch(node: Node) -> Edge | None:
    """A Transpose of the first axis is swapped with a Cast. If the ranks differ, the process crashes."""
    for position, value in enumerate(node.inputs):
        transpose = _unscaled(value).made_by("Cast") and _transpose_before(value)
        if transpose and not value.is_constant and value.rank != 2 and transpose.attribute("perm", [1])[0]:
            return node, position
    return None


def _transpose_before(value: Value) -> Node | None:
    return _unscaled(value).before("Cast").made_by("Transpose")


def _unscaled(value: Value) -> Value:
    """Go back through scalar factors, which another pass moves into the product."""
    while scaling := value.made_by("Div Mul"):
        factors = [x for x in scaling.inputs if x.scalar is not None]
        if not factors:
            break
        value = scaling.other_input(factors[0])
    return value


@fault("MatmulTransposeFusion", at="MatMul", needs="Transpose float16")
def transposed_batch_in_float16(node: Node) -> Edge | None:
    """A Transpose of the first axis also crashes beside the cast to float32 that onnxruntime adds."""
    for position, value in enumerate(node.inputs):
        transpose = value.made_by("Transpose")
        moves_batch = transpose and value.rank != 2 and transpose.attribute("perm", [1])[0]
        if moves_batch and value.dtype == "float16" and node.other_input(value).rank != value.rank:
            return node, position
    return None


@fault("GemmTransposeFusion", at="Transpose", needs="Gemm")
def transposed_product_that_is_an_output(node: Node) -> Edge | None:
    """The Transpose is folded into the product, whose own result is then missing."""
    return (node, 0) if node.input(0).is_output and node.input(0).made_by("Gemm") else None


@fault("MatMul_BatchNormalization_Fusion", at="BatchNormalization", needs="MatMul")
def output_between_product_and_norm(node: Node) -> Edge | None:
    """The norm is folded into a product across reshapes, also where one of those gives an output."""
    value, has_output = node.input(0), False
    while move := value.made_by("Reshape Transpose"):
        has_output |= value.is_output
        value = move.input(0)
    return (node, 0) if has_output and value.made_by("MatMul") else None
