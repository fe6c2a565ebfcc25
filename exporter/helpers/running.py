"""Running products and log-sum-exps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

from graphferry.exporter.helpers import maths, scans
from graphferry.exporter.lowering.complex import Complex
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.value import Value

Number = TypeVar("Number", Value, Complex)


def _complex_product(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
    z = Complex(*a).product(Complex(*b))
    return [z.real, z.imaginary]


def product(op: Emitter, x: Number, axis: int, **direction: bool) -> Number:
    """`direction` is `exclusive` and `reverse`."""
    if isinstance(x, Complex):
        return Complex(*scans.running(op, [x.real, x.imaginary], axis, _complex_product, [1, 0], **direction))
    return scans.running(op, [x], axis, lambda a, b: [a[0] * b[0]], [1], **direction)[0]


def log_sum_exp(op: Emitter, x: Value, axis: int, of_nothing: float = -math.inf, **direction: bool) -> Value:
    def combine(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
        return [maths.in_float32(op, maths.log_add_exp, a[0], b[0])]

    return scans.running(op, [x], axis, combine, [of_nothing], **direction)[0]
