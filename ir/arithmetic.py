"""Python's operators, for anything that can apply an ONNX operator to itself."""

from __future__ import annotations

from typing import Any, Self

from graphferry.errors import GraphferryError
from graphferry.ir.types import DType, as_array, is_float


class Arithmetic:
    __slots__ = ()
    __array_ufunc__ = None  # so that `array + variable` comes here instead of looping over the array

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    def _apply(self, op_type: str, *operands: Any, **attributes: Any) -> Self:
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

    def __floordiv__(self, other: Any) -> Self:
        return self._floored_quotient(self, other)

    def __rfloordiv__(self, other: Any) -> Self:
        return self._floored_quotient(other, self)

    def __mod__(self, other: Any) -> Self:
        return self._remainder(self, other)

    def __rmod__(self, other: Any) -> Self:
        return self._remainder(other, self)

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __pow__(self, other: Any) -> Self:
        return self._apply("Pow", self, self._alike(other) if is_float(self.dtype) else other)

    def __rpow__(self, other: Any) -> Self:
        return self._apply("Pow", self._alike(other), self)

    def __matmul__(self, other: Any) -> Self:
        return self._apply("MatMul", self, other)

    def __rmatmul__(self, other: Any) -> Self:
        return self._apply("MatMul", other, self)

    def __neg__(self) -> Self:
        return self._apply("Neg", self)

    def __pos__(self) -> Self:
        return self._apply("Identity", self)

    def __abs__(self) -> Self:
        return self._apply("Abs", self)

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

    def __xor__(self, other: Any) -> Self:
        return self._apply("Xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Self:
        return self._apply("Not", self)

    def __bool__(self) -> bool:
        raise GraphferryError("a variable has no truth value until the program runs: use ir.cond")

    def _alike(self, operand: Any) -> Any:
        """Give a literal this dtype, where ONNX would let it have another."""
        return operand if isinstance(operand, Arithmetic) else as_array(operand, self.dtype)

    def _remainder(self, x: Any, y: Any) -> Self:
        """As in Python, it has the divisor's sign. For floats, ONNX has only C's, with the dividend's."""
        if not is_float(self.dtype):
            return self._apply("Mod", x, y)
        rest = self._apply("Mod", x, y, fmod=1)
        has_other_sign = self._apply("Sign", rest) * y < 0
        return self._apply("Where", has_other_sign, rest + y, rest)

    def _floored_quotient(self, x: Any, y: Any) -> Self:
        if is_float(self.dtype):  # The quotient alone may round up to a whole number, as 1 / 0.1 does.
            rest = self._apply("Mod", x, y, fmod=1)
            quotient = self._apply("Round", self._apply("Sub", x, rest) / y)
            floor = self._apply("Where", self._apply("Sign", rest) * y < 0, quotient - 1, quotient)
            plain = self._apply("Div", x, y)  # which is infinite for a divisor of 0, where `rest` is NaN
            return self._apply("Where", self._apply("IsNaN", rest), plain, floor)
        truncated = self._apply("Div", x, y)
        is_floor = self._apply("Equal", self._apply("Sub", x, truncated * y), self._remainder(x, y))
        return self._apply("Where", is_floor, truncated, truncated - 1)
