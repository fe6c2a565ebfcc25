"""Gradients of the scatters, with each of their reductions."""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir import ops
from graphferry.ir.autodiff.movement import positions_in
from graphferry.ir.autodiff.reductions import product_of_others
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, shaped_like
from graphferry.ir.building import builder
from graphferry.ir.variable import Variable


def _scattered(s: Step, data: Variable, updates: Variable, reduction: str) -> Variable:
    attributes = {**s.attributes, "reduction": reduction}
    return builder.apply(s.op_type, [data, s.input(1), updates], attributes)[0]


def _at_own_place(s: Step, x: Variable) -> Variable:
    """Give something of the output's shape that of the input in question."""
    if s.wrt == 0:
        return x
    if s.op_type == "ScatterND":
        return ops.gather_nd(x, s.input(1))
    return ops.gather_elements(x, s.input(1), axis=s.attributes.get("axis", 0))


@register_gradient("ScatterElements", "ScatterND")
def _scatter(s: Step) -> Variable:
    data, updates, own, g = s.x, s.input(2), s.input(s.wrt), _at_own_place(s, s.g)
    match s.attributes.get("reduction", "none"):
        case "add":
            return g
        case "mul":
            product = _scattered(s, ops.where(data == 0, 1, data), ops.where(updates == 0, 1, updates), "mul")
            zeros = _scattered(s, ops.cast(data == 0, to=g.dtype), ops.cast(updates == 0, to=g.dtype), "add")
            return g * product_of_others(own, _at_own_place(s, product), _at_own_place(s, zeros))
        case "max" | "min":  # Those that tie share the gradient.
            reached = _at_own_place(replace(s, wrt=2), s.y)
            hits = [ops.cast(hit, to=g.dtype) for hit in (data == s.y, updates == reached)]
            return g * hits[bool(s.wrt)] / _at_own_place(s, _scattered(s, hits[0], hits[1], "add"))
    if s.wrt == 0:
        return _scattered(s, g, filled_like(updates, 0), "none")
    # Of the updates to one place, only the last counts.
    numbers = positions_in(updates)
    last = _scattered(s, ops.expand(-1, ops.shape(data)), numbers, "max")
    return ops.where(_at_own_place(s, last) == numbers, g, 0)


@register_gradient("MaxUnpool")
def _max_unpool(s: Step) -> Variable:
    return shaped_like(ops.gather(ops.reshape(s.g, [-1]), s.input(1)), s.x)
