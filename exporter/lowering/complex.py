"""Complex tensors. onnxruntime has none, so each is a pair of real ones."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from graphferry.ir.onnx.emit.value import Composite, Value

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Complex(Composite):
    real: Value
    imaginary: Value

    @classmethod
    def of(cls, x: Value | Complex) -> Complex:
        if isinstance(x, Complex):
            return x
        return cls(x, x.emitter.Expand(x.emitter.constant(0, x.dtype), x.emitter.Shape(x)))

    def parts(self) -> tuple[Value, Value]:
        return self.real, self.imaginary

    def map(self, linear: Callable[[Value], Value]) -> Complex:
        return Complex(linear(self.real), linear(self.imaginary))

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imaginary)

    def product(self, other: Complex, times: Callable[[Value, Value], Value] = Value.__mul__) -> Complex:
        a, b, c, d = self.real, self.imaginary, other.real, other.imaginary
        return Complex(times(a, c) - times(b, d), times(a, d) + times(b, c))

    def quotient(self, other: Complex) -> Complex:
        squared = other.real * other.real + other.imaginary * other.imaginary
        return self.product(other.conjugate()).map(lambda part: part / squared)


def partwise(rule: Function) -> Function:
    """Let a rule that only moves the elements of its first operand take a complex one too."""

    @functools.wraps(rule)
    def on_each_part(op: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(x, Complex):
            return x.map(lambda part: rule(op, part, *args, **kwargs))
        return rule(op, x, *args, **kwargs)

    on_each_part.__signature__ = _taking_complex(inspect.signature(rule, eval_str=True))  # type: ignore[attr-defined]
    return on_each_part  # type: ignore[return-value]


def _taking_complex(signature: inspect.Signature) -> inspect.Signature:
    op, x, *others = signature.parameters.values()
    return signature.replace(parameters=[op, x.replace(annotation=Value | Complex), *others])
