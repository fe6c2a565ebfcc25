"""Rows that belong together: each has the number of its segment."""

from __future__ import annotations

from graphferry.ir import ops
from graphferry.ir.building import builder
from graphferry.ir.variable import Variable


def segment_sum(rows: Variable, segments: Variable, count: Variable) -> Variable:
    """Return `count` rows, each the sum of those in its segment. `count` is a vector of one size."""
    shape = ops.concat(count, ops.shape(rows, start=1), axis=0)
    # ScatterND needs no index for each element, but onnxruntime's threads may add to one row at once.
    places = ops.expand(ops.reshape(segments, [-1] + [1] * (rows.rank - 1)), ops.shape(rows))
    zeros = ops.expand(builder.constant(0, rows.dtype), shape)
    return ops.scatter_elements(zeros, places, rows, reduction="add")


def segments_of(offsets: Variable, items: Variable) -> Variable:
    """Return the row of each item of a ragged value: the offsets [0, 2, 2, 3] give [0, 0, 2]."""
    ends = offsets[1:]
    rows_ending = segment_sum(ops.expand(1, ops.shape(ends)), ends, ops.shape(items, end=1) + 1)
    return ops.cumsum(rows_ending, 0)[:-1]
