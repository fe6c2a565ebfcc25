"""Unique names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator


class Names:
    """Hands out each name once: a taken name gets the first free `_N`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last_suffix: dict[str, int] = {}  # so that the thousandth `relu` does not try the other 999

    def reserve(self, name: str) -> None:
        self._taken.add(name)

    def release(self, name: str) -> None:
        self._taken.discard(name)

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            suffix = self._last_suffix[wanted] = self._last_suffix.get(wanted, 0) + 1
            name = f"{wanted}_{suffix}"
        self._taken.add(name)
        return name

    def __iter__(self) -> Iterator[str]:
        return iter(self._taken)
