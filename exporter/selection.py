"""The part of a model that the user wants."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphferry.ir.passes.prune import prune
from graphferry.ir.program import Program, Reference, name_of, names_of


@dataclass(frozen=True)
class Selection:
    source: Program
    outputs: Sequence[str] | None
    inputs: Sequence[str] | None
    bind: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        source: Program,
        outputs: Sequence[Reference] | None,
        inputs: Sequence[Reference] | None,
        bind: Mapping[Any, Any] | None,
    ) -> Selection:
        """Take the arguments of `Program.prune`."""
        return cls(
            source,
            None if outputs is None else names_of(outputs),
            None if inputs is None else names_of(inputs),
            {name_of(reference): value for reference, value in (bind or {}).items()},
        )

    def pruned(self) -> Program:
        """Operators that cannot run in inference stay, for lowering to list with all other problems."""
        with self.source.lock:
            return prune(self.source, self.outputs, self.inputs, self.bind, keep_marked=True)
