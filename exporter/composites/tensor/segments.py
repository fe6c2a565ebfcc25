"""Combining the rows that share a number."""

from __future__ import annotations

import math

from graphferry.exporter.composites.tensor.indexing import combine_at, count_at, worst_value
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import is_float


def count_of(op: Emitter, segments: Value) -> Value:
    """Return how many segments there must be for these numbers to name some."""
    return op.ReduceMax(op.ints(segments + 1, 0), keepdims=0)


def sizes_of(op: Emitter, rows: Value, segments: Value, count: Value) -> Value:
    """Return how many rows each segment has, shaped to broadcast against their combination."""
    return along(op, count_at(op, segments, count), 0, rows.rank)


def combine(op: Emitter, rows: Value, segments: Value, count: Value, how: str) -> Value:
    """`how` is sum, prod, mean, sqrt_n, max or min. An empty segment gives 0, or 1 for prod."""
    if how == "prod":
        return combine_at(op, rows, 0, segments, count, "mul", 1)
    sizes = sizes_of(op, rows, segments, count)
    if how in ("max", "min"):
        worst = worst_value(rows.dtype, of_maximum=how == "max")
        return op.Where(sizes > 0, extremes(op, rows, segments, count, how, worst), 0)
    # Sums of 16-bit floats would stop growing.
    is_narrow = is_float(rows.dtype) and rows.dtype.itemsize < 4
    sums = combine_at(op, op.cast(rows, "float32") if is_narrow else rows, 0, segments, count)
    if how != "sum":
        divisor = op.cast(op.Max(sizes, 1), sums.dtype)
        sums = sums / (op.Sqrt(divisor) if how == "sqrt_n" else divisor)
    return op.cast(sums, rows.dtype)


def extremes(op: Emitter, rows: Value, segments: Value, count: Value, how: str, start: float) -> Value:
    """Return the max or min of `start` and each segment's rows. One NaN makes it NaN."""
    best = combine_at(op, rows, 0, segments, count, how, start)
    if not is_float(rows.dtype):
        return best
    has_nan = combine_at(op, op.cast(op.IsNaN(rows), "uint8"), 0, segments, count, "max")
    return op.Where(op.cast(has_nan, "bool"), math.nan, best)
