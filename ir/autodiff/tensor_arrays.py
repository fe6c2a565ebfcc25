"""Gradients of the operators that fill and read tensor arrays."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.parts import for_each_element
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient
from graphferry.ir.building import control_flow
from graphferry.ir.variable import Variable

register_gradient("SequenceConstruct")(lambda s: s.g[s.wrt])


@register_gradient("SequenceInsert")
def _insert(s: Step) -> Variable:
    if s.optional(2) is not None:
        raise GraphferryError("only an insertion at the end has a gradient: leave out the position")
    return s.g[ops.sequence_length(s.x)] if s.wrt else s.g


@register_gradient("SequenceAt")
def _at(s: Step) -> Variable:
    position = ops.mod(ops.cast(s.input(1), to="int64"), ops.sequence_length(s.x))
    return for_each_element(
        s.x, lambda i: control_flow.cond(i == position, lambda: s.g, lambda: filled_like(s.x[i], 0))
    )


@register_gradient("ConcatFromSequence")
def _concat(s: Step) -> Variable:
    axis = s.attributes["axis"]
    if s.attributes.get("new_axis"):
        return ops.split_to_sequence(s.g, axis=axis, keepdims=0)
    _, (sizes,) = control_flow.for_steps(ops.sequence_length(s.x), [], lambda i: [ops.shape(s.x[i])[axis]])
    return ops.split_to_sequence(s.g, sizes, axis=axis)
