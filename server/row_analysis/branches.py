"""The rule for a branch that goes the same way for every batch, such as an export's guard on empty input."""

from collections.abc import Callable

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import constants
from graphferry.server.row_analysis.facts import Fact, NotBatchable, Size
from graphferry.server.row_analysis.node import Node

Follow = Callable[[onnx_outline.Graph, dict[str, Fact]], None]
"""Applies the rules to a graph's nodes, and adds their results to the facts."""


def either_branch(follow: Follow, node: Node) -> list[Fact]:
    node.shared(0)
    sides = []
    for graph in (node.attributes["then_branch"].g, node.attributes["else_branch"].g):
        own = {tensor.name: constants.stored(tensor) for tensor in graph.initializer}
        if any(name in node.visible for name in own):
            raise NotBatchable("gives a value the name of another")
        facts = {**node.visible, **own}
        try:
            follow(graph, facts)
        except NotBatchable as reason:
            raise NotBatchable(f"has a branch in which {reason}") from None
        sides.append([facts[value.name] for value in graph.output])
    return [_either(*results) for results in zip(*sides, strict=True)]


def _either(a: Fact, b: Fact) -> Fact:
    if a == b:
        return a
    pairs = list(zip(a.shape, b.shape, strict=False))
    moves_rows = any(one != other and (one.counts_rows or other.counts_rows) for one, other in pairs)
    if a.rank != b.rank or moves_rows or a.holds_row_count or b.holds_row_count:
        raise NotBatchable("has branches whose results hold the rows differently")
    return Fact(tuple(one if one == other else Size.unknown() for one, other in pairs))
