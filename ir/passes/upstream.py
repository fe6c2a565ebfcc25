"""What some variables depend on, in a program as it was built."""

from __future__ import annotations

from collections.abc import Iterable

from graphferry.ir.operator import Operator
from graphferry.ir.program import Program


def upstream(program: Program, names: Iterable[str]) -> list[Operator]:
    """Return, in order, the main block's operators that may affect the last values of these variables."""
    needed, found = set(names), []
    for operator in reversed(program.main.operators):
        if not needed.isdisjoint(operator.writes()):
            found.append(operator)
            needed.update(operator.reads())
    return found[::-1]
