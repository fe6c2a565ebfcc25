"""What the builder notes in a program as it traces Python functions into blocks."""

from __future__ import annotations

from dataclasses import dataclass, field

from graphferry.ir.layouts import Layout
from graphferry.ir.operator import Block, Operator
from graphferry.ir.types import Type


@dataclass(eq=False)
class OpenBlock:
    """A sub-block that is being built."""

    operators: list[Operator] = field(default_factory=list)
    local: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Trace:
    """A Python function, run once on variables and recorded as a block."""

    block: Block
    types: tuple[Type, ...]  # of its results
    layout: Layout  # in which it returned them
    path: str = ""  # of an `ir.function`: the name scope that has its weights
