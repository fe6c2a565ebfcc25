"""Named input and output slots, mapped to a rule's positions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from graphferry.ir.operator import Operator


@dataclass(frozen=True)
class Slots:
    """Written as "X, ShapeTensor|Shape|shape -> Out".

    Each operand lists where it may come from, slots and attributes alike, and the first that the
    operator has is taken. `_` is an operand or a result that this dialect lacks.
    """

    choices: tuple[tuple[str, ...], ...]
    results: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Slots:
        operands, results = (side.replace(",", " ").split() for side in text.split("->"))
        return cls(tuple(tuple(operand.split("|")) for operand in operands), tuple(results))

    @property
    def sources(self) -> set[str]:
        return {source for choices in self.choices for source in choices}

    def operands(self, operator: Operator, inputs: Sequence[Any]) -> list[Any]:
        in_slot: dict[str, list[Any]] = {}
        for slot, value in zip(operator.meta.get("input_slots", ()), inputs, strict=True):
            in_slot.setdefault(slot, []).append(value)
        available = {**operator.attributes, **in_slot}
        return [
            next((available[name] for name in choices if name in available), None) for choices in self.choices
        ]

    def outputs(self, operator: Operator, results: Sequence[Any]) -> list[Any]:
        by_slot = {
            slot: iter(result if isinstance(result, list) else [result])
            for slot, result in zip(self.results, results, strict=False)
        }
        return [
            next(by_slot[slot], None) if slot in by_slot else None for slot in operator.meta["output_slots"]
        ]
