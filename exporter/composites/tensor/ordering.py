"""Sorting, and finding distinct elements."""

from __future__ import annotations

from typing import NamedTuple

from graphferry.exporter.composites.tensor.indexing import positions_along
from graphferry.exporter.composites.tensor.layout import merge_axes, moved
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import STRING, is_float


def top_k(op: Emitter, x: Value, k: Value, axis: int = -1, *, largest: bool = True) -> tuple[Value, Value]:
    """Return the best values in order, and their positions. Of equal ones, the first comes first."""
    if k.constant == 0:  # which ONNX's inference refuses
        nothing = op.Slice(x, [0], [0], [axis])
        return nothing, op.cast(nothing, "int64")
    values, indices = op.several("TopK", 2, x, k, axis=axis, largest=largest)
    return values, indices


class Distinct(NamedTuple):
    values: Value
    first: Value  # where each value first occurs
    inverse: Value  # which of the values each element is
    counts: Value


def unique(op: Emitter, x: Value, axis: int | None = None, *, is_sorted: bool = False) -> Distinct:
    """Find the distinct elements, or slices along `axis`. Each NaN is distinct, and sorts last."""
    if axis is None or x.rank == 1:
        x = x if x.type.shape and x.rank == 1 else op.Reshape(x, [-1])
        _, first, inverse, counts = op.several("Unique", 4, _keys(op, x), sorted=is_sorted)
        return Distinct(op.Gather(x, first), first, inverse, counts)
    rows = merge_axes(op, moved(op, x, axis, 0), 1, x.rank)
    keys = _keys(op, op.Reshape(rows, [-1]))
    keys = op.several("Unique", 4, keys)[2] if keys.dtype == STRING else keys
    # One more column, because onnxruntime aborts on rows that are empty.
    keys = op.Pad(op.reshape(keys, op.Shape(rows)), [0, 0, 0, 1])
    _, first, inverse, counts = op.several("Unique", 4, keys, axis=0, sorted=is_sorted)
    return Distinct(op.Gather(x, first, axis=axis), first, inverse, counts)


def _keys(op: Emitter, x: Value) -> Value:
    """Return a vector of the same order and equalities without NaN, which Unique takes to equal anything."""
    if not is_float(x.dtype):
        return x if x.dtype == STRING else op.cast(x, "int64")
    is_nan = op.IsNaN(x)
    ranks = op.several("Unique", 4, op.cast(op.Where(is_nan, 0, x), "float64"))[2]
    return op.Where(is_nan, positions_along(op, x, 0) + op.size(x, 0), op.reshape(ranks, op.Shape(x)))
