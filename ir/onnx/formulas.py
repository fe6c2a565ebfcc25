"""Functions made of ONNX's arithmetic, for the exporter's rules and for the kernels that onnxruntime lacks.

`op` is anything on which `op.Exp(x)` applies that operator.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from graphferry.ir.arithmetic import Arithmetic

Tensor = TypeVar("Tensor", bound=Arithmetic)
Result = TypeVar("Result", covariant=True)


class Operators(Protocol[Result]):
    def __getattr__(self, op_type: str) -> Callable[..., Result]: ...


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """`coefficients` start with the constant term."""
    result = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        result = (result + coefficient) * x
    return result + coefficients[0]


def log1p(op: Operators[Tensor], x: Tensor) -> Tensor:
    """Dividing by the sum as it was rounded cancels the rounding."""
    total = x + 1
    return op.Where(op.Equal(total, 1) | op.Equal(x, math.inf), x, op.Log(total) * (x / (total - 1)))


def expm1(op: Operators[Tensor], x: Tensor) -> Tensor:
    """Near 0 it is 2t / (1 - t) for t = tanh(x / 2), which has no cancellation."""
    half = op.Tanh(x * 0.5)
    return op.Where(op.Abs(x) < 0.5, (half + half) / (1 - half), op.Exp(x) - 1)


_ERFC_CENTRE = 3.75
_ERFC_VANISHES = 28  # beyond this, erfc is less than the smallest float64


def erfc_of_size(op: Operators[Tensor], x: Tensor, degree: int = 24) -> Tensor:
    """erfc(|x|), to a small relative error however small it is.

    (1 + 2x) exp(x^2) erfc(x) is smooth in (x - c) / (x + c), as Shepherd and Laframboise observed.
    """
    size = op.Clip(op.Abs(x), None, _ERFC_VANISHES)
    fitted = polynomial((size - _ERFC_CENTRE) / (size + _ERFC_CENTRE), _erfc_series(degree))
    return fitted / (size + size + 1) * op.Exp(-size * size)


@functools.cache
def _erfc_series(degree: int) -> list[float]:
    def smooth(t: float) -> float:
        x = _ERFC_CENTRE * (1 + t) / (1 - t)
        if x < 2:
            return (1 + 2 * x) * math.exp(x * x) * math.erfc(x)
        fraction = functools.reduce(lambda tail, k: x + k / 2 / tail, range(200, 0, -1), x)  # Laplace's
        return (1 + 2 * x) / (math.sqrt(math.pi) * fraction)

    chebyshev = np.polynomial.chebyshev
    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(np.vectorize(smooth), degree)).tolist())
