"""What pruning and lowering make of each operator of the source program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from graphferry.ir.operator import Operator
from graphferry.ir.passes.single_assignment import positions_in
from graphferry.ir.program import Program
from graphferry.ir.types import Type


class Fates:
    """`lowered` has the types that lowering found for the variables of `pruned`."""

    def __init__(self, source: Program, pruned: Program, lowered: Mapping[str, Type]) -> None:
        self._by_position = {position: operator for operator, position in positions_in(source).items()}
        pairs = [(origin, kept) for kept in pruned.operators() if (origin := self.origin(kept))]
        self.kept = {origin for origin, kept in pairs if not kept.is_core("copy")}
        # Such as a dropout or a call: a copy is left of it, so pruning counts it as removed.
        self.bypassed = {origin for origin, _ in pairs} - self.kept
        self.types: dict[tuple[Operator, str], Type] = {}  # by the writer and the source's variable
        calls = Counter(source.operators())
        for origin, kept in pairs:
            if calls[origin] == 1:  # Each call of a function has types of its own.
                names = _new_names(origin, kept).items()
                self.types |= {(origin, old): lowered[new] for old, new in names if new in lowered}

    def origin(self, operator: Operator) -> Operator | None:
        """Return the source's operator that one of the pruned program comes from."""
        return self._by_position.get(operator.meta["source"]) if "source" in operator.meta else None


def _new_names(origin: Operator, kept: Operator) -> dict[str, str]:
    if origin.blocks:  # Pruning adds and drops their outputs, so positions tell nothing.
        return {name: name for name in origin.outputs if name in kept.outputs}
    return dict(zip(origin.for_inference().outputs, kept.outputs, strict=True))


def with_names(found: Type, declared: Type, names: Collection[str]) -> Type:
    """Return `found` with only these names for unknown sizes. Others are an export's own, not the user's."""
    if found.shape is None:
        return found
    hints = declared.shape if declared.shape and len(declared.shape) == len(found.shape) else found.shape
    shape = tuple(
        size if isinstance(size, int) or size in names else hint if hint in names else None
        for size, hint in zip(found.shape, hints, strict=True)
    )
    return replace(found, shape=shape)
