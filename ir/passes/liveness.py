"""Keep what some values depend on, in a block where each value is written once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from graphferry.ir.operator import ABSENT, Block, Operator, Role


class Liveness:
    """The values that `wanted` depend on, walking back and stopping at `given`."""

    def __init__(self, block: Block, wanted: Iterable[str], given: Collection[str] = ()) -> None:
        self._given = given
        self._needs: dict[str, Sequence[str]] = {}
        for operator in block.walk():
            self._add_needs(operator)
        self._needed_by: dict[str, str | None] = dict.fromkeys(wanted)
        queue = list(self._needed_by)
        for value in queue:
            for need in () if value in given else self._needs.get(value, ()):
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
            for i, (output, parameter) in enumerate(zip(operator.outputs, body.parameters, strict=True), 1):
                self._needs[parameter] = operator.inputs[i], body.results[i]
                self._needs[output] = parameter, operator.inputs[0], body.results[0]
        else:
            self._needs.update(dict.fromkeys(operator.outputs, operator.inputs))

    def __contains__(self, value: str) -> bool:
        return value in self._needed_by

    def path_to(self, value: str) -> list[str]:
        """Return a shortest chain of values from a wanted one back to this one."""
        path = [value]
        while (reader := self._needed_by[path[-1]]) is not None:
            path.append(reader)
        return path[::-1]

    def sweep(self, block: Block) -> list[Operator]:
        """Return the block's live operators, now all forward, with their own blocks swept."""
        return [self._swept(op) for op in block.operators if any(map(self._is_computed, op.outputs))]

    def _is_computed(self, value: str) -> bool:
        return value in self and value not in self._given

    def _swept(self, operator: Operator) -> Operator:
        def swept(block: Block, parameters: Iterable[str], results: Iterable[str]) -> Block:
            operators, parameters = self.sweep(block), tuple(parameters)
            local = frozenset([*parameters, *(name for op in operators for name in op.outputs if name)])
            return Block(tuple(operators), parameters, tuple(results), local)

        inputs, outputs, blocks = operator.inputs, operator.outputs, operator.blocks
        if operator.is_core("if"):
            kept = [i for i, output in enumerate(outputs) if self._is_computed(output)]
            outputs = tuple(outputs[i] for i in kept)
            blocks = tuple(swept(block, (), (block.results[i] for i in kept)) for block in blocks)
        elif operator.is_core("while"):
            (body,) = blocks
            kept = [i for i, parameter in enumerate(body.parameters) if parameter in self]
            with_condition = [0, *(i + 1 for i in kept)]
            inputs, outputs = tuple(inputs[i] for i in with_condition), tuple(outputs[i] for i in kept)
            blocks = (
                swept(body, (body.parameters[i] for i in kept), (body.results[i] for i in with_condition)),
            )
        meta = operator.meta.copy()
        meta.pop("serves", None)  # both are facts about training
        meta.pop("gradient", None)
        meta.pop("after", None)  # with each value written once, order follows from the inputs
        outputs = tuple(ABSENT if output in self._given else output for output in outputs)
        return replace(operator, inputs=inputs, outputs=outputs, blocks=blocks, role=Role.FORWARD, meta=meta)
