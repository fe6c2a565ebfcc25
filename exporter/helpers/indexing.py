"""Collecting values at positions."""

from __future__ import annotations

import math

import numpy as np

from graphferry.exporter.helpers.layout import along, with_size
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.value import Value
from graphferry.ir.types import DType, is_float


def combine_at(
    op: Emitter,
    x: Value,
    axis: int,
    positions: Value,
    size: Value | int,
    reduction: str = "add",
    start: float = 0,
) -> Value:
    """Give `axis` a new size, and combine each of its slices into the one that `positions` names."""
    blank = op.Expand(op.constant(start, x.dtype), with_size(op, x, axis, size))
    # ScatterND would need no expanded index, but onnxruntime's threads race on its repeated ones.
    index = op.Expand(along(op, positions, axis, x.rank), op.Shape(x))
    return op.ScatterElements(blank, index, x, axis=axis, reduction=reduction)


def count_at(op: Emitter, positions: Value, size: Value | int) -> Value:
    """Return how often each number below `size` occurs in `positions`."""
    return combine_at(op, op.Expand(1, op.Shape(positions)), 0, positions, size)


def owners(op: Emitter, counts: Value) -> Value:
    """Return each position of `counts` that many times: [2, 0, 1] gives [0, 0, 2]."""
    total = op.ReduceSum(counts)
    return op.CumSum(op.Slice(count_at(op, op.CumSum(counts, 0), total + 1), [0], total), 0)


def worst_value(dtype: DType, *, of_maximum: bool) -> float:
    if is_float(dtype):
        return -math.inf if of_maximum else math.inf
    return int(np.iinfo(dtype).min if of_maximum else np.iinfo(dtype).max)
