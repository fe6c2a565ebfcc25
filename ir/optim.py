"""Optimizers and learning-rate schedules. Their state is weights of the program, so it is saved with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.backward import backward
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import Operator, Role
from graphferry.ir.program import Reference
from graphferry.ir.variable import Variable

__all__ = ["SGD", "Adam", "AdamW", "Schedule", "cosine_decay", "exponential_decay"]

Schedule = Callable[[Variable], Variable]
"""Maps the number of steps taken so far, a float64 scalar, to the learning rate."""


def cosine_decay(peak: float, steps: int, *, warmup: int = 0, floor: float = 0.0) -> Schedule:
    """Rise to `peak` over `warmup` steps, then fall along half a cosine, to reach `floor` at `steps`."""
    if not 0 <= warmup < steps:
        raise GraphferryError(f"the warm-up ({warmup}) must end before the last step ({steps})")

    def rate(step: Variable) -> Variable:
        progress = ops.clip((step - warmup) / (steps - warmup), 0, 1)
        falling = floor + (peak - floor) * 0.5 * (1 + ops.cos(progress * math.pi))
        return ops.where(step < warmup, peak * (step + 1) / warmup, falling) if warmup else falling

    return rate


def exponential_decay(first: float, factor: float, *, every: int = 1) -> Schedule:
    """Multiply the rate by `factor` after each `every` steps."""
    return lambda step: first * ops.pow(np.float64(factor), ops.floor(step / every))


def _as_loss(operator: Operator, loss: Variable) -> Operator:
    is_loss = operator.role is Role.FORWARD and loss.name in operator.outputs
    return replace(operator, role=Role.LOSS) if is_loss else operator


@dataclass(frozen=True)
class _Optimizer:
    learning_rate: float | Schedule
    _: KW_ONLY
    clip_norm: float | None = None  # the largest L2 norm of all gradients together

    def __post_init__(self) -> None:
        if self.clip_norm is not None and not self.clip_norm > 0:
            raise GraphferryError(f"clip_norm must be positive, not {self.clip_norm}")

    def minimize(
        self, loss: Variable, parameters: Sequence[Reference] | None = None
    ) -> list[tuple[Variable, Variable]]:
        """Make each run of the program one training step. Return each trained weight with its gradient."""
        program = builder.program_of([loss])
        with program, program.tentatively(), scopes.changed(attributes={}):
            weights = (
                program.parameters()
                if parameters is None
                else [program[p] for p in dict.fromkeys(parameters)]
            )
            for weight in weights:
                if not weight.persistable:
                    raise GraphferryError(f"{weight.name!r} is not a weight, so it cannot be trained")
            found = zip(weights, backward(loss, weights, also_for_inference=False), strict=True)
            pairs = [(weight, gradient) for weight, gradient in found if gradient is not None]
            if not pairs:
                raise GraphferryError(f"the loss {loss.name!r} depends on no trainable weight")
            program.rewrite(_as_loss(op, loss) for op in program.main.operators)
            with scopes.name_scope(type(self).__name__.lower()):
                self._append_step(pairs)
            return pairs

    def _append_step(self, pairs: Sequence[tuple[Variable, Variable]]) -> None:
        with scopes.role_scope(Role.SCHEDULE):
            counter = self._state("step", np.int64(0))
            taken = ops.cast(counter, to="float64")
            builder.assign(counter, counter + 1)
            schedule = self.learning_rate
            rate = schedule(taken) if callable(schedule) else builder.constant(schedule, "float64")
        with scopes.role_scope(Role.OPTIMIZE):
            for (weight, gradient), clipped in zip(pairs, self._clipped(pairs), strict=True):
                with scopes.changed(meta=scopes.current().meta | {"serves": (weight.name, gradient.name)}):
                    direction = self._direction(weight, clipped, taken + 1)
                    builder.assign(weight, weight - ops.cast(rate, to=weight.dtype) * direction)

    def _clipped(self, pairs: Sequence[tuple[Variable, Variable]]) -> list[Variable]:
        gradients = [
            ops.clip(g, -w.meta["clip"], w.meta["clip"]) if "clip" in w.meta else g for w, g in pairs
        ]
        if self.clip_norm is None:
            return gradients
        squares = [ops.reduce_sum_square(ops.cast(g, to="float64"), keepdims=0) for g in gradients]
        factor = self.clip_norm / ops.max(ops.sqrt(sum(squares[1:], squares[0])), self.clip_norm)
        return [g * ops.cast(factor, to=g.dtype) for g in gradients]

    def _state(self, name: str, first: np.generic | np.ndarray) -> Variable:
        variable = builder.new_weight(name, first, trainable=False)
        variable.meta["optimizer"] = scopes.current().path
        return variable

    def _moving(self, name: str, weight: Variable, decay: float, addend: Variable) -> Variable:
        """Return a state like `weight`, after it has decayed and received `addend`."""
        state = self._state(f"{weight.name}.{name}", np.zeros_like(weight.numpy()))
        builder.assign(state, state * decay + addend)
        return state

    def _direction(self, weight: Variable, gradient: Variable, step: Variable) -> Variable:
        """Return what to take off the weight, for a learning rate of 1. `step` counts from 1."""
        raise NotImplementedError


@dataclass(frozen=True)
class SGD(_Optimizer):
    """Gradient descent. `weight_decay` adds that multiple of each weight to its gradient."""

    momentum: float = 0.0
    _: KW_ONLY
    nesterov: bool = False
    weight_decay: float = 0.0

    def _direction(self, weight: Variable, gradient: Variable, step: Variable) -> Variable:
        if self.weight_decay:
            gradient = gradient + self.weight_decay * weight
        if not self.momentum:
            return gradient
        velocity = self._moving("velocity", weight, self.momentum, gradient)
        return gradient + self.momentum * velocity if self.nesterov else velocity


@dataclass(frozen=True)
class Adam(_Optimizer):
    learning_rate: float | Schedule = 0.001
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def _direction(self, weight: Variable, gradient: Variable, step: Variable) -> Variable:
        def unbiased(name: str, beta: float, sample: Variable) -> Variable:
            moment = self._moving(name, weight, beta, (1 - beta) * sample)
            return moment / ops.cast(1 - ops.pow(np.float64(beta), step), to=weight.dtype)

        spread = ops.sqrt(unbiased("moment2", self.beta2, gradient * gradient))
        return unbiased("moment1", self.beta1, gradient) / (spread + self.epsilon)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with weight decay that does not pass through the moments."""

    _: KW_ONLY
    weight_decay: float = 0.01

    def _direction(self, weight: Variable, gradient: Variable, step: Variable) -> Variable:
        return super()._direction(weight, gradient, step) + self.weight_decay * weight
