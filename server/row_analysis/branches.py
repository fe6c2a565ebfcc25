"""The rule for a branch that goes the same way for every batch, such as an export's guard on empty input."""

from graphferry.server.row_analysis.facts import Fact, NotBatchable, Size
from graphferry.server.row_analysis.node import Follow, Node


def either_branch(follow: Follow, node: Node) -> list[Fact]:
    node.shared(0)
    try:
        sides = [follow(node.attributes[side].g, node.visible, ()) for side in ("then_branch", "else_branch")]
    except NotBatchable as reason:
        raise NotBatchable(f"has a branch in which {reason}") from None
    return [either(*results) for results in zip(*sides, strict=True)]


def either(a: Fact, b: Fact) -> Fact:
    """Return what holds of a tensor that is the one or the other, and the same one for every batch."""
    if a == b:
        return a
    pairs = list(zip(a.shape, b.shape, strict=False))
    moves_rows = any(one != other and (one.counts_rows or other.counts_rows) for one, other in pairs)
    if a.rank != b.rank or moves_rows or any(x.holds_row_count or x.is_of_whole_batch for x in (a, b)):
        raise NotBatchable("may give results that hold the rows differently")
    return Fact(tuple(one if one == other else Size.unknown() for one, other in pairs))
