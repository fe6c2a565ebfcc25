"""The table of the optimizer's known faults, which the modules of `faults/` fill."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from graphferry.runtime.optimizer.graph import Node

# A node's input, by position. An export breaks the pattern there, with a node that copies the value.
Edge = tuple[Node, int]
Matcher = Callable[[Node], Edge | None]


@dataclass(frozen=True)
class Fault:
    passes: tuple[str, ...]  # by the names that onnxruntime's `disabled_optimizers` takes
    at: frozenset[str]
    needs: frozenset[str]
    match: Matcher

    def may_be_in(self, contents: Collection[str]) -> bool:
        return not self.at.isdisjoint(contents) and self.needs.issubset(contents)


FAULTS: list[Fault] = []


def fault(passes: str, *, at: str, needs: str = "") -> Callable[[Matcher], Matcher]:
    """Register a function that gets each node of the types `at`, and says where `passes` may go wrong.

    It should answer None only if it can show that they do not. A model is searched only if it holds all the
    op types and dtypes in `needs`.
    """

    def register(match: Matcher) -> Matcher:
        FAULTS.append(Fault(tuple(passes.split()), frozenset(at.split()), frozenset(needs.split()), match))
        return match

    return register
