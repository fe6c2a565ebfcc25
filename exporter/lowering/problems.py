"""Why an operator cannot be exported, and the one message that lists every such reason."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import Operator


class Problem(NamedTuple):
    cause: str
    operators: tuple[Operator, ...]
    way_out: str

    def __str__(self) -> str:
        count = len(self.operators)
        which = f"{_count(count, 'operator')}{', first' if count > 1 else ''}: {self.operators[0].label}"
        return f"  {self.cause} ({which})\n    {self.way_out}"


class UnsupportedOperators(GraphferryError):
    """Lowering has met operators that it cannot translate."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n\n".join([_count(len(problems), "problem"), *map(str, problems)]))
        self.problems = problems


class Problems:
    """The operators that were refused, grouped by cause."""

    def __init__(self) -> None:
        self._by_cause: dict[str, dict[Operator, str | None]] = {}  # each with its way out

    def add(self, operator: Operator, error: GraphferryError) -> None:
        if isinstance(error, Unsupported):
            cause = f"{operator.full_type} {error}"
            way_out = error.way_out
        else:
            cause = f"{operator.full_type}: {error}"
            way_out = None
        # A loop's body can be lowered twice.
        self._by_cause.setdefault(cause, {}).setdefault(operator, way_out)

    def raise_if_any(self, computed: set[str]) -> None:
        """`computed` names the variables at which the model can be cut."""
        problems = []
        for cause, refused in self._by_cause.items():
            first, way_out = next(iter(refused.items()))
            problems.append(Problem(cause, tuple(refused), way_out or _cut_around(first, computed)))
        if problems:
            raise UnsupportedOperators(problems)


def _cut_around(operator: Operator, computed: set[str]) -> str:
    before, after = (
        ",".join(n for n in names if n in computed) for names in (operator.inputs, operator.outputs[:1])
    )
    if not after:
        return "It is inside a branch or loop: cut the model around that, with --inputs or --outputs"
    start = f"Start the model after it:  --inputs {shlex.quote(after)}"
    return f"{start}   or end it before:  --outputs {shlex.quote(before)}" if before else start


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
