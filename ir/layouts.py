"""Variables in tuples, lists and dicts, as users give them to branches, loops and functions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphferry.ir.arithmetic import Arithmetic


@dataclass(frozen=True)
class Layout:
    """How some values are packed. Without a `container`, it stands for one."""

    container: type | None = None
    parts: tuple[Layout, ...] = ()
    keys: tuple[Hashable, ...] = ()  # of a dict

    def packed(self, values: Iterable[Any]) -> Any:
        remaining = iter(values)
        if self.container is None:
            return next(remaining)
        items = [part.packed(remaining) for part in self.parts]
        if self.container is type(None):
            return None
        if self.container is dict:
            return dict(zip(self.keys, items, strict=True))
        return getattr(self.container, "_make", self.container)(items)

    def all_keys(self) -> Iterator[Hashable]:
        yield from self.keys
        for part in self.parts:
            yield from part.all_keys()


def unpacked(given: Any, *, is_inner: bool = False) -> tuple[list[Any], Layout]:
    """Return the values and their layout. An inner list that holds no variable is one value, a constant."""
    if given is None:
        return [], Layout(type(None))
    keys: tuple[Hashable, ...] = ()
    if isinstance(given, Mapping):
        keys = tuple(sorted(given, key=repr))  # Two branches may write them in different orders.
        container: type = dict
        items = [given[key] for key in keys]
    elif isinstance(given, list | tuple) and (not is_inner or _is_packing(given)):
        container, items = type(given), list(given)
    else:
        return [given], Layout()
    parts = [unpacked(item, is_inner=True) for item in items]
    values = [value for own, _ in parts for value in own]
    return values, Layout(container, tuple(layout for _, layout in parts), keys)


def _is_packing(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(map(_is_packing, given))
    return isinstance(given, Arithmetic | Mapping)
