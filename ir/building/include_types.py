"""The types that an included program's variables have in its host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from graphferry.errors import GraphferryError
from graphferry.ir.program import Program
from graphferry.ir.types import Dim, Shape, Type

# A file records few types, and some false ones. Only the rules of its operators know better, and those are
# the exporter's. So the exporter, which is what reads files, leaves a function here. It takes a pruned
# program and its inputs' types, and gives its outputs' types by name.
infer_by_rules: Callable[[Program, Mapping[str, Type]], Mapping[str, Type]] | None = None


def of_results(part: Program, feeds: Mapping[str, Type]) -> dict[str, Type]:
    """Return the type of each output, for feeds of these types. Its only symbols are the feeds' own."""
    was_built = all("location" in operator.meta for operator in part.operators())
    if was_built or infer_by_rules is None:
        meanings = symbol_meanings(part, feeds)
        return {
            name: translated(part[variable].type, meanings).without_value() for name, variable in part.outputs
        }
    own = {dim: dim for feed in feeds.values() for dim in feed.shape or () if isinstance(dim, str)}
    inferred = infer_by_rules(part, feeds)
    return {name: translated(result, own).without_value() for name, result in inferred.items()}


def symbol_meanings(part: Program, feeds: Mapping[str, Type]) -> dict[str, Dim]:
    """Return what each symbol of the part's inputs stands for in the host, where that is known."""
    meanings: dict[str, Dim] = {}
    fixed_by: dict[str, str] = {}
    for name, feed in feeds.items():
        for symbol, size in zip(part[name].shape or (), feed.shape or (), strict=False):
            if not isinstance(symbol, str) or size is None:
                continue
            if symbol not in fixed_by:
                meanings[symbol] = size
            if isinstance(size, int):
                first = fixed_by.setdefault(symbol, name)
                if meanings[symbol] != size:
                    raise GraphferryError(
                        f"{symbol!r} is {meanings[symbol]} in {first!r} but {size} in {name!r}"
                    )
    return meanings


def translated(value_type: Type, meanings: Mapping[str, Dim]) -> Type:
    """Replace each symbol by its meaning. Any other becomes unknown, since the host may use its name too."""

    def known(dims: Shape | None) -> Shape | None:
        return dims and tuple(meanings.get(dim) if isinstance(dim, str) else dim for dim in dims)

    return replace(value_type, shape=known(value_type.shape), sizes=known(value_type.sizes))
