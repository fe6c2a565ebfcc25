"""Read arithmetic as sums of products, so that a pattern matches in any order and grouping."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import operands, scalar_of, shape_of, source

_DEEPEST = 6


@dataclass(frozen=True)
class Product:
    """coefficient * above[0] * above[1] ... / below[0] ..."""

    coefficient: float = 1.0
    above: tuple[Value, ...] = ()
    below: tuple[Value, ...] = ()

    def __mul__(self, other: Product) -> Product:
        return Product(
            self.coefficient * other.coefficient, self.above + other.above, self.below + other.below
        )

    def inverse(self) -> Product:
        return Product(1 / self.coefficient if self.coefficient else math.nan, self.below, self.above)

    def has_factors(self, *above: Value) -> bool:
        return sorted(map(id, self.above)) == sorted(map(id, above)) and not self.below

    def equals(self, coefficient: float, *above: Value) -> bool:
        return self.has_factors(*above) and is_close(self.coefficient, coefficient)


def is_close(value: float | None, wanted: float) -> bool:
    """Whether two numbers differ by no more than a few roundings to float32."""
    return value is not None and math.isclose(value, wanted, rel_tol=5e-7)


def product(value: Value, root: Node, whole: Sequence[Value] = (), depth: int = 0) -> Product:
    """Take apart a value that `root` depends on, but not the values in `whole`."""
    if (number := scalar_of(value)) is not None:
        return Product(number)
    node = source(value, root, "Div", "Mul", "Neg", "Pow", "Reciprocal")
    if node is None or value in whole or depth == _DEEPEST:
        return Product(above=(value,))
    first, *rest = (product(x, root, whole, depth + 1) for x in operands(node))
    match node.op_type:
        case "Mul":
            return first * rest[0]
        case "Div":
            return first * rest[0].inverse()
        case "Neg":
            return first * Product(-1)
        case "Reciprocal":
            return first.inverse()
    exponent = scalar_of(node.inputs[1])
    return (
        first * first
        if exponent == 2
        else first * first * first
        if exponent == 3
        else Product(above=(value,))
    )


def terms(value: Value, root: Node, whole: Sequence[Value] = (), depth: int = 0) -> list[Product]:
    """Take apart a sum. Constant terms are added up, and come last; a constant factor is multiplied out."""
    single = product(value, root, whole)
    inner = single.above[0] if len(single.above) == 1 and not single.below else None
    node = source(inner, root, "Add", "Sub")
    if node is None or inner in whole or depth == _DEEPEST:
        return [single]
    first, second = (terms(x, root, whole, depth + 1) for x in operands(node))
    sign = Product(-1 if node.op_type == "Sub" else 1)
    found = [term * Product(single.coefficient) for term in (*first, *(term * sign for term in second))]
    constants = [term.coefficient for term in found if term.has_factors()]
    return [term for term in found if not term.has_factors()] + (
        [Product(sum(constants))] if constants else []
    )


def ingredients(value: Value, root: Node, depth: int = 0) -> Iterator[Value]:
    """Yield a value, and those of its shape that simple arithmetic makes it from, nearest first."""
    yield value
    node = source(value, root, "Add", "Div", "Mul", "Neg", "Sub")
    for x in operands(node) if node and depth < _DEEPEST else ():
        if scalar_of(x) is None and len(shape_of(x)) == len(shape_of(value)):
            yield from ingredients(x, root, depth + 1)


def has_rank_of(node: Node, x: Value) -> bool:
    """A constant of one element may still add axes."""
    return 0 < len(shape_of(x)) == len(shape_of(node.outputs[0]))
