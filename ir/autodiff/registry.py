"""Gradient rules, and what each is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.building import builder
from graphferry.ir.variable import Variable


@dataclass(frozen=True)
class Step:
    """One operator on the way back. A rule returns the gradient of the input at position `wrt`."""

    op_type: str
    inputs: Sequence[Variable | None]
    outputs: Sequence[Variable]
    gradients: Sequence[Variable | None]  # of the outputs
    attributes: Mapping[str, Any]
    wrt: int
    shared: dict[str, Any] = field(default_factory=dict)  # by the calls for one operator's several inputs

    def input(self, position: int) -> Variable:
        given = self.optional(position)
        if given is None:
            raise GraphferryError(f"it lacks input {position}")
        return given

    def optional(self, position: int) -> Variable | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def x(self) -> Variable:
        return self.input(0)

    @property
    def y(self) -> Variable:
        return self.outputs[0]

    @property
    def g(self) -> Variable:
        """The gradient of the first output, which must be the only one that has any."""
        first, *others = self.gradients
        if first is None or any(other is not None for other in others):
            raise GraphferryError("only its first output can be differentiated")
        return first

    def only_for_first_input(self) -> None:
        if self.wrt:
            raise GraphferryError("only its first input has a gradient")

    def again(self, x: Variable) -> Variable:
        """Apply the same operator to another first input."""
        return builder.apply(self.op_type, [x, *self.inputs[1:]], self.attributes)[0]


Rule = Callable[[Step], Variable]
RULES: dict[str, Rule] = {}


def register_gradient(*names: str) -> Callable[[Rule], Rule]:
    """Register a rule for these operator types, or under a new name for `ir.gradient_override`."""

    def register(rule: Rule) -> Rule:
        for name in names:
            if name in RULES:
                raise GraphferryError(
                    f"{name} already has a gradient: register another name, and use ir.gradient_override"
                )
            RULES[name] = rule
        return rule

    return register


def filled_like(x: Variable, value: float) -> Variable:
    return ops.expand(builder.constant(value, x.dtype), ops.shape(x))


def shaped_like(g: Variable, x: Variable) -> Variable:
    return ops.reshape(g, ops.shape(x), allowzero=1)


def unbroadcast(g: Variable, x: Variable) -> Variable:
    """Sum `g` over the axes along which `x` was broadcast."""
    if g.shape is None or x.shape is None:  # A loaded model may leave even ranks open.
        added = ops.size(ops.shape(g)) - ops.size(ops.shape(x))
        sizes = ops.concat(ops.expand([1], added[None]), ops.shape(x), axis=0)
        ones_at_run_time = ops.reshape(ops.non_zero(ops.equal(sizes, 1)), [-1])
        return shaped_like(ops.reduce_sum(g, ones_at_run_time, noop_with_empty_axes=1), x)
    extra = g.rank - x.rank
    pairs = list(enumerate(zip(x.shape or (), (g.shape or ())[extra:], strict=True)))
    ones = [axis for axis, (size, whole) in pairs if size == 1 and whole != 1]
    if extra:
        g = ops.reduce_sum(g, list(range(extra)), keepdims=0)
    if any(size is None or (isinstance(size, str) and size != whole) for _, (size, whole) in pairs):
        # Such a size may turn out to be 1.
        ones_at_run_time = ops.reshape(ops.non_zero(ops.equal(ops.shape(x), 1)), [-1])
        return shaped_like(ops.reduce_sum(g, ones_at_run_time, noop_with_empty_axes=1), x)
    return ops.reduce_sum(g, ones) if ones else g
