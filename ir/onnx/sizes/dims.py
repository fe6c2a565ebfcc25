"""Arithmetic on sizes. Each is a number, a symbol for the size of some axis, or None for unknown."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.ir.types import Dim, Shape, Type, static

_MOST_ELEMENTS = 32

ARITHMETIC: dict[str, Callable[[int, int], int | None]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a // b if a >= 0 and b > 0 else None,
    "Mod": lambda a, b: a % b if a >= 0 and b > 0 else None,
    "Max": max,
    "Min": min,
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "And": operator.and_,
    "Or": operator.or_,
}


class Call(NamedTuple):
    """An operator with the types of its inputs. Nothing is known of an input that is left out."""

    op_type: str
    inputs: Sequence[Type]
    attributes: Mapping[str, Any]
    inferred: Shape | None  # the result's shape, as far as ONNX's own inference gets

    @property
    def input_shape(self) -> Shape | None:
        return self.inputs[0].shape

    def has_input(self, position: int) -> bool:
        return position < len(self.inputs)

    def elements(self, position: int) -> Shape | None:
        return sizes_in(self.inputs[position]) if self.has_input(position) else None


def sizes_in(value_type: Type) -> Shape | None:
    """Return what is known of each element of a few integers or bools, in row-major order."""
    if not may_hold_sizes(value_type):
        return None
    if value_type.constant is not None:
        return tuple(value_type.constant.ravel().tolist())
    return value_type.sizes or (None,) * (value_type.element_count or 0)


def may_hold_sizes(value_type: Type) -> bool:
    """Whether its elements are followed. Rank 2 is for paddings, which come in pairs."""
    count = value_type.element_count
    is_short = count is not None and count <= _MOST_ELEMENTS and len(value_type.shape or ()) <= 2
    return is_short and str(value_type.dtype) in ("int32", "int64", "bool")


def combined(op_type: str, a: Dim, b: Dim) -> Dim:
    """Return the result of one of the operators in `ARITHMETIC`."""
    if isinstance(a, int) and isinstance(b, int):
        return ARITHMETIC[op_type](a, b)
    if (op_type, b) in (("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1)):
        return a
    if (op_type, a) in (("Add", 0), ("Mul", 1)):
        return b
    if op_type == "Equal" and isinstance(a, str) and a == b:
        return True
    if isinstance(a, str) and isinstance(b, int):  # A symbol is the size of an axis, so it is not negative.
        if (op_type == "Less" and b <= 0) or (op_type == "Equal" and b < 0):
            return False
        if op_type == "Max" and b <= 0:
            return a
    return None


def product(dims: Sequence[Dim]) -> Dim:
    return quotient(dims, ())


def quotient(numerator: Sequence[Dim], denominator: Sequence[Dim]) -> Dim:
    """Divide two products. The result is known if it is a number, or one symbol with no factor."""
    top, symbols_above = _factors(numerator)
    bottom, symbols_below = _factors(denominator)
    if None in symbols_above or symbols_below - symbols_above or bottom == 0:
        return None
    symbols = list((symbols_above - symbols_below).elements())
    if not symbols:
        return top // bottom
    return symbols[0] if len(symbols) == 1 and top == bottom else None


def _factors(dims: Sequence[Dim]) -> tuple[int, Counter[Dim]]:
    """Return the product of the numbers, and how often each of the others occurs."""
    number = math.prod(dim for dim in dims if isinstance(dim, int))
    return number, Counter(dim for dim in dims if not isinstance(dim, int))


def known_product(dims: Sequence[Dim]) -> int | None:
    known = static(tuple(dims))
    return None if known is None else math.prod(known)


def broadcast(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    first = (1,) * (rank - len(first)) + first
    second = (1,) * (rank - len(second)) + second
    return tuple(_broadcast_dim(a, b) for a, b in zip(first, second, strict=True))


def _broadcast_dim(a: Dim, b: Dim) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise GraphferryError(f"sizes {a} and {b} do not broadcast")
    if isinstance(a, int):
        return a
    # Of two symbols, either may turn out to be 1.
    return b if isinstance(b, int) else None
