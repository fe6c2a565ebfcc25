"""Gradients of branches and loops. The forward operator stays as it is.

A branch runs the side that it took again, and goes back through it. A loop runs again to record the state
that each step began with. A second loop then does the same for each step, from the last to the first.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeGuard

from graphferry.ir import ops
from graphferry.ir.autodiff.flows import Carried, Flows, Loop, Row
from graphferry.ir.autodiff.parts import Part, Picked, total, zeros_like
from graphferry.ir.autodiff.replay import Replay
from graphferry.ir.autodiff.tape import Tape
from graphferry.ir.building import builder, control_flow
from graphferry.ir.operator import CORE, Operator
from graphferry.ir.variable import Variable

Found = list[tuple[str, Part]]  # parts of gradients, each with the name of its variable


class GoBack(Protocol):
    def __call__(
        self, replay: Replay, seeds: Sequence[tuple[str, Variable]], wanted: Sequence[str]
    ) -> dict[str, list[Part]]:
        """Go from the gradients of a block's variables at its end to those of `wanted` at its start."""


@dataclass(frozen=True)
class Holder:
    """An operator that holds blocks, on the way back."""

    operator: Operator
    before: Mapping[str, Variable]  # all that it reads or may leave as it is, as it found them
    after: Callable[[str], Variable]  # what it wrote
    arriving: Mapping[str, Variable]  # the gradients of what it wrote
    targets: Sequence[str]  # those of `before` whose gradients are wanted
    origins: Mapping[str, str]
    go_back: GoBack


def through_branch(holder: Holder) -> Found:
    branch, before, targets = holder.operator, holder.before, holder.targets
    written = dict.fromkeys(name for side in branch.blocks for name in side.outer_writes())
    sides = []
    for side in branch.blocks:
        ends = zip([*branch.outputs, *written], [*side.results, *written], strict=True)
        seeds = [(result, holder.arriving[output]) for output, result in ends if output in holder.arriving]
        with control_flow.new_block() as block:
            parts = holder.go_back(Replay(side, before, holder.origins), seeds, targets)
            results = [total(parts[name], before[name]) for name in targets]
        sides.append(control_flow.closed(block, [], results))
    condition = before[branch.inputs[0]]
    types = [before[name].type.without_value() for name in targets]
    outputs = builder.emit(condition.program, CORE, "if", [condition], types, blocks=sides)
    return list(zip(targets, outputs, strict=True))


def through_loop(holder: Holder) -> Found:
    return _LoopGradient(holder).build()


class _LoopGradient:
    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self._program = program = holder.before[holder.operator.inputs[0]].program
        whole = Loop.of(holder.operator)
        appends = whole.appends(program)
        unchanged = whole.unchanged_state(program)

        # Neither kind of state needs recording: one is like an outer variable, and the other like a row.
        self._items = {part: append.inputs[1] for part, append in appends.items()}
        self._passed_on = [*unchanged, *appends]
        operators = tuple(operator for operator in whole.body.operators if operator not in appends.values())
        state = [part for part in whole.state if part not in self._passed_on]
        self._loop = replace(whole, body=replace(whole.body, operators=operators), state=state)
        written = {part.parameter for part in whole.state}
        self._fixed = {name: name for name in whole.body.outer_reads() if name not in written}
        self._fixed |= {part.parameter: part.first for part in unchanged}  # the outer variable of each

        self._rows = [row for row in whole.rows if row.output in holder.arriving]
        self._carried = self._state_with_gradients()
        self._firsts: list[Variable] = []  # of the backward loop's state, as are the next two
        self._parameters: list[Variable] = []
        self._followings: list[Variable] = []

    def _state_with_gradients(self) -> list[Carried]:
        """Return the state that lies between the targets and what has a gradient."""
        loop, holder = self._loop, self._holder
        flows = Flows(self._program, loop.body)
        items = [item for part, item in self._items.items() if part.last in holder.arriving]
        ends = flows.of([*items, *(row.result for row in self._rows)])
        ends |= {part.parameter for part in loop.state if part.last in holder.arriving}
        reached = flows.over_steps(loop, ends)
        outer = self._fixed | {part.parameter: part.first for part in loop.state}
        starts = {name for name, source in outer.items() if source in holder.targets}
        return [
            part
            for part in loop.state
            if part.parameter in reached and starts & flows.over_steps(loop, [part.parameter])
        ]

    def build(self) -> Found:
        holder = self._holder
        fixed = {name: holder.before[source] for name, source in self._fixed.items()}
        tape = Tape(self._loop, holder.before, fixed, holder.origins)
        for part in self._carried:
            g = holder.arriving.get(part.last)
            self._firsts.append(zeros_like(holder.after(part.last)) if g is None else g)
        wanted = [name for name, source in self._fixed.items() if source in holder.targets]
        latest = tape.count - 1
        always = builder.constant(True)

        with control_flow.new_block() as block:
            done = builder.temporary(self._program, "step", latest.type.without_value())
            number = latest - done
            values = fixed | tape.before_step(number)
            carried = [part.parameter for part in self._carried]
            self._parameters += [self._state(self._program[name]) for name in carried]
            replay = Replay(self._loop.body, values, holder.origins)
            ends = [(part.following, g) for part, g in zip(self._carried, self._parameters, strict=True)]
            joined = [row for row in self._rows if row.is_joined]
            row_ends = [self._state(latest) for _ in joined]
            seeds, row_starts = self._seeds_of_rows(replay, number, dict(zip(joined, row_ends, strict=True)))
            parts = holder.go_back(replay, ends + seeds, carried + wanted)
            self._followings += [total(parts[name], values[name]) for name in carried]

            picked = [(name, part) for name in wanted for part in parts[name] if _stacks(part, fixed[name])]
            summed = []
            for name in wanted:
                if others := [part for part in parts[name] if not _stacks(part, fixed[name])]:
                    summed.append(name)
                    self._parameters.append(self._state(fixed[name]))
                    self._followings.append(total([self._parameters[-1], *others], fixed[name]))

        self._firsts += [zeros_like(fixed[name]) for name in summed]
        self._firsts += [ops.shape(holder.arriving[row.output])[0] for row in joined]
        parameters = [*self._parameters, *row_ends]
        rows = [x for _, part in picked for x in (part.indices, part.values)]
        body = control_flow.closed(
            block, [done, *parameters], [always, *self._followings, *row_starts, *rows]
        )
        types = [x.type for x in parameters] + [control_flow.stacked(x.type) for x in rows]
        inputs = [tape.count, always, *self._firsts]
        outputs = builder.emit(self._program, CORE, "for", inputs, types, blocks=[body])

        names = [*(part.first for part in self._carried), *(self._fixed[name] for name in summed)]
        found: Found = list(zip(names, outputs, strict=False))
        stacks = outputs[len(parameters) :]
        for (name, part), indices, stack in zip(picked, stacks[::2], stacks[1::2], strict=True):
            found.append((self._fixed[name], _of_all_steps(part, indices, stack, fixed[name])))
        found += [(p.first, holder.arriving[p.last]) for p in self._passed_on if p.last in holder.arriving]
        return [(name, part) for name, part in found if name in holder.targets]

    def _state(self, like: Variable) -> Variable:
        return builder.temporary(self._program, "state", like.type.without_value())

    def _seeds_of_rows(
        self, replay: Replay, number: Variable, ends: Mapping[Row, Variable]
    ) -> tuple[list[tuple[str, Variable]], list[Variable]]:
        """Return one step's share of the rows' gradients, and where that of each joined one starts."""
        arriving = self._holder.arriving
        seeds, starts = [], []
        for row in self._rows:
            if row.is_joined:
                starts.append(ends[row] - ops.shape(replay[row.result])[0])
                seeds.append((row.result, arriving[row.output][ops.range(starts[-1], ends[row], 1)]))
            else:
                seeds.append((row.result, arriving[row.output][number]))
        for part, item in self._items.items():
            if part.last in arriving:
                position = ops.sequence_length(self._holder.before[part.first]) + number
                seeds.append((item, arriving[part.last][position]))
        return seeds, starts


def _stacks(part: Part, x: Variable) -> TypeGuard[Picked]:
    """Whether every step picks equally many elements of `x`, so that the picks can be rows."""
    if not isinstance(part, Picked) or x.shape is None:
        return False
    return part.indices.shape is not None and None not in part.indices.shape


def _of_all_steps(part: Picked, indices: Variable, values: Variable, x: Variable) -> Picked:
    """Make the steps the first axis of the indices. After no step, `values` lacks its open sizes."""
    axis = part.axis % x.rank
    outer, inner = ops.shape(x, end=axis), ops.shape(x, start=axis + 1)
    sizes = ops.concat(ops.shape(indices, end=1), outer, ops.shape(indices, start=1), inner, axis=0)
    values = ops.reshape(values, sizes, allowzero=1)
    if axis:
        values = ops.transpose(values, perm=[*range(1, axis + 1), 0, *range(axis + 1, values.rank)])
    return Picked(axis, indices, values, part.meta)
