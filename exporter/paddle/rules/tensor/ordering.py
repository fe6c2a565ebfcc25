"""Sorting, searching and counting."""

import math
import sys
from collections.abc import Sequence

from graphferry.exporter.composites.math import scans
from graphferry.exporter.composites.tensor import indexing, movement, ordering
from graphferry.exporter.composites.tensor.layout import merge_axes, moved
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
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
        if is_float(x.dtype):  # Paddle passes over NaN.
            x = op.Where(op.IsNaN(x), indexing.worst_value(x.dtype, of_maximum=onnx_type == "ArgMax"), x)
        if flatten or x.rank == 0:
            (flat,) = op.several(onnx_type, 1, op.Reshape(x, [-1]))
            index = op.Reshape(flat, [1] * x.rank if keepdims else [])
        else:
            (index,) = op.several(onnx_type, 1, x, axis=axis, keepdims=keepdims)
        return op.cast(index, dtype_of(dtype, index.dtype))


_index_of_best("argmax", "arg_max", "ArgMax")
_index_of_best("argmin", "arg_min", "ArgMin")


@pir.rule("topk", ignores="sorted")
@legacy.rule("top_k_v2 top_k", "X, K|k -> Out, Indices", ignores="sorted")
def top_k(op: Emitter, x: Value, k: Ints, *, axis: int = -1, largest: bool = True) -> tuple[Value, Value]:
    if x.rank == 0:
        return x, op.constant(0)
    keys = x
    if is_float(x.dtype):  # Paddle sorts NaN above infinity.
        keys = op.Where(op.IsNaN(x), math.inf, op.Min(op.cast(x, "float64"), sys.float_info.max))
    _, indices = ordering.top_k(op, keys, k, axis, largest=largest)
    return op.GatherElements(x, indices, axis=axis), indices


def _best_with_index(op_type: str, *, largest: bool) -> None:
    @pir.rule(op_type)
    def rule(
        op: Emitter, x: Value, *, dim: int, keepdim: bool = False, flatten: bool = False
    ) -> tuple[Value, ...]:
        if flatten:
            raise Unsupported("has flatten=True", "Flatten its input first")
        best = top_k(op, x, op.ints(1), axis=dim, largest=largest)
        return best if keepdim or x.rank == 0 else tuple(op.Squeeze(y, [dim]) for y in best)


_best_with_index("max_with_index", largest=True)
_best_with_index("min_with_index", largest=False)


@pir.rule("kthvalue")
@legacy.rule("kthvalue", "X -> Out, Indices")
def kth_value(
    op: Emitter, x: Value, *, k: int = 1, axis: int = -1, keepdim: bool = False
) -> tuple[Value, ...]:
    smallest = top_k(op, x, op.ints(k), axis=axis, largest=False)
    return tuple(op.Gather(y, [-1] if keepdim else -1, axis=axis) if x.rank else y for y in smallest)


def _median(
    op: Emitter, x: Value, axis: Sequence[int], keepdim: bool, mode: str, *, skips_nan: bool
) -> tuple[Value, ...]:
    axes = sorted({x.axis(a) for a in axis}) if axis and x.rank else list(range(x.rank))
    rows = merge_axes(op, movement.to_the_end(op, x, *axes), x.rank - len(axes), x.rank)
    values, indices = argsort(op, rows)
    is_nan = op.IsNaN(rows) if is_float(x.dtype) else op.Expand(False, op.Shape(rows))
    count = op.size(rows, -1) - op.cast(op.ReduceSum(op.cast(is_nan, "int32"), [-1]), "int64")
    middle, index = (op.GatherElements(y, (count - 1) / 2, axis=-1) for y in (values, indices))
    if mode == "avg":
        upper = op.GatherElements(values, count / 2, axis=-1)
        middle = op.Where(op.Equal(middle, upper), middle, (middle + upper) / 2)
    if skips_nan:
        index = op.Where(count > 0, index, -1)
        if release(op) >= (3, 2):  # A tensor of nothing but NaN gives 0 instead.
            index = op.Where(op.ReduceSum(count) > 0, index, 0)
    elif is_float(x.dtype):  # One NaN makes the median NaN.
        has_nan = count < op.size(rows, -1)
        middle, index = (
            op.Where(has_nan, math.nan, middle),
            op.Where(has_nan, op.ArgMax(is_nan, axis=-1), index),
        )
    results = [op.Squeeze(y, [-1]) for y in ((middle, index) if mode == "min" else (middle,))]
    return tuple(op.Unsqueeze(y, axes) if keepdim and axes else y for y in results)


@pir.rule("median")
def median(
    op: Emitter, x: Value, *, axis: list[int], keepdim: bool = False, mode: str = "avg"
) -> tuple[Value, ...]:
    return _median(op, x, axis, keepdim, mode, skips_nan=False)


@pir.rule("nanmedian")
@legacy.rule("nanmedian", "X -> Out")
def nan_median(
    op: Emitter, x: Value, *, axis: Sequence[int] = (), keepdim: bool = True, mode: str = "avg"
) -> tuple[Value, ...]:
    return _median(op, x, axis, keepdim, mode, skips_nan=True)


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


@pir.rule("number_count")
@legacy.rule("number_count", "numbers -> Out")
def number_count(op: Emitter, x: Ints, *, upper_range: int) -> Value:
    bins = op.Where((x >= 0) & (x < upper_range), x, upper_range)  # one more bin takes the rest
    return op.Slice(indexing.count_at(op, bins, upper_range + 1), [0], [-1])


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
@legacy.rule("unique_with_counts", "X -> Out, _, Index, Count")
def unique(
    op: Emitter,
    x: Value,
    *,
    axis: list[int] | None = None,
    dtype: Spelling = "int64",
    is_sorted: bool = False,
) -> tuple[Value, ...]:
    values, *positions = ordering.unique(op, x, x.axis(axis[0]) if axis else None, is_sorted=is_sorted)
    return values, *(op.cast(y, dtype_of(dtype)) for y in positions)
