"""Why an operator cannot be exported, and the one message that lists every such reason."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import Operator
from graphferry.ir.program import Program

_MOST_LINES = 10  # of problems that have the same way out
# What differs between refusals of one cause: an attribute's value, a quoted name, or a number.
_PARTICULARS = re.compile(r"=.*|'[^' ]*'|\b\d+\b")


class Problem(NamedTuple):
    cause: str  # as the first operator has it
    operators: tuple[Operator, ...]
    way_out: str | None

    def __str__(self) -> str:
        count = len(self.operators)
        which = f"{_count(count, 'operator')}{', first' if count > 1 else ''}: {self.operators[0].label}"
        return f"{self.cause} ({which})"


class UnsupportedOperators(GraphferryError):
    """Lowering has met operators of `program` that it cannot translate."""

    def __init__(self, problems: Sequence[Problem], program: Program, lowered: Collection[str]) -> None:
        super().__init__()
        self.problems = problems
        self.program = program
        self.lowered = lowered  # the variables that it did compute
        self.cuts: Sequence[str] = ()  # ways around all the problems at once

    @property
    def operators(self) -> set[Operator]:
        return {operator for problem in self.problems for operator in problem.operators}

    def __str__(self) -> str:
        paragraphs = [[_count(len(self.problems), "problem")]]
        for way_out, problems in by_way_out(self.problems).items():
            lines = [f"  {problem}" for problem in problems[:_MOST_LINES]]
            if len(problems) > _MOST_LINES:
                lines.append(f"  and {len(problems) - _MOST_LINES} more, which `graphferry inspect` lists")
            paragraphs.append([*lines, f"    {way_out}"] if way_out else lines)
        paragraphs.append([f"  {cut}" for cut in self.cuts])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


class Problems:
    """The operators that were refused, grouped by cause."""

    def __init__(self) -> None:
        self._by_cause: dict[tuple[str, str | None], dict[Operator, str]] = {}

    def add(self, operator: Operator, error: GraphferryError) -> None:
        if isinstance(error, Unsupported):
            reason, way_out = f" {error}", error.way_out
        else:
            reason, way_out = f": {error}", None
        kind = operator.full_type + _PARTICULARS.sub("", reason)
        # A loop's body can be lowered twice.
        self._by_cause.setdefault((kind, way_out), {}).setdefault(operator, operator.full_type + reason)

    def listed(self) -> list[Problem]:
        return [
            Problem(next(iter(causes.values())), tuple(causes), way_out)
            for (_, way_out), causes in self._by_cause.items()
        ]


def by_way_out(problems: Iterable[Problem]) -> dict[str | None, list[Problem]]:
    groups: dict[str | None, list[Problem]] = {}
    for problem in problems:
        groups.setdefault(problem.way_out, []).append(problem)
    return groups


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
