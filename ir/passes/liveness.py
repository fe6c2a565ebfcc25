"""Keep what some values depend on, in a block where each value is written once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from graphferry.ir.operator import ABSENT, Block, Operator, Role


class Liveness:
    """The values that `wanted` depend on, walking back and stopping at `given`.

    `value in liveness` asks whether one is live, and `sweep` drops the rest. With `y` wanted and `a` given:

        a = Relu(x)
        b = Exp(a)    ->   y = Neg(a)
        y = Neg(a)
    """

    def __init__(self, block: Block, wanted: Iterable[str], given: Collection[str] = ()) -> None:
        self._given = given
        self._needs: dict[str, Sequence[str]] = {}
        for operator in block.walk():
            self._add_needs(operator)
        # Each live value, with the one that first needed it. The search is breadth first.
        self._needed_by: dict[str, str | None] = dict.fromkeys(wanted)
        queue = list(self._needed_by)
        for value in queue:
            if value in given:
                continue
            for need in self._needs.get(value, ()):
                if need and need not in self._needed_by:
                    self._needed_by[need] = value
                    queue.append(need)

    def _add_needs(self, operator: Operator) -> None:
        # Each result of a branch or loop has needs of its own, so that the unread ones can go.
        if operator.is_core("if"):
            for i, output in enumerate(operator.outputs):
                self._needs[output] = [*operator.inputs, *(block.results[i] for block in operator.blocks)]
        elif operator.is_core("while"):
            (body,) = operator.blocks
            first_condition, *first_state = operator.inputs
            next_condition, *next_state = body.results
            state = zip(first_state, body.parameters, next_state, operator.outputs, strict=True)
            for first, parameter, following, output in state:
                self._needs[parameter] = [first, following]
                self._needs[output] = [parameter, first_condition, next_condition]
        elif operator.is_core("for"):
            (body,) = operator.blocks
            goes_on, *results = body.results
            for first, parameter, following in zip(
                operator.inputs[2:], body.parameters[1:], results, strict=False
            ):
                self._needs[parameter] = [first, following]
            sources = [*body.parameters[1:], *results[len(body.parameters) - 1 :]]
            for output, source in zip(operator.outputs, sources, strict=True):
                self._needs[output] = [source, *operator.inputs[:2], goes_on]
        elif operator.is_core("map"):
            for output, result in zip(operator.outputs, operator.blocks[0].results, strict=True):
                self._needs[output] = [*operator.inputs, result]
        else:
            for output in operator.outputs:
                self._needs[output] = operator.inputs

    def __contains__(self, value: str) -> bool:
        return value in self._needed_by

    def path_to(self, value: str) -> list[str]:
        """Return a shortest chain of values from a wanted one back to this one."""
        path = [value]
        while (reader := self._needed_by[path[-1]]) is not None:
            path.append(reader)
        return path[::-1]

    def sweep(self, block: Block) -> list[Operator]:
        """Return the block's live operators, all in the forward role, with their own blocks swept."""
        return [self._swept(op) for op in block.operators if any(map(self._is_computed, op.outputs))]

    def _is_computed(self, value: str) -> bool:
        return value in self and value not in self._given

    def _swept(self, operator: Operator) -> Operator:
        if operator.is_core("if"):
            operator = self._swept_branch(operator)
        elif operator.is_core("while"):
            operator = self._swept_loop(operator)
        elif operator.is_core("for"):
            operator = self._swept_counted_loop(operator)
        elif operator.is_core("map"):
            operator = self._swept_map(operator)
        meta = operator.meta.copy()
        meta.pop("serves", None)  # these three are facts about training
        meta.pop("forward", None)
        meta.pop("gradient", None)
        meta.pop("after", None)  # with each value written once, order follows from the inputs
        outputs = tuple(ABSENT if output in self._given else output for output in operator.outputs)
        return replace(operator, outputs=outputs, role=Role.FORWARD, meta=meta)

    def _swept_branch(self, branch: Operator) -> Operator:
        """Drop the results that nothing reads."""
        kept = [i for i, output in enumerate(branch.outputs) if self._is_computed(output)]
        blocks = tuple(self._swept_block(side, (), _picked(side.results, kept)) for side in branch.blocks)
        return replace(branch, outputs=_picked(branch.outputs, kept), blocks=blocks)

    def _swept_loop(self, loop: Operator) -> Operator:
        """Drop the state that nothing reads. In the inputs and the results, the condition comes first."""
        (body,) = loop.blocks
        kept = [i for i, parameter in enumerate(body.parameters) if parameter in self]
        with_condition = [0, *(i + 1 for i in kept)]
        body = self._swept_block(body, _picked(body.parameters, kept), _picked(body.results, with_condition))
        inputs = _picked(loop.inputs, with_condition)
        return replace(loop, inputs=inputs, outputs=_picked(loop.outputs, kept), blocks=(body,))

    def _swept_counted_loop(self, loop: Operator) -> Operator:
        """Drop the state and the rows that nothing reads."""
        (body,) = loop.blocks
        step, *state = body.parameters
        carried = [i for i, parameter in enumerate(state) if parameter in self]
        kept = carried + [
            i for i in range(len(state), len(loop.outputs)) if self._is_computed(loop.outputs[i])
        ]
        results = (body.results[0], *_picked(body.results[1:], kept))
        body = self._swept_block(body, (step, *_picked(state, carried)), results)
        inputs = loop.inputs[:2] + _picked(loop.inputs[2:], carried)
        return replace(loop, inputs=inputs, outputs=_picked(loop.outputs, kept), blocks=(body,))

    def _swept_map(self, loop: Operator) -> Operator:
        """Drop the results that nothing reads."""
        (body,) = loop.blocks
        kept = [i for i, output in enumerate(loop.outputs) if self._is_computed(output)]
        body = self._swept_block(body, body.parameters, _picked(body.results, kept))
        joined = [new for new, old in enumerate(kept) if old in loop.attributes["joined"]]
        return replace(
            loop, outputs=_picked(loop.outputs, kept), attributes={"joined": joined}, blocks=(body,)
        )

    def _swept_block(self, block: Block, parameters: tuple[str, ...], results: tuple[str, ...]) -> Block:
        operators = self.sweep(block)
        written = [name for operator in operators for name in operator.outputs if name]
        return Block(tuple(operators), parameters, results, local=frozenset([*parameters, *written]))


def _picked(names: Sequence[str], positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(names[position] for position in positions)
