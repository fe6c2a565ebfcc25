"""Optimizers and learning-rate schedules. Their state is weights of the program, so it is saved with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.backward import backward, clip_bounds
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import Operator, Role
from graphferry.ir.passes.inline import inline_calls
from graphferry.ir.program import Program, Reference
from graphferry.ir.sparse_updates import Part, in_long_runs, lookups_of, rows_read, widened, with_earlier_rows
from graphferry.ir.variable import Variable

__all__ = ["LAMB", "SGD", "Adam", "AdamW", "Schedule", "cosine_decay", "exponential_decay"]

Schedule = Callable[[Variable], Variable]
"""Maps the number of steps taken so far, a float64 scalar, to the learning rate."""

_LARGE_TABLE = 2**16  # elements; with fewer, finding the rows costs as much as a dense update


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


def _norm(*tensors: Variable) -> Variable:
    """Return the L2 norm of all their elements, in float64."""
    squares = [ops.reduce_sum_square(ops.cast(x, to="float64"), keepdims=0) for x in tensors]
    return ops.sqrt(sum(squares[1:], squares[0]))


def _read_only_on_cpu(program: Program) -> set[str]:
    """Return the variables that the forward pass never brings to a GPU. Nor should their updates."""
    forward = [operator for operator in program.operators() if not operator.role.is_training]
    elsewhere = {name for op in forward if op.meta.get("device") != "cpu" for name in op.inputs}
    return {name for op in forward for name in op.inputs} - elsewhere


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
            parts = self._parts(loss, weights)
            if not parts:
                raise GraphferryError(
                    f"the loss {loss.name!r} depends on no trainable weight. Those of an included model, "
                    "and the integers of a quantized one, are frozen"
                )
            with scopes.role_scope(Role.BACKWARD), scopes.changed(path=scopes.current().qualify("gradients")):
                pairs = [(part.weight, part.whole_gradient()) for part in parts]
            program.rewrite(_as_loss(op, loss) for op in program.main.operators)
            with scopes.name_scope(type(self).__name__.lower()):
                self._append_step(parts, pairs)
            return pairs

    def _parts(self, loss: Variable, weights: Sequence[Variable]) -> list[Part]:
        """Differentiate the loss: for each weight, or else for its lookups."""
        program = loss.program
        inline_calls(program)
        lookups = {w: lookups_of(w, loss) if self._may_go_by_rows(w) else [] for w in weights}
        wanted = [x for w in weights for x in [program[op.outputs[0]] for op in lookups[w]] or [w]]
        found = zip(wanted, backward(loss, wanted, also_for_inference=False), strict=True)
        gradients = {x.name: gradient for x, gradient in found if gradient is not None}
        parts = []
        for weight in weights:
            if weight.name in gradients:
                parts.append(Part(weight, gradients[weight.name]))
            elif reached := [op for op in lookups[weight] if op.outputs[0] in gradients]:
                meta = scopes.current().meta | reached[0].placement
                meta["forward"] = reached[0].type, reached[0].outputs[0]
                with scopes.changed(role=Role.BACKWARD, meta=meta), scopes.name_scope("rows"):
                    parts.append(rows_read(weight, [(op, gradients[op.outputs[0]]) for op in reached]))
        return parts

    def _may_go_by_rows(self, weight: Variable) -> bool:
        """Unasked, only where the result is that of the dense update."""
        is_large = (weight.type.element_count or 0) >= _LARGE_TABLE
        low, high = clip_bounds(weight) if "clip" in weight.meta else (0, 0)
        zeros_stay = low <= 0 <= high and not self._needs_every_row
        return weight.meta.get("sparse", is_large and zeros_stay)

    def _append_step(self, parts: Sequence[Part], pairs: Sequence[tuple[Variable, Variable]]) -> None:
        with scopes.role_scope(Role.SCHEDULE):
            counter = self._state("step", np.int64(0))
            taken = ops.cast(counter, to="float64")
            builder.assign(counter, counter + 1)
            schedule = self.learning_rate
            rate = schedule(taken) if callable(schedule) else builder.constant(schedule, "float64")
        with scopes.role_scope(Role.OPTIMIZE):
            clipped = self._clipped([in_long_runs(replace(p, gradient=widened(p.gradient))) for p in parts])
            on_cpu = _read_only_on_cpu(scopes.default_program())
            for (weight, gradient), part in zip(pairs, clipped, strict=True):
                meta = scopes.current().meta | {"serves": (weight.name, gradient.name)}
                if weight.name in on_cpu:
                    meta["device"] = "cpu"
                with scopes.changed(meta=meta):
                    if part.rows is not None and self._has_momentum and not weight.meta.get("sparse"):
                        part = with_earlier_rows(part, self._state)
                    value = part.read(weight)
                    direction = self._direction(part, value, taken + 1)
                    part.write(weight, value - ops.cast(rate, to=value.dtype) * direction)

    def _clipped(self, parts: Sequence[Part]) -> list[Part]:
        gradients = [
            ops.clip(part.gradient, *clip_bounds(part.weight))
            if "clip" in part.weight.meta
            else part.gradient
            for part in parts
        ]
        if self.clip_norm is not None:
            factor = self.clip_norm / ops.max(_norm(*gradients), self.clip_norm)
            gradients = [g * ops.cast(factor, to=g.dtype) for g in gradients]
        return [replace(part, gradient=g) for part, g in zip(parts, gradients, strict=True)]

    def _state(self, name: str, first: np.generic | np.ndarray) -> Variable:
        variable = builder.new_weight(name, first, trainable=False)
        variable.meta["optimizer"] = scopes.current().path
        return variable

    def _moving(self, name: str, part: Part, decay: float, addend: Variable) -> Variable:
        """Return this part of a state like the weight, after it has decayed and received `addend`."""
        return part.update_state(self._state, name, lambda state: state * decay + addend)

    @property
    def _has_momentum(self) -> bool:
        """Whether a row goes on moving after the steps that read it."""
        return True

    @property
    def _needs_every_row(self) -> bool:
        """Whether the rows that no step has read move too, or affect the others."""
        return False

    def _direction(self, part: Part, value: Variable, step: Variable) -> Variable:
        """Return what to take off the part's `value`, for a learning rate of 1. `step` counts from 1."""
        raise NotImplementedError


@dataclass(frozen=True)
class SGD(_Optimizer):
    """Gradient descent. `weight_decay` adds that multiple of each weight to its gradient."""

    momentum: float = 0.0
    _: KW_ONLY
    nesterov: bool = False
    weight_decay: float = 0.0

    @property
    def _has_momentum(self) -> bool:
        return bool(self.momentum)

    @property
    def _needs_every_row(self) -> bool:
        return bool(self.weight_decay)

    def _direction(self, part: Part, value: Variable, step: Variable) -> Variable:
        gradient = part.gradient + self.weight_decay * value if self.weight_decay else part.gradient
        if not self.momentum:
            return gradient
        velocity = self._moving("velocity", part, self.momentum, gradient)
        return gradient + self.momentum * velocity if self.nesterov else velocity


@dataclass(frozen=True)
class Adam(_Optimizer):
    learning_rate: float | Schedule = 0.001
    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def _direction(self, part: Part, value: Variable, step: Variable) -> Variable:
        def unbiased(name: str, beta: float, sample: Variable) -> Variable:
            moment = self._moving(name, part, beta, (1 - beta) * sample)
            return moment / ops.cast(1 - ops.pow(np.float64(beta), step), to=value.dtype)

        spread = ops.sqrt(unbiased("moment2", self.beta2, part.gradient * part.gradient))
        return unbiased("moment1", self.beta1, part.gradient) / (spread + self.epsilon)


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with weight decay that does not pass through the moments."""

    _: KW_ONLY
    weight_decay: float = 0.01

    @property
    def _needs_every_row(self) -> bool:
        return bool(self.weight_decay)

    def _direction(self, part: Part, value: Variable, step: Variable) -> Variable:
        return super()._direction(part, value, step) + self.weight_decay * value


@dataclass(frozen=True)
class LAMB(AdamW):
    """AdamW, with each weight's step scaled to the norm of that weight, unless either norm is 0."""

    _: KW_ONLY
    epsilon: float = 1e-6

    @property
    def _needs_every_row(self) -> bool:
        return True

    def _direction(self, part: Part, value: Variable, step: Variable) -> Variable:
        direction = super()._direction(part, value, step)
        size, length = _norm(value), _norm(direction)
        trust = ops.where((size > 0) & (length > 0), size / length, 1)
        return direction * ops.cast(trust, to=value.dtype)
