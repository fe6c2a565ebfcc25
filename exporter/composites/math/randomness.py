"""Random draws. They follow the frameworks' distributions, from onnxruntime's own generator.

None is made inside a loop: onnxruntime seeds a node by its number, and each subgraph numbers from 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import cast

import ml_dtypes
import numpy.typing as npt

from graphferry.exporter.composites.math import integrals, scans
from graphferry.exporter.composites.math.gamma import log_gamma
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.control_flow import Results, loop
from graphferry.ir.types import as_dtype

_ATTEMPTS = 8  # of which each succeeds 19 times in 20


def _zeros(op: Emitter, shape: Value) -> Value:
    return op.Expand(op.constant(0, "float32"), shape)


def _drawn_as(dtype: npt.DTypeLike) -> str:
    return "float64" if as_dtype(dtype) == "float64" else "float32"


def uniform(op: Emitter, shape: Value, dtype: npt.DTypeLike = "float64") -> Value:
    """From 0 up to, but never reaching, 1."""
    step = float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]
    drawn = op.RandomUniformLike(_zeros(op, shape), dtype=_drawn_as(dtype))
    return op.Min(op.cast(drawn, dtype), 1 - step)


def normal(op: Emitter, shape: Value, dtype: npt.DTypeLike = "float64") -> Value:
    return op.cast(op.RandomNormalLike(_zeros(op, shape), dtype=_drawn_as(dtype)), dtype)


def exponential(op: Emitter, shape: Value) -> Value:
    return -op.Log(1 - uniform(op, shape))


def gumbel(op: Emitter, shape: Value) -> Value:
    return -op.Log(exponential(op, shape))


def integers(op: Emitter, shape: Value, low: Value, high: Value) -> Value:
    """From `low` up to, but never reaching, `high`."""
    upper, lower = (op.cast(uniform(op, shape) * 2**32, "uint64") for _ in range(2))
    span = op.cast(op.cast(high, "int64") - op.cast(low, "int64"), "uint64")
    return op.cast(op.Mod(upper * 2**32 + lower, span), low.dtype) + low


def truncated_normal(op: Emitter, shape: Value, low: Value, high: Value) -> Value:
    """The standard normal between two float64 bounds, drawn on the side of 0 where its tail is precise."""
    side = op.Where(low > 0, op.constant(-1, "float64"), 1)
    start, end = (integrals.erfc(op, bound * side * -math.sqrt(0.5)) * 0.5 for bound in (low, high))
    return op.Min(
        op.Max(integrals.normal_quantile(op, start + uniform(op, shape) * (end - start)) * side, low), high
    )


def permutation(op: Emitter, size: Value) -> Value:
    return op.several("TopK", 2, uniform(op, op.ints(size)), op.ints(size))[1]


def categorical(op: Emitter, weights: Value, count: Value) -> Value:
    """Draw `count` positions along the last axis, with replacement."""
    totals = op.CumSum(op.cast(weights, "float64"), -1)
    targets = uniform(op, op.ints(op.Shape(weights, end=-1), count)) * op.Gather(totals, [-1], axis=-1)
    return scans.count_before(op, totals, targets, or_equal=True)


def gamma(op: Emitter, alpha: Value) -> Value:
    """Marsaglia and Tsang's rejection method draws for alpha + 1, and a uniform's root corrects that."""
    attempts, wide = op.ints(_ATTEMPTS, op.Shape(alpha)), op.cast(alpha, "float64")
    d, x = wide + 2 / 3, normal(op, attempts)
    root = 1 + x / op.Sqrt(d * 9)
    cube = root * root * root
    is_accepted = -exponential(op, attempts) < x * x / 2 + d * (1 - cube + op.Log(cube))
    first = op.Squeeze(op.GatherElements(op.Abs(cube), op.ArgMax(is_accepted, axis=0), axis=0), [0])
    return op.cast(d * first * op.Exp(-exponential(op, op.Shape(alpha)) / wide), alpha.dtype)


def _count(
    op: Emitter,
    mean: Value,
    variance: Value,
    log_chance: Callable[[Value], Value],
    ratio: Callable[[Value], Value],
) -> Value:
    """Add up the counts' chances until they pass a uniform draw. `ratio(k)` leads from k's to the next."""
    reach = op.Sqrt(variance) * 8 + 20  # counts further from the mean do not occur
    start = op.Relu(op.Floor(mean - reach))

    def step(state: Results) -> Results:
        k, logarithm, left = cast(Sequence[Value], state)
        left = left - op.Exp(logarithm)
        goes_on = (left > 0) & (k < mean + reach) & (ratio(k) > 0)
        return [Over(op).any(goes_on), op.Where(goes_on, k + 1, k), logarithm + op.Log(ratio(k)), left]

    return cast(
        Value, loop(op, op.constant(True), [start, log_chance(start), uniform(op, op.Shape(mean))], step)[0]
    )


def binomial(op: Emitter, trials: Value, chance: Value) -> Value:
    """It counts the rarer of the two outcomes."""
    n, chance = op.Floor(op.cast(trials, "float64")), op.cast(chance, "float64")
    p = op.Min(chance, 1 - chance)

    def log_chance(k: Value) -> Value:
        ways = log_gamma(op, n + 1) - log_gamma(op, k + 1) - log_gamma(op, n - k + 1)
        return ways + op.Where(k > 0, k * op.Log(p), 0) + (n - k) * op.Log(1 - p)

    rare = _count(op, n * p, n * p * (1 - p), log_chance, lambda k: (n - k) / (k + 1) * p / (1 - p))
    return op.Where(chance > 0.5, n - rare, rare)


def poisson(op: Emitter, rate: Value) -> Value:
    rate = op.cast(rate, "float64")

    def log_chance(k: Value) -> Value:
        return op.Where(k > 0, k * op.Log(rate), 0) - rate - log_gamma(op, k + 1)

    return _count(op, rate, rate, log_chance, lambda k: rate / (k + 1))
