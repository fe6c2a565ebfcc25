"""Write docs/operators.md from the lowering and gradient rules."""

import textwrap
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.autodiff import RULES

INTRODUCTION = """\
# Operators

Written by `make generate`. A rule handles every attribute that changes the result, or refuses the
operator and names the attribute. [exporting.md](exporting.md#limits) has their common limits.
"""


def is_ours(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("graphferry.")


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def page() -> str:
    rules = sorted(
        (rule.function.__module__.rpartition(".")[2], dialect.name, op_type)
        for dialect in (pir, legacy)
        for op_type, rule in dialect.rules.items()
        if is_ours(rule.function)
    )
    counts = [sum(name == dialect.name for _, name, _ in rules) for dialect in (pir, legacy)]
    lines = [
        INTRODUCTION,
        "## Paddle\n",
        "Besides these: branches and loops, and PIR's in-place forms such as `relu_`.\n",
    ]
    lines += [f"| Family | PIR ({counts[0]}) | Legacy ({counts[1]}) |", "| --- | --- | --- |"]
    for family, members in groupby(rules, key=lambda rule: rule[0]):
        types = list(members)
        cells = [
            listed(op_type for _, name, op_type in types if name == dialect.name) for dialect in (pir, legacy)
        ]
        lines.append(f"| {family.replace('_', ' ')} | {' | '.join(cells)} |")
    gradients = listed(name for name, rule in RULES.items() if is_ours(rule))
    lines += [
        "\n## Gradients\n",
        "`ir.gradients` and `minimize` differentiate these ONNX operators:\n",
        textwrap.fill(gradients, 110),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).resolve().parents[1] / "docs" / "operators.md").write_text(page())
