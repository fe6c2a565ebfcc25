"""Which convolutions gain from int8, and the grids of the values around them.

Going from floats to levels, or back, changes the layout too, and costs more than most single layers gain. So
convolutions are judged in regions: those that hand each other levels, through sums, Relu and pooling.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.exactness import is_step
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_constant,
    is_one_of,
    only_reader,
    operands,
    rank_of,
    shape_of,
)
from graphferry.exporter.rewrites.precision.int8.observing import Observations, Observed
from graphferry.ir.onnx.traits import ELEMENTWISE, MOVING
from graphferry.ir.types import static

# Times, in float32 multiply-adds, as measured with AVX2.
_MULTIPLY_ADD = 0.5
_WINOGRAD = 0.55  # a multiply-add of a float32 3 x 3 convolution, with the kernel that is put in at load
_EACH_RESULT = 10
_EACH_CROSSING = 80  # an element that enters or leaves a region
_MOST_TIME = 0.85  # of the float32 region's

_LEAST_STEP = 1e-12  # A kernel multiplies two steps in float32.


class Grid(NamedTuple):
    """The numbers that the 256 levels of uint8 stand for."""

    step: np.float32
    zero: np.uint8

    @classmethod
    def covering(cls, seen: Observed) -> Grid:
        step = max((seen.highest - seen.lowest) / 255, _LEAST_STEP)
        return cls(np.float32(step), np.uint8(round(-seen.lowest / step)))


class Grids(NamedTuple):
    """Those of a node. An input that already comes as levels keeps its own."""

    inputs: Sequence[Grid]
    result: Grid


def is_pinned(node: Node) -> bool:
    return node.metadata_props.get("graphferry.precision") == "fp32"


def reaches_a_step(value: Value) -> bool:
    """Whether a comparison, a cast or a ranking reads it with no layer between, and would meet ties."""

    def readers(node: Node) -> Iterable[Node]:
        return node.successors() if is_one_of(node, *MOVING, *ELEMENTWISE) else ()

    return any(map(is_step, _reached(value.consumers(), readers)))


def images_read(node: Node) -> list[Value]:
    return operands(node)[: 2 if node.op_type == "Add" else 1]


def values_to_observe(convolutions: Collection[Node]) -> list[Value]:
    nodes = _with_links(convolutions, lambda node: True)
    return [value for node in nodes for value in (*images_read(node), node.outputs[0])]


def worthwhile(convolutions: Collection[Node], seen: Observations) -> set[Node]:
    """Return the convolutions of the regions that gain clearly."""
    nodes = _members(convolutions, seen)
    left = set(nodes)
    chosen: set[Node] = set()

    def neighbours(node: Node) -> Iterable[Node]:
        siblings = [reader for x in images_read(node) for reader in x.consumers()]
        near = (*node.predecessors(), *node.successors(), *siblings)
        return [other for other in near if other in nodes and other.graph is node.graph]

    while left:
        region = _reached([left.pop()], neighbours)
        left -= region
        if _gains(region, seen):
            chosen |= region
    return chosen.intersection(convolutions)


def grids(convolutions: Collection[Node], seen: Observations) -> dict[str, Grids]:
    """Return the grids of each node in the regions of these convolutions, by its name."""
    return {
        str(node.name): Grids(
            [Grid.covering(seen[x]) for x in images_read(node)],
            Grid.covering(seen[rectified(node).outputs[0]]),
        )
        for node in _members(convolutions, seen)
    }


def rectified(node: Node) -> Node:
    """Return the Relu that a layer's or a sum's grid stands in for, by starting at zero; or else the node."""
    if node.op_type not in ("Add", "Conv") or node.outputs[0].is_graph_output():
        return node
    return only_reader(node, "Relu") or node


def _members(convolutions: Collection[Node], seen: Observations) -> set[Node]:
    def is_observed(node: Node) -> bool:
        return all(x in seen for x in (*images_read(node), node.outputs[0], rectified(node).outputs[0]))

    return _with_links(list(filter(is_observed, convolutions)), is_observed)


def _with_links(convolutions: Collection[Node], may_link: Callable[[Node], bool]) -> set[Node]:
    """Add the nodes that lead from one of the convolutions to another."""

    def links(node: Node, others: Iterable[Node]) -> list[Node]:
        return [x for x in others if x.graph is node.graph and _works_on_levels(x) and may_link(x)]

    after = _reached(convolutions, lambda node: links(node, node.successors()))
    before = _reached(convolutions, lambda node: links(node, node.predecessors()))
    nodes = after & before
    return nodes | set(map(rectified, nodes))


def _works_on_levels(node: Node) -> bool:
    if not is_one_of(node, "Add", "AveragePool", "MaxPool", "Relu") or is_pinned(node):
        return False
    if len(node.outputs) > 1 or any(is_constant(x) or rank_of(x) != 4 for x in operands(node)):
        return False
    if node.op_type == "Relu":
        return any(rectified(source) is node for source in node.predecessors())
    picks_pixels = set(attribute(node, "kernel_shape", ())) == {1} and not any(attribute(node, "pads", ()))
    return node.op_type != "AveragePool" or picks_pixels


def _gains(region: set[Node], seen: Observations) -> bool:
    in_float32 = in_int8 = 0.0
    for node in region:
        results = seen[node.outputs[0]].size
        if node.op_type == "Conv":
            _, *terms = static(shape_of(node.inputs[1])) or ()
            spacings = {*attribute(node, "strides", ()), *attribute(node, "dilations", ())}
            has_winograd = terms[1:] == [3, 3] and spacings <= {1}
            in_float32 += results * math.prod(terms) * (_WINOGRAD if has_winograd else 1)
            in_int8 += results * math.prod(terms) * _MULTIPLY_ADD
        if node.op_type != "Relu":
            in_int8 += results * _EACH_RESULT
    entering = {x for node in region for x in images_read(node) if x.producer() not in region}
    made = [node.outputs[0] for node in region]
    leaving = {y for y in made if y.is_graph_output() or not region.issuperset(y.consumers())}
    in_int8 += _EACH_CROSSING * sum(seen[x].size for x in entering | leaving)
    return in_int8 <= _MOST_TIME * in_float32


def _reached(starts: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found
