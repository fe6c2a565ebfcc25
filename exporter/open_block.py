"""A block that a reader is still writing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphferry.ir.operator import Block, Operator


@dataclass
class OpenBlock:
    operators: list[Operator] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)

    def closed(
        self, results: Sequence[str] = (), parameters: Sequence[str] = (), *, keeps_its_variables: bool = True
    ) -> Block:
        local = frozenset(self.declared if keeps_its_variables else ())
        return Block(tuple(self.operators), tuple(parameters), tuple(results), local)
