"""Tensors with a row for each box that a detector finds. Each row of the batch has its own number of them."""

from collections.abc import Iterable

from graphferry.server.row_analysis import arithmetic, sizes
from graphferry.server.row_analysis.facts import ROWS, Fact, Mark, NotBatchable, Size
from graphferry.server.row_analysis.node import RULES, Rule

_ELEMENTWISE = (
    arithmetic.each_element,
    arithmetic.element_by_element,
    sizes.arithmetic,
    sizes.cast,
    sizes.compare,
    sizes.extreme,
    sizes.where,
)
_MOVING = ("Concat", "Gather", "Identity", "Slice", "Split", "Squeeze", "Unsqueeze")


def counts_of(boxes: Size) -> Fact:
    return Fact((ROWS,), mark=Mark.COUNTS, boxes=boxes)


def check_takes(rule: Rule, inputs: Iterable[Fact | None]) -> None:
    """A lone call may have no box. The other rules count on every row to have a share of the axis."""
    has_boxes = any(x and x.has_boxes for x in inputs)
    if has_boxes and rule not in _ELEMENTWISE and rule not in map(RULES.get, _MOVING):
        raise NotBatchable("is not known to keep each row's boxes apart")
