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
        found: dict[tuple[Operator, str], list[Type]] = {}
        for origin, kept in pairs:
            for old, new in _new_names(origin, kept).items():
                if new in lowered:
                    found.setdefault((origin, old), []).append(lowered[new])
        # By the writer and the source's variable. In a function, only if all of its calls agree.
        calls = Counter(source.operators())
        self.types = {
            (origin, name): types[0]
            for (origin, name), types in found.items()
            if types == [types[0]] * calls[origin]
        }

    def origin(self, operator: Operator) -> Operator | None:
        """Return the source's operator that one of the pruned program comes from."""
        return self._by_position.get(operator.meta["source"]) if "source" in operator.meta else None


def _new_names(origin: Operator, kept: Operator) -> dict[str, str]:
    form = origin.for_inference()
    if form.blocks:  # Pruning adds and drops their outputs, so positions tell nothing.
        return {name: name for name in form.outputs if name in kept.outputs}
    return dict(zip(form.outputs, kept.outputs, strict=True))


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
