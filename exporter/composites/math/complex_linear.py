"""Complex tensors in operators that are linear: each part goes through the real operator."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from graphferry.exporter.lowering import Complex, Value

Result = TypeVar("Result")

_WITH_COMPLEX: dict[Any, Any] = {
    Value: Value | Complex,
    Value | None: Value | Complex | None,
    list[Value]: list[Value | Complex],
}


def partwise_in(*operands: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Like `partwise`, for a rule that moves or adds several operands, or lists of them."""

    def decorate(rule: Callable[..., Result]) -> Callable[..., Result]:
        signature = inspect.signature(rule, eval_str=True)

        @functools.wraps(rule)
        def on_each_part(*args: Any, **kwargs: Any) -> Any:
            given = signature.bind(*args, **kwargs).arguments
            data = {name: given[name] for name in operands if given.get(name) is not None}
            if not any(map(_is_complex, data.values())):
                return rule(*args, **kwargs)
            real: Any
            imaginary: Any
            real, imaginary = (
                rule(**given | {name: _part(x, part) for name, x in data.items()})
                for part in ("real", "imaginary")
            )
            if isinstance(real, list):
                return [Complex(*parts) for parts in zip(real, imaginary, strict=True)]
            return Complex(real, imaginary)

        parameters = [
            p.replace(annotation=_WITH_COMPLEX[p.annotation]) if p.name in operands else p
            for p in signature.parameters.values()
        ]
        on_each_part.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return on_each_part

    return decorate


def _is_complex(x: Any) -> bool:
    return any(map(_is_complex, x)) if isinstance(x, list) else isinstance(x, Complex)


def _part(x: Any, part: str) -> Any:
    return [_part(item, part) for item in x] if isinstance(x, list) else getattr(Complex.of(x), part)


def real_part(x: Value | Complex) -> Value:
    """Return a real tensor of the same shape."""
    return x.real if isinstance(x, Complex) else x


def conjugated(x: Value | Complex) -> Value | Complex:
    return x.conjugate() if isinstance(x, Complex) else x


def linear(function: Callable[[Value], Value], x: Value | Complex) -> Value | Complex:
    return x.map(function) if isinstance(x, Complex) else function(x)


def bilinear(
    times: Callable[[Value, Value], Value], x: Value | Complex, y: Value | Complex
) -> Value | Complex:
    """Apply a product that is written for real tensors."""
    if isinstance(x, Value) and isinstance(y, Value):
        return times(x, y)
    return Complex.of(x).product(Complex.of(y), times)
