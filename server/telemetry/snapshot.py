"""All that the metrics show, at one moment."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar

from graphferry.server.core.statistics import Totals

Key = TypeVar("Key")
Value = TypeVar("Value", int, Totals)


@dataclass(frozen=True)
class Snapshot:
    """Plain data. Each part of a server takes its own, and their sum describes the whole."""

    unrouted: Totals = field(default_factory=Totals)  # of the calls that reached no model
    versions: dict[tuple[str, str], Totals] = field(default_factory=dict)  # by model and version
    loads: dict[tuple[str, str], int] = field(default_factory=dict)  # by model and outcome
    served_versions: dict[str, int] = field(default_factory=dict)  # how many, by model
    deaths: dict[tuple[str, str], int] = field(default_factory=dict)  # of workers, by model and cause
    workers: int = 0
    reserved_bytes: int = 0  # of the memory budget
    gpu_bytes: dict[int, int] = field(default_factory=dict)  # that models hold, by card
    gpu_budgets: dict[int, int] = field(default_factory=dict)

    def __add__(self, other: Snapshot) -> Snapshot:
        return Snapshot(
            self.unrouted + other.unrouted,
            _add_by_key(self.versions, other.versions),
            _add_by_key(self.loads, other.loads),
            _add_by_key(self.served_versions, other.served_versions),
            _add_by_key(self.deaths, other.deaths),
            self.workers + other.workers,
            self.reserved_bytes + other.reserved_bytes,
            _add_by_key(self.gpu_bytes, other.gpu_bytes),
            _add_by_key(self.gpu_budgets, other.gpu_budgets),
        )


def _add_by_key(left: dict[Key, Value], right: dict[Key, Value]) -> dict[Key, Value]:
    """Unlike a sum of `Counter`s, this keeps the zeros, each of which is a series."""
    sums = left | right
    for key in left.keys() & right.keys():
        sums[key] = left[key] + right[key]
    return sums
