"""Operators that combine the rows of each segment."""

import numpy as np

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.tensor import indexing, layout, segments, slicing
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, is_float, lowest


def _combinable(data: Value | Complex, how: str) -> Value | Complex:
    if isinstance(data, Complex) and how == "prod":
        raise Unsupported("multiplies complex numbers", "Multiply their magnitudes and add their angles")
    return data


def _sorted_segments(op_type: str, how: str) -> None:
    @tf.rule(op_type)
    def rule(op: Emitter, data: Value | Complex, ids: Ints) -> Value | Complex:
        count, ids = segments.count_of(op, ids), indexing.from_the_front(op, ids)
        return complex_linear.linear(
            lambda rows: segments.combine(op, rows, ids, count, how), _combinable(data, how)
        )


def _unsorted_segments(op_types: str, how: str) -> None:
    @tf.rule(op_types)
    def rule(op: Emitter, data: Value | Complex, ids: Value, count: Value) -> Value | Complex:
        count = op.scalar(count, "int64")
        # Rows with a negative id go to one more segment, in front, which is cut off.
        shifted = op.Max(op.ints(ids) + 1, 0)

        def combine(data: Value) -> Value:
            rows = layout.merge_axes(op, data, 0, ids.rank)
            if how in ("max", "min"):
                y = segments.extremes(op, rows, shifted, count + 1, how, _finite_worst(rows.dtype, how))
            else:
                y = segments.combine(op, rows, shifted, count + 1, how)
            return op.Slice(y, [1], [slicing.END], [0])

        return complex_linear.linear(combine, _combinable(data, how))


def _finite_worst(dtype: DType, how: str) -> float:
    if how == "max":
        return lowest(dtype)
    return -lowest(dtype) if is_float(dtype) else int(np.iinfo(dtype).max)


def _sparse_segments(op_type: str, how: str) -> None:
    @tf.rule(f"{op_type} {op_type}WithNumSegments", ignores="sparse_gradient")
    def rule(op: Emitter, data: Value, indices: Value, ids: Ints, count: Value | None = None) -> Value:
        count = segments.count_of(op, ids) if count is None else op.scalar(count, "int64")
        rows = op.Gather(data, indexing.from_the_front(op, indices))
        return segments.combine(op, rows, indexing.from_the_front(op, ids), count, how)


for _how in ("Sum", "Prod", "Mean", "Max", "Min"):
    _sorted_segments(f"Segment{_how}", _how.lower())
for _how in ("Sum", "Prod", "Max", "Min"):
    _unsorted_segments(f"UnsortedSegment{_how} Segment{_how}V2", _how.lower())
_sparse_segments("SparseSegmentSum", "sum")
_sparse_segments("SparseSegmentMean", "mean")
_sparse_segments("SparseSegmentSqrtN", "sqrt_n")
