"""What pruning did."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from graphferry.ir.operator import Role


@dataclass(frozen=True)
class PruneReport:
    kept: int  # operators
    removed: Mapping[Role, int]
    removed_inputs: tuple[str, ...]
    removed_weights: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        by_role = ", ".join(f"{self.removed[role]} {role}" for role in Role if role in self.removed)
        lines = [f"kept {self.kept} operators, removed {by_role or 'none'}"]
        if self.removed_inputs:
            lines.append(f"inputs no longer needed: {', '.join(self.removed_inputs)}")
        return "\n".join(lines + [f"note: {note}" for note in self.notes])
