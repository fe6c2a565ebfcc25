"""Sorting, searching and counting."""

import math

from graphferry.exporter.helpers import indexing, scans
from graphferry.exporter.helpers.layout import merge_axes, moved
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.dtypes import Spelling, dtype_of
from graphferry.ir.types import is_float


def _index_of_best(op_type: str, legacy_type: str, onnx_type: str) -> None:
    @pir.rule(op_type)
    @legacy.rule(legacy_type, "X, axis -> Out")
    def rule(
        op: Emitter,
        x: Value,
        axis: Const[int] = 0,
        *,
        keepdims: bool = False,
        flatten: bool = False,
        dtype: Spelling = None,
    ) -> Value:
        if flatten or x.rank == 0:
            (flat,) = op.several(onnx_type, 1, op.Reshape(x, [-1]))
            index = op.Reshape(flat, [1] * x.rank if keepdims else [])
        else:
            (index,) = op.several(onnx_type, 1, x, axis=axis, keepdims=keepdims)
        return op.cast(index, dtype_of(dtype, index.dtype))


_index_of_best("argmax", "arg_max", "ArgMax")
_index_of_best("argmin", "arg_min", "ArgMin")


@pir.rule("topk", ignores="sorted")
@legacy.rule("top_k_v2", "X, K|k -> Out, Indices", ignores="sorted")
def top_k(op: Emitter, x: Value, k: Ints, *, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    if x.rank == 0:
        return x, op.constant(0)
    keys = (
        op.Where(op.IsNaN(x), math.inf, x) if is_float(x.dtype) else x
    )  # Paddle sorts NaN above all numbers
    _, indices = op.several("TopK", 2, keys, k, axis=axis, largest=largest)
    return op.GatherElements(x, indices, axis=axis), indices


@pir.rule("kthvalue")
@legacy.rule("kthvalue", "X -> Out, Indices")
def kth_value(
    op: Emitter, x: Value, *, k: int = 1, axis: int = -1, keepdim: bool = False
) -> tuple[Value, ...]:
    smallest = top_k(op, x, op.ints(k), axis=axis, largest=False)
    return tuple(op.Gather(y, [-1] if keepdim else -1, axis=axis) if x.rank else y for y in smallest)


@pir.rule("median")
def median(
    op: Emitter, x: Value, *, axis: list[int], keepdim: bool = False, mode: str = "avg"
) -> tuple[Value, ...]:
    axes = sorted({x.axis(a) for a in axis}) if axis and x.rank else list(range(x.rank))
    kept = [a for a in range(x.rank) if a not in axes]
    rows = (
        merge_axes(op, op.Transpose(x, perm=kept + axes), len(kept), x.rank) if x.rank else op.Reshape(x, [1])
    )
    count = op.size(rows, -1)
    values, indices = top_k(op, rows, op.ints(count), largest=False)
    middle, index = (op.Gather(y, (count - 1) / 2, axis=-1) for y in (values, indices))
    if mode == "avg":
        middle = (middle + op.Gather(values, count / 2, axis=-1)) / 2
    if is_float(x.dtype):  # One NaN makes the median NaN.
        is_nan = op.IsNaN(rows)
        has_nan = op.ReduceMax(is_nan, [-1], keepdims=0)
        middle, index = (
            op.Where(has_nan, math.nan, middle),
            op.Where(has_nan, op.ArgMax(is_nan, axis=-1, keepdims=0), index),
        )
    results = [op.Unsqueeze(y, axes) if keepdim and axes else y for y in (middle, index)]
    return tuple(results if mode == "min" else results[:1])


@pir.rule("searchsorted")
@legacy.rule("searchsorted", "SortedSequence, Values -> Out")
def search_sorted(
    op: Emitter, rows: Value, values: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    common = max(rows.dtype, values.dtype, key=lambda dtype: (is_float(dtype), dtype.itemsize))
    found = scans.count_before(op, op.cast(rows, common), op.cast(values, common), or_equal=right)
    if is_float(values.dtype):  # Paddle puts both infinities, and NaN, at the end.
        found = op.Where(op.Abs(values) < math.inf, found, op.size(rows, -1))
    return op.cast(found, "int32") if out_int32 else found


@pir.rule("unique_consecutive", ignores="return_inverse return_counts")
@legacy.rule("unique_consecutive", "X -> Out, Index, Counts", ignores="return_inverse return_counts")
def unique_consecutive(
    op: Emitter, x: Value, *, axis: list[int] | None = None, dtype: Spelling = "int64"
) -> tuple[Value, Value, Value]:
    x, along = (x, x.axis(axis[0])) if axis else (op.Reshape(x, [-1]), 0)
    rows, positions = op.Flatten(moved(op, x, along, 0), axis=1), op.Range(0, op.size(x, along), 1)
    repeats = op.ReduceMin(op.Equal(rows, op.Gather(rows, positions - 1)), [1], keepdims=0) & (positions > 0)
    unique, runs = op.Compress(x, ~repeats, axis=along), op.CumSum(op.cast(~repeats, "int64"), 0) - 1
    counts = indexing.count_at(op, runs, op.size(unique, along))
    return unique, op.cast(runs, dtype_of(dtype)), op.cast(counts, dtype_of(dtype))


@pir.rule("bincount")
@legacy.rule("bincount", "X, Weights, minlength -> Out")
def bincount(op: Emitter, x: Ints, weights: Value | None = None, minlength: Ints | None = None) -> Value:
    size = op.ReduceMax(op.ints(x + 1, 0 if minlength is None else minlength))
    bins = op.Where(x < 0, size, x)  # Paddle refuses a negative number. Out of range, it fails here too.
    if weights is None:
        return indexing.count_at(op, bins, size)
    return indexing.combine_at(
        op, weights if weights.dtype == "float32" else op.cast(weights, "float64"), 0, bins, size
    )


@pir.rule("histogram")
@legacy.rule("histogram", "X -> Out")
def histogram(
    op: Emitter,
    x: Value,
    weights: Value | None = None,
    *,
    bins: int = 100,
    min: float = 0,
    max: float = 0,
    density: bool = False,
) -> Value:
    if min > max:
        raise Unsupported(f"has min={min} above max={max}")
    x = op.Reshape(x, [-1])
    low, high = (op.cast(op.constant(bound, "float64"), x.dtype) for bound in (min, max))
    if min == max:
        low, high = op.ReduceMin(x, keepdims=0), op.ReduceMax(x, keepdims=0)
    widening = op.cast(op.Equal(low, high), x.dtype)
    low, high = low - widening, high + widening
    inside = op.Min(op.cast((x - low) * bins / (high - low), "int64"), bins - 1)
    positions = op.Where((x >= low) & (x <= high), inside, bins)  # one more bin takes the rest
    if weights is None:
        counts = op.Slice(indexing.count_at(op, positions, bins + 1), [0], [bins])
    else:
        amounts = op.cast(op.Reshape(weights, [-1]), "float32")
        counts = op.Slice(indexing.combine_at(op, amounts, 0, positions, bins + 1), [0], [bins])
    if not density:
        return counts
    counts = op.cast(counts, "float32")
    return counts / (op.ReduceSum(counts) * op.cast(high - low, "float32") / bins)


@pir.rule("argsort", ignores="stable")
@legacy.rule("argsort", "X -> Out, Indices")
def argsort(op: Emitter, x: Value, *, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    return top_k(op, x, op.ints(op.size(x, axis) if x.rank else 1), axis=axis, largest=descending)


@pir.rule("mode")
@legacy.rule("mode", "X -> Out, Indices")
def mode(op: Emitter, x: Value, *, axis: int = -1, keepdim: bool = False) -> tuple[Value, ...]:
    """The smallest of the commonest values, and its last position."""
    if x.rank == 0:
        return x, op.constant(0)
    values, indices = argsort(op, moved(op, x, axis, -1))
    seen = op.Range(0, op.size(values, -1), 1) - scans.count_before(op, values, values, or_equal=False)
    results = (
        moved(op, op.GatherElements(y, op.ArgMax(seen, axis=-1), axis=-1), -1, axis)
        for y in (values, indices)
    )
    return tuple(y if keepdim else op.Squeeze(y, [axis]) for y in results)


_ASKS = "return_index return_inverse return_counts"


@pir.rule("unique", ignores=_ASKS)
@legacy.rule("unique", "X -> Out, Indices, Index, Counts", ignores=_ASKS)
def unique(
    op: Emitter,
    x: Value,
    *,
    axis: list[int] | None = None,
    dtype: Spelling = "int64",
    is_sorted: bool = False,
) -> tuple[Value, ...]:
    wide = op.cast(x, "float64" if is_float(x.dtype) else "int64")
    values, *positions = op.several(
        "Unique", 4, wide, axis=x.axis(axis[0]) if axis else None, sorted=is_sorted
    )
    return op.cast(values, x.dtype), *(op.cast(y, dtype_of(dtype)) for y in positions)
