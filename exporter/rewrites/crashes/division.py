"""The processor traps when the lowest integer is divided by -1. A divisor of 0 is an ordinary error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.matching import array_of, attribute, made_by, operands, scalar_of
from graphferry.ir.onnx.kernel_gaps.integers import WITHOUT_MINUS_ONE
from graphferry.ir.onnx.traits import RESHAPES

_COUNTS = ("ArgMax", "ArgMin", "NonZero", "Shape", "Size")
_PICKS = (*RESHAPES, "Expand", "Gather", "Identity", "Slice", "Split", "Tile", "Transpose")  # from input 0
_CHOICES = ("Concat", "Max", "Min")  # each element is one of an operand's
_GROWING = (*_CHOICES, "Add", "Cast", "CumSum", "Div", "Mod", "Mul", "ReduceProd", "ReduceSum")
_ARITHMETIC = (*_GROWING, "Neg", "Range", "Sub")
_MODEST = 1 << 24


@at("Div Mod")
def avoid_minus_one(op: Editor, node: Node) -> Replacement:
    """
    Before:  a / b                                           a % b
    After:   (a * s) / (b * s), with s = -1 where b is -1    a % (1 where b is -1, else b)
    Needs:   int32 or int64, a `b` that may be -1, and an `a` that may be the lowest of its dtype
    """
    a, b = operands(node)
    dtype = op.value(node.outputs[0]).dtype
    if str(dtype) not in ("int32", "int64") or attribute(node, "fmod"):
        return None
    if not _may_hold(b, -1) or not _may_hold(a, np.iinfo(dtype).min):
        return None
    return WITHOUT_MINUS_ONE[node.op_type](op, op.value(a), op.value(b))


def _may_hold(x: Value, negative: int) -> bool:
    for source in _sources(x, _CHOICES):
        if (array := array_of(source)) is not None:
            is_possible = bool((array == negative).any())
        elif negative == -1:
            is_possible = not made_by(source, "Abs") and not _comes_from_sizes(source, _GROWING, least=0)
        else:
            is_possible = not _comes_from_sizes(source, _ARITHMETIC, least=-_MODEST)
        if is_possible:
            return True
    return False


def _comes_from_sizes(x: Value, operators: Sequence[str], least: int) -> bool:
    """Arithmetic on sizes, positions and modest constants is taken not to overflow."""
    for source in _sources(x, operators):
        array = array_of(source)
        if array is None:
            if not made_by(source, *_COUNTS):
                return False
        elif array.dtype.kind not in "iu" or array.min(initial=0) < least or array.max(initial=0) > _MODEST:
            return False
    return True


def _sources(x: Value, operators: Sequence[str]) -> Iterator[Value]:
    """Yield the values that `x` is made of by these operators, and by those that only pick elements."""
    pending, seen = [x], set()
    while pending:
        value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        if pick := made_by(value, *_PICKS):
            pending.append(operands(pick)[0])
        elif where := made_by(value, "Where"):
            condition, chosen, other = operands(where)
            is_bounded = operators is _CHOICES and _says_positive(condition, chosen)
            pending += [other] if is_bounded else [chosen, other]
        elif node := made_by(value, *operators):
            pending += operands(node)
        else:
            yield value


def _says_positive(condition: Value, x: Value) -> bool:
    """That is how the emitter writes `Max(x, 1)` for int64."""
    comparison = made_by(condition, "Greater")
    bound = scalar_of(comparison.inputs[1]) if comparison and comparison.inputs[0] is x else None
    return bound is not None and bound >= 0
