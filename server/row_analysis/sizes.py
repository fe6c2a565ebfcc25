"""Rules for the operators with which graphs compute shapes. On other tensors they work element by element."""

import itertools
import math
from collections.abc import Callable

from graphferry.server.row_analysis.arithmetic import element_by_element, reduce
from graphferry.server.row_analysis.constants import FLOAT, INT32, INT64
from graphferry.server.row_analysis.facts import ONE, ROWS, ZERO, Fact, NotBatchable, Size, broadcast, product
from graphferry.server.row_analysis.node import MAX_ELEMENTS, Node, rule

_EXACT = 1 << 24  # beyond it, some types round or wrap
# The signs of `a - b` for which each comparison holds.
_SIGNS = {"Less": {-1}, "LessOrEqual": {-1, 0}, "Equal": {0}, "GreaterOrEqual": {0, 1}, "Greater": {1}}


@rule("Cast")
def cast(node: Node) -> Fact:
    x, to = node.moved(), node.integer("to", 0)
    fits = all(abs(size.factor) < _EXACT for size in x.elements or () if size)
    return x if to == INT64 or (to in (INT32, FLOAT) and fits) else Fact(node.data().shape)


@rule("Add Sub Mul Div")
def arithmetic(node: Node) -> Fact | list[Fact]:
    def calculate(a: Size | None, b: Size | None) -> Size | None:
        result = None
        if a and b:
            if node.type == "Mul":
                result = a * b
            elif node.type == "Div":
                result = a.divided_by(b)
            elif b == ZERO:
                result = a
            elif a.number is not None and b.number is not None:
                result = Size(a.number + b.number if node.type == "Add" else a.number - b.number)
        return result if result and abs(result.factor) < _EXACT else _unknown(a, b)

    return _size_by_size(node, calculate)


@rule(" ".join(_SIGNS))
def compare(node: Node) -> Fact | list[Fact]:
    def holds(a: Size | None, b: Size | None) -> Size | None:
        possible, wanted = _signs(a, b), _SIGNS[node.type]
        if possible <= wanted or possible.isdisjoint(wanted):
            return ONE if possible <= wanted else ZERO
        # Every batch has rows, so a multiple of their number has the same sign for all.
        return None if ZERO in (a, b) else _unknown(a, b)

    return _size_by_size(node, holds)


@rule("Max Min")
def extreme(node: Node) -> Fact | list[Fact]:
    """With one input it is a copy, which exports hold as a barrier to the optimizer."""

    def choose(a: Size | None, b: Size | None) -> Size | None:
        signs = _signs(a, b) if node.type == "Max" else _signs(b, a)
        if -1 not in signs:
            return a
        return b if 1 not in signs else _unknown(a, b)

    return node.moved() if len(node.given()) == 1 else _size_by_size(node, choose)


@rule("Where")
def where(node: Node) -> Fact | list[Fact]:
    def choose(condition: Size | None, a: Size | None, b: Size | None) -> Size | None:
        if condition in (ZERO, ONE):
            return a if condition == ONE else b
        return a if a == b else _unknown(a, b)

    node.data(0)
    return _size_by_size(node, choose, arity=3)


@rule("ReduceProd")
def multiply_sizes(node: Node) -> Fact | list[Fact]:
    x = node.moved()
    if not x.holds_row_count or x.rank != 1 or node.integer("noop_with_empty_axes", 0):
        return reduce(node)
    sizes = [size for size in node.sizes(0) if size]
    if len(sizes) != x.shape[0].number or abs(product(sizes).factor) >= _EXACT:
        raise NotBatchable("computes with the number of rows")
    return Fact((ONE,) if node.integer("keepdims", 1) else (), (product(sizes),))


def _size_by_size(node: Node, calculate: Callable[..., Size | None], arity: int = 2) -> Fact | list[Fact]:
    operands = [node.moved(index) for index in node.given()]
    are_short = all(x.rank <= 1 and product(x.shape).number in range(MAX_ELEMENTS + 1) for x in operands)
    if len(operands) != arity or not are_short or all(x.elements is None for x in operands):
        return element_by_element(node)
    shape = broadcast(*(x.shape for x in operands))
    columns = zip(*(itertools.cycle(node.sizes(index)) for index in node.given()), strict=False)
    return Fact(
        shape, tuple(calculate(*column) for column in itertools.islice(columns, product(shape).factor))
    )


def _unknown(*operands: Size | None) -> Size | None:
    if any(size and size.counts_rows for size in operands):
        raise NotBatchable("computes with the number of rows")
    return None


def _signs(a: Size | None, b: Size | None) -> set[int]:
    """Return the signs that `a - b` may have. A symbol is never negative."""
    if a is None or b is None:
        return {-1, 0, 1}
    if a == b:
        return {0}
    (least_a, most_a), (least_b, most_b) = _bounds(a), _bounds(b)
    is_possible = {-1: least_a < most_b, 0: least_a <= most_b and least_b <= most_a, 1: most_a > least_b}
    return {sign for sign in is_possible if is_possible[sign]}


def _bounds(size: Size) -> tuple[float, float]:
    if not size.symbols:
        return size.factor, size.factor
    nearest = size.factor if size.symbols == ROWS.symbols else 0
    return (nearest, math.inf) if size.factor > 0 else (-math.inf, nearest)
