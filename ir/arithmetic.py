"""Python's operators, for anything that can apply an ONNX operator to itself."""

from __future__ import annotations

from typing import Any, Self

from graphferry.errors import GraphferryError


class Arithmetic:
    __slots__ = ()
    __array_ufunc__ = None  # so that `array + variable` comes here instead of looping over the array

    def _apply(self, op_type: str, *operands: Any) -> Self:
        raise NotImplementedError

    def __add__(self, other: Any) -> Self:
        return self._apply("Add", self, other)

    def __radd__(self, other: Any) -> Self:
        return self._apply("Add", other, self)

    def __sub__(self, other: Any) -> Self:
        return self._apply("Sub", self, other)

    def __rsub__(self, other: Any) -> Self:
        return self._apply("Sub", other, self)

    def __mul__(self, other: Any) -> Self:
        return self._apply("Mul", self, other)

    def __rmul__(self, other: Any) -> Self:
        return self._apply("Mul", other, self)

    def __truediv__(self, other: Any) -> Self:
        return self._apply("Div", self, other)

    def __rtruediv__(self, other: Any) -> Self:
        return self._apply("Div", other, self)

    def __matmul__(self, other: Any) -> Self:
        return self._apply("MatMul", self, other)

    def __rmatmul__(self, other: Any) -> Self:
        return self._apply("MatMul", other, self)

    def __neg__(self) -> Self:
        return self._apply("Neg", self)

    def __lt__(self, other: Any) -> Self:
        return self._apply("Less", self, other)

    def __le__(self, other: Any) -> Self:
        return self._apply("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> Self:
        return self._apply("Greater", self, other)

    def __ge__(self, other: Any) -> Self:
        return self._apply("GreaterOrEqual", self, other)

    def __and__(self, other: Any) -> Self:
        return self._apply("And", self, other)

    def __or__(self, other: Any) -> Self:
        return self._apply("Or", self, other)

    def __invert__(self) -> Self:
        return self._apply("Not", self)

    def __bool__(self) -> bool:
        raise GraphferryError("a variable has no truth value until the program runs: use ir.cond")
