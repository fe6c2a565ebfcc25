"""Read arithmetic as sums of products, so that a pattern matches in any order and grouping.

`root` is the node at which a pattern ends: only nodes that may merge with it are taken apart.
`leaves` are values that stay whole.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    operands,
    producer,
    rank_of,
    scalar_of,
)

_MAX_DEPTH = 6


@dataclass(frozen=True)
class Product:
    """coefficient * factors[0] * factors[1] ... / divisors[0] ..."""

    coefficient: float = 1.0
    factors: tuple[Value, ...] = ()
    divisors: tuple[Value, ...] = ()

    def __mul__(self, other: Product) -> Product:
        coefficient = self.coefficient * other.coefficient
        return Product(coefficient, self.factors + other.factors, self.divisors + other.divisors)

    def inverse(self) -> Product:
        coefficient = 1 / self.coefficient if self.coefficient else math.nan
        return Product(coefficient, self.divisors, self.factors)

    @property
    def is_number(self) -> bool:
        return not self.factors and not self.divisors

    @property
    def only_factor(self) -> Value | None:
        """The x of `coefficient * x`."""
        return self.factors[0] if len(self.factors) == 1 and not self.divisors else None

    def equals(self, coefficient: float, *factors: Value) -> bool:
        has_factors = sorted(map(id, self.factors)) == sorted(map(id, factors))
        return has_factors and not self.divisors and is_close(self.coefficient, coefficient)


def is_close(value: float | None, wanted: float) -> bool:
    """Whether two numbers differ by no more than a few roundings to float32."""
    return value is not None and math.isclose(value, wanted, rel_tol=5e-7)


def as_product(value: Value, root: Node, leaves: Sequence[Value] = (), depth: int = 0) -> Product:
    """Take apart multiplications, divisions, squares and cubes."""
    number = scalar_of(value)
    if number is not None:
        return Product(number)
    whole = Product(factors=(value,))
    node = producer(value, root, "Div", "Mul", "Neg", "Pow", "Reciprocal")
    if node is None or value in leaves or depth == _MAX_DEPTH:
        return whole
    first, *rest = (as_product(x, root, leaves, depth + 1) for x in operands(node))
    match node.op_type:
        case "Mul":
            return first * rest[0]
        case "Div":
            return first * rest[0].inverse()
        case "Neg":
            return first * Product(-1)
        case "Reciprocal":
            return first.inverse()
        case "Pow" if scalar_of(node.inputs[1]) == 2:
            return first * first
        case "Pow" if scalar_of(node.inputs[1]) == 3:
            return first * first * first
    return whole


def as_sum(value: Value, root: Node, leaves: Sequence[Value] = (), depth: int = 0) -> list[Product]:
    """Return the terms of a sum. A constant factor is multiplied out; numbers are added up, and come last."""
    product = as_product(value, root, leaves)
    node = producer(product.only_factor, root, "Add", "Sub")
    if node is None or product.only_factor in leaves or depth == _MAX_DEPTH:
        return [product]
    left, right = (as_sum(x, root, leaves, depth + 1) for x in operands(node))
    if node.op_type == "Sub":
        right = [term * Product(-1) for term in right]
    scaled = [term * Product(product.coefficient) for term in left + right]
    terms = [term for term in scaled if not term.is_number]
    numbers = [term.coefficient for term in scaled if term.is_number]
    if numbers:
        terms.append(Product(sum(numbers)))
    return terms


def candidate_inputs(value: Value, root: Node, depth: int = 0) -> Iterator[Value]:
    """Yield a value, and those of its rank that simple arithmetic makes it from, nearest first."""
    yield value
    node = producer(value, root, "Add", "Div", "Mul", "Neg", "Sub")
    if node is None or depth == _MAX_DEPTH:
        return
    for x in operands(node):
        if scalar_of(x) is None and rank_of(x) == rank_of(value):
            yield from candidate_inputs(x, root, depth + 1)


def keeps_rank(node: Node, x: Value) -> bool:
    """Whether a pattern's result has the rank of its input: a constant of one element may still add axes."""
    return 0 < rank_of(x) == rank_of(node.outputs[0])
