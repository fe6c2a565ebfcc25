"""Signatures that talk to each other through variables. An export keeps nothing from one call to the next."""

from __future__ import annotations

from collections.abc import Mapping

from graphferry.exporter.formats.format import Call
from graphferry.ir.program import Program

_FIXED = "but an exported model's variables stay as they were saved"


def conflicts(
    calls: Mapping[str, Call], pruned: Mapping[str, Program], default: str | None
) -> dict[str, str]:
    """Return a problem for each signature that would give, or cause, another answer than its framework.

    The one that changes a variable is refused. But the default is exported as it is on its own, so there
    those that would see the change are. A change that no call could see does no harm.
    """
    problems: dict[str, str] = {}
    for writer, call in calls.items():
        for variable in sorted(call.changes, reverse=True):
            others = [name for name in calls if name != writer and variable in calls[name].uses]
            if writer == default:
                problems |= dict.fromkeys(others, f"it uses {variable!r}, which {writer!r} changes, {_FIXED}")
            elif others or variable in pruned[writer]:
                problems[writer] = f"it changes {variable!r} for later calls, {_FIXED}"
    return problems
