"""Gradients of branches and loops. The forward operator stays as it is.

A branch runs the side that it took again, and goes back through it. A loop runs again to record the state
that each step began with. A second loop then does the same for each step, from the last to the first.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from graphferry.ir import ops
from graphferry.ir.autodiff.flows import Carried, Flows, Loop, Row
from graphferry.ir.autodiff.parts import Part, Picked, total, zeros_like
from graphferry.ir.autodiff.replay import Replay
from graphferry.ir.autodiff.tape import Tape
from graphferry.ir.building import builder, control_flow, scopes
from graphferry.ir.operator import CORE, Operator
from graphferry.ir.traces import OpenBlock
from graphferry.ir.types import Shape, static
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
    blocks: list[OpenBlock] = []
    sums: list[dict[str, Variable]] = []
    picks: list[tuple[OpenBlock, str, Picked]] = []  # They stay apart, for a loop around the branch.
    for side in branch.blocks:
        ends = zip([*branch.outputs, *written], [*side.results, *written], strict=True)
        seeds = [(result, holder.arriving[output]) for output, result in ends if output in holder.arriving]
        with control_flow.new_block() as block:
            parts = holder.go_back(Replay(side, before, holder.origins), seeds, targets)
            own_picks, others = _picks_apart(parts, before, lambda shape: static(shape) is not None)
            sums.append({name: total(own, before[name]) for name, own in others.items()})
        blocks.append(block)
        picks += [(block, name, part) for name, part in own_picks]

    summed = [name for name in targets if any(name in own for own in sums)]
    types = [before[name].type.without_value() for name in summed]
    types += [x.type.without_value() for *_, part in picks for x in (part.indices, part.values)]
    sides = []
    for block, own in zip(blocks, sums, strict=True):
        with scopes.changed(blocks=(*scopes.current().blocks, block)):
            results = [own[name] if name in own else zeros_like(before[name]) for name in summed]
            for owner, name, part in picks:
                results += [part.indices, part.values] if owner is block else _no_pick(part, before[name])
        sides.append(control_flow.closed(block, [], results))
    condition = before[branch.inputs[0]]
    outputs = iter(builder.emit(condition.program, CORE, "if", [condition], types, blocks=sides))
    found: Found = [(name, next(outputs)) for name in summed]
    return found + [
        (name, part._replace(indices=next(outputs), values=next(outputs), may_be_void=True))
        for _, name, part in picks
    ]


def _no_pick(like: Picked, x: Variable) -> list[Variable]:
    """Return indices and values that add nothing."""
    indices = builder.constant(np.zeros(static(like.indices.shape) or (), like.indices.dtype))
    return [
        indices,
        ops.expand(builder.constant(0, x.dtype), _picked_shape(x, like.axis, ops.shape(indices))),
    ]


def _picked_shape(x: Variable, axis: int, of_indices: Variable) -> Variable:
    axis %= x.rank
    return ops.concat(ops.shape(x, end=axis), of_indices, ops.shape(x, start=axis + 1), axis=0)


def _picks_apart(
    parts: Mapping[str, Sequence[Part]], variables: Mapping[str, Variable], fits: Callable[[Shape], bool]
) -> tuple[list[tuple[str, Picked]], dict[str, list[Part]]]:
    """Return the picks whose indices have a shape that `fits`, and each variable's other parts."""
    picks = []
    others: dict[str, list[Part]] = {}
    for name, x in variables.items():
        for part in parts.get(name, ()):
            if (
                isinstance(part, Picked)
                and x.shape
                and part.indices.shape is not None
                and fits(part.indices.shape)
            ):
                picks.append((name, part))
            else:
                others.setdefault(name, []).append(part)
    return picks, others


def through_loop(holder: Holder) -> Found:
    return _LoopGradient(holder).build()


class _LoopGradient:
    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self._program = program = holder.before[holder.operator.inputs[0]].program
        whole = Loop.of(holder.operator)
        self._loop, unchanged, self._items = whole.simplified(program)
        self._passed_on = [*unchanged, *self._items]
        written = {part.parameter for part in whole.state}
        self._fixed = {name: name for name in whole.body.outer_reads() if name not in written}
        self._fixed |= {part.parameter: part.first for part in unchanged}  # the outer variable of each

        self._rows = [row for row in whole.rows if row.output in holder.arriving]
        self._carried = self._state_with_gradients()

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
        """Its state is the carried gradients, outer variables' sums, and the rows' ends."""
        holder, program = self._holder, self._program
        fixed = {name: holder.before[source] for name, source in self._fixed.items()}
        tape = Tape(self._loop, holder.before, fixed, holder.origins)
        carried = [part.parameter for part in self._carried]
        wanted = [name for name, source in self._fixed.items() if source in holder.targets]
        joined = [row for row in self._rows if row.is_joined]
        latest, always = tape.count - 1, builder.constant(True)

        with control_flow.new_block() as block:
            done = self._state(latest)
            number = latest - done
            values = fixed | tape.before_step(number)
            replay = Replay(self._loop.body, values, holder.origins)
            gradients = [self._state(program[name]) for name in carried]
            ends = {row: self._state(latest) for row in joined}
            seeds, starts = self._seeds_of_rows(replay, number, ends)
            seeds += [(part.following, g) for part, g in zip(self._carried, gradients, strict=True)]
            parts = holder.go_back(replay, seeds, carried + wanted)
            # Picks of equally many elements at each step can be rows. The other parts are summed.
            picks, others = _picks_apart(parts, fixed, lambda shape: None not in shape)
            sums = {name: self._state(fixed[name]) for name in others}
            following = [total(parts[name], values[name]) for name in carried]
            following += [total([sums[name], *others[name]], fixed[name]) for name in sums]
        rows = [x for _, part in picks for x in (part.indices, part.values)]
        parameters = [done, *gradients, *sums.values(), *ends.values()]
        body = control_flow.closed(block, parameters, [always, *following, *starts, *rows])

        first = [self._arriving(part.last) for part in self._carried]
        first += [zeros_like(fixed[name]) for name in sums]
        first += [ops.shape(holder.arriving[row.output])[0] for row in joined]
        alike = [*(program[name] for name in carried), *(fixed[name] for name in sums), *ends.values()]
        types = [x.type.without_value() for x in alike] + [control_flow.stacked(x.type) for x in rows]
        outputs = builder.emit(program, CORE, "for", [tape.count, always, *first], types, blocks=[body])

        names = [*(part.first for part in self._carried), *(self._fixed[name] for name in sums)]
        found: Found = list(zip(names, outputs, strict=False))
        stacks = outputs[len(first) :]
        for (name, part), indices, stack in zip(picks, stacks[::2], stacks[1::2], strict=True):
            found.append((self._fixed[name], _of_all_steps(part, indices, stack, fixed[name])))
        found += [(p.first, holder.arriving[p.last]) for p in self._passed_on if p.last in holder.arriving]
        return [(name, part) for name, part in found if name in holder.targets]

    def _arriving(self, name: str) -> Variable:
        holder = self._holder
        return holder.arriving[name] if name in holder.arriving else zeros_like(holder.after(name))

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


def _of_all_steps(part: Picked, indices: Variable, values: Variable, x: Variable) -> Picked:
    """Make the steps the first axis of the indices. After no step, `values` lacks its open sizes."""
    axis = part.axis % x.rank
    of_one_step = _picked_shape(x, axis, ops.shape(indices, start=1))
    values = ops.reshape(values, ops.concat(ops.shape(indices, end=1), of_one_step, axis=0), allowzero=1)
    if axis:
        values = ops.transpose(values, perm=[*range(1, axis + 1), 0, *range(axis + 1, values.rank)])
    return part._replace(indices=indices, values=values)
