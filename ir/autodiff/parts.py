"""The parts that a gradient is the sum of.

The gradient of a tensor array is a tensor array. It may have further elements, which mean nothing, so that
the gradient of an append need not copy it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import RULES, Step, filled_like
from graphferry.ir.building import control_flow, scopes
from graphferry.ir.operator import OperatorMeta
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable


class Picked(NamedTuple):
    """What comes back through a Gather, before it is spread over zeros: a loop does that once, at its end."""

    axis: int
    indices: Variable
    values: Variable
    meta: OperatorMeta  # of the operators that spread it
    may_be_void: bool = False  # zeros at index 0 stand for a branch that was not taken


Part = Variable | Picked


def total(parts: Sequence[Part], x: Variable) -> Variable:
    """Return the gradient of `x`, which has these parts."""
    if not parts:
        return zeros_like(x)
    first, *others = (_spread(part, x) if isinstance(part, Picked) else part for part in parts)
    if x.kind is Kind.TENSOR_ARRAY and others:
        return for_each_element(x, lambda i: sum((other[i] for other in others), first[i]))
    return sum(others, first)


def zeros_like(x: Variable) -> Variable:
    if x.kind is Kind.TENSOR_ARRAY:
        return for_each_element(x, lambda i: filled_like(x[i], 0))
    return filled_like(x, 0)


def for_each_element(array: Variable, element: Callable[[Variable], Variable]) -> Variable:
    """Return a tensor array as long as this one."""
    (made,), _ = control_flow.for_steps(
        ops.sequence_length(array),
        [ops.sequence_empty(dtype=array.dtype)],
        lambda i, so_far: [ops.sequence_insert(so_far, element(i))],
    )
    made.type = array.type
    return made


def _spread(part: Picked, x: Variable) -> Variable:
    step = Step("Gather", [x, part.indices], [part.values], [part.values], {"axis": part.axis}, 0)
    with scopes.changed(meta=part.meta):
        size = (x.shape or ())[part.axis] if part.may_be_void else 1
        if isinstance(size, int):
            return RULES["Gather"](step) if size else zeros_like(x)
        spread: Variable = control_flow.cond(
            ops.size(x) > 0, lambda: RULES["Gather"](step), lambda: zeros_like(x)
        )
        return spread
