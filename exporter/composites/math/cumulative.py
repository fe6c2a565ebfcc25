"""Running products and log-sum-exps."""

from __future__ import annotations

import math
from collections.abc import Sequence

from graphferry.exporter.composites.math import elementary, scans
from graphferry.exporter.lowering import Complex, Emitter, Value


def _times(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
    z = Complex(*a).product(Complex(*b))
    return [z.real, z.imaginary]


def product(op: Emitter, x: Value, axis: int, **direction: bool) -> Value:
    """`direction` is `exclusive` and `reverse`."""
    return scans.running(op, [x], axis, lambda a, b: [a[0] * b[0]], [1], **direction)[0]


def complex_product(op: Emitter, z: Complex, axis: int, **direction: bool) -> Complex:
    return Complex(*scans.running(op, [z.real, z.imaginary], axis, _times, [1, 0], **direction))


def log_sum_exp(op: Emitter, x: Value, axis: int, of_nothing: float = -math.inf, **direction: bool) -> Value:
    def combine(a: Sequence[Value], b: Sequence[Value]) -> list[Value]:
        return [elementary.in_float32(op, elementary.log_add_exp, a[0], b[0])]

    return scans.running(op, [x], axis, combine, [of_nothing], **direction)[0]
