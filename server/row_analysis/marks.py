"""Three idioms that work on the whole batch, and yet give each row what it would get alone.

- A check: `Gather(Unsqueeze(x), ReduceSum(flags))` fails unless every row passes, and is `x` otherwise.
- Picking from each row by its number: `GatherND(x, Concat(Tile(Range(0, rows)), indices))`.
- Boxes, which a count for each row divides among the rows.

A `Mark` follows the values in between. An operator that is not named here refuses it, or drops it.
"""

from dataclasses import replace

from graphferry.server.row_analysis.constants import DOUBLE, FLOAT, INT32, INT64
from graphferry.server.row_analysis.facts import ONE, ROWS, Fact, Mark, NotBatchable, Size
from graphferry.server.row_analysis.node import Node, Rule

_MAKE_FLAGS = frozenset("And Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Not Or Xor".split())
_KEPT_BY = {
    Mark.FLAGS: ("Flatten", "Reshape", "Squeeze", "Unsqueeze"),
    Mark.FAULTS: ("Reshape", "Squeeze", "Unsqueeze"),
    Mark.ROW_NUMBERS: ("Expand", "Reshape", "Tile", "Unsqueeze"),
}
_WRAP = Size(2**32)  # exports sum int32 in a wider type, and take the remainder by this


def with_marks(rule: Rule, node: Node) -> Fact | list[Fact]:
    """Apply a standard operator's rule, and mark its result."""
    first = node.mark(0)
    if node.type == "ReduceSum" and first is Mark.FLAGS and _sums_all_rows(node):
        return Fact((ONE,) * node.data().rank if node.integer("keepdims", 1) else (), mark=Mark.FAULTS)
    if node.type == "Gather" and _is_a_check(node):
        node.unmark(1)
    if node.type == "GatherND" and node.mark(1) is Mark.PLACES:
        return _from_own_rows(node)
    if node.type == "Concat" and first is Mark.ROW_NUMBERS:
        return _as_places(rule, node)
    if first and _keeps(node, first):
        return _marked_like(node.unmark(0), rule(node))
    result = rule(node)
    if node.type in _MAKE_FLAGS and isinstance(result, Fact):
        return replace(result, mark=Mark.FLAGS)
    return result


def _keeps(node: Node, mark: Mark) -> bool:
    if node.type in ("Identity", "Max"):
        return len(node.given()) == 1
    if node.type == "Cast":
        to = node.integer("to", 0)
        return to in (INT32, INT64) or (to in (FLOAT, DOUBLE) and mark in (Mark.FLAGS, Mark.FAULTS))
    if node.type == "Mod":
        return mark is Mark.FAULTS and node.shared(1).elements == (_WRAP,)
    return node.type in _KEPT_BY.get(mark, ())


def _marked_like(x: Fact, result: Fact | list[Fact]) -> Fact:
    assert isinstance(result, Fact)
    if x.mark is Mark.ROW_NUMBERS and ROWS not in result.shape:
        raise NotBatchable(f"computes with {x.mark.value}")
    return replace(result, mark=x.mark, boxes=x.boxes)


def _sums_all_rows(node: Node) -> bool:
    x, axes = node.data(), node.constants("axes", 1)
    if not axes:
        return x.row_axis is not None and not node.integer("noop_with_empty_axes", 0)
    return x.row_axis is not None and len({axis % x.rank for axis in axes}) == x.rank


def _is_a_check(gather: Node) -> bool:
    """The only index that does not fail is 0, and then each row's own sum is 0 too."""
    return gather.mark(1) is Mark.FAULTS and gather.moved().shape[gather.integer("axis", 0)] == ONE


def _as_places(concat: Rule, node: Node) -> Fact:
    numbers, result = node.unmark(0), concat(node)
    assert isinstance(result, Fact)
    if node.integer("axis", 0) not in (-1, numbers.rank - 1) or numbers.shape[-1] != ONE:
        raise NotBatchable(f"computes with {Mark.ROW_NUMBERS.value}")
    return replace(result, mark=Mark.PLACES)


def _from_own_rows(node: Node) -> Fact:
    node.unmark(1)
    x, places = node.data(0), node.data(1)
    depth = places.shape[-1].number
    if x.shape[0] != ROWS or node.integer("batch_dims", 0) or depth is None:
        raise NotBatchable(f"computes with {Mark.PLACES.value}")
    return Fact(places.shape[:-1] + x.shape[depth:])
