"""What a row of the table of matchers is."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import Node

Match = Callable[[Editor, Node], None]


@dataclass(frozen=True)
class Matcher:
    name: str  # for the log
    match: Match
    at: Collection[str]  # the op types that it is shown, in the optimized graph
    given: Collection[str]  # A model whose own file has none of these op types is not worth a look.


def matcher(*at: str, given: Collection[str] = ("Conv",)) -> Callable[[Match], Matcher]:
    """Declare a function that is shown each node of these types, in order, and may replace values."""
    return lambda match: Matcher(match.__name__, match, frozenset(at), frozenset(given))
