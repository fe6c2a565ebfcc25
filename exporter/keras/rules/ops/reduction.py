"""Reductions along axes, running ones, and sorting."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import movement, ordering, slicing
from graphferry.exporter.composites.tensor.layout import along, merge_axes, moved
from graphferry.exporter.keras.functions import Axes, applied, function, listed, tensor, wrappers
from graphferry.exporter.keras.precision import widened
from graphferry.exporter.keras.promotion import as_accumulator, as_float, as_number, promoted
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.ir.types import is_float

Reduce = Callable[[Over, Value], Value]

wrappers(
    {
        "tf.math.cumprod": "Cumprod x axis=0; exclusive reverse",
        "tf.math.cumsum": "Cumsum x axis=0; exclusive reverse",
        "tf.math.segment_max": "SegmentMax data segment_ids",
        "tf.math.segment_mean": "SegmentMean data segment_ids",
        "tf.math.segment_sum": "SegmentSum data segment_ids",
        "tf.math.unsorted_segment_max": "UnsortedSegmentMax data segment_ids num_segments",
        "tf.math.unsorted_segment_sum": "UnsortedSegmentSum data segment_ids num_segments",
        "tf.math.top_k": "TopKV2 input k=1; sorted index_type",
    }
)
wrappers({"ops.TopK": "TopKV2 x k; sorted"}, ignores="is_stable")


def _over(op: Emitter, axis: Any, keepdims: bool | None = False) -> Over:
    return Over(op, None if axis is None else op.ints(*listed(axis)), bool(keepdims))


def _reductions(table: dict[str, Reduce], prepare: Callable[[Emitter, Value], Value] = tensor) -> None:
    def register(types: str, compute: Reduce) -> None:
        @function(types)
        def rule(op: Emitter, x: Any, axis: Any = None, keepdims: bool | None = False) -> Value:
            return compute(_over(op, axis, keepdims), prepare(op, tensor(op, x)))

    for types, compute in table.items():
        register(types, compute)


def _in_float32(compute: Reduce) -> Reduce:
    """Sums of 16-bit floats are made in 32."""

    def reduce(over: Over, x: Value) -> Value:
        return over.op.cast(compute(over, over.op.cast(x, widened(x.dtype))), x.dtype)

    return reduce


def _deviation(over: Over, x: Value) -> Value:
    return over.op.Sqrt(over.variance(x))


def _log_sum_exp(over: Over, x: Value) -> Value:
    op = over.op

    def finite(largest: Value) -> Value:
        return op.Where(elementary.is_finite(op, largest), largest, 0)

    shifted = x - finite(replace(over, keepdims=True).max(x))
    return op.Log(over.sum(op.Exp(shifted))) + finite(over.max(x))


def _without_nan(op: Emitter, x: Value, instead: float) -> Value:
    return op.Where(op.IsNaN(x), instead, x) if is_float(x.dtype) else x


def _mean_of_numbers(over: Over, x: Value) -> Value:
    return over.sum(_without_nan(over.op, x, 0)) / over.sum(over.op.cast(~over.op.IsNaN(x), x.dtype))


def _variance_of_numbers(over: Over, x: Value) -> Value:
    deviation = x - _mean_of_numbers(replace(over, keepdims=True), x)
    return _mean_of_numbers(over, deviation * deviation)


def _best_of_numbers(best: Reduce, worst: float) -> Reduce:
    def compute(over: Over, x: Value) -> Value:
        y = best(over, _without_nan(over.op, x, worst))
        return over.op.Where(over.all(over.op.IsNaN(x)), math.nan, y) if is_float(x.dtype) else y

    return compute


_reductions(
    {
        "ops.All tf.math.reduce_all": Over.all,
        "ops.Any tf.math.reduce_any": Over.any,
        "ops.Nanmax": _best_of_numbers(Over.max, -math.inf),
        "ops.Nanmin": _best_of_numbers(Over.min, math.inf),
        "ops.Ptp": lambda over, x: over.max(x) - over.min(x),
        "tf.math.reduce_euclidean_norm": Over.norm,
        "tf.math.reduce_max": Over.max,
        "tf.math.reduce_mean": _in_float32(Over.mean),
        "tf.math.reduce_min": Over.min,
        "tf.math.reduce_prod": Over.product,
        "tf.math.reduce_sum": Over.sum,
    }
)
_reductions(
    {
        "ops.Nanprod": lambda over, x: over.product(_without_nan(over.op, x, 1)),
        "ops.Nansum": lambda over, x: over.sum(_without_nan(over.op, x, 0)),
        "ops.Sum": Over.sum,
    },
    as_accumulator,
)
_reductions(
    {
        "ops.Logsumexp tf.math.reduce_logsumexp": _log_sum_exp,
        "ops.Mean": _in_float32(Over.mean),
        "ops.Nanmean": _mean_of_numbers,
        "ops.Nanstd": lambda over, x: over.op.Sqrt(_variance_of_numbers(over, x)),
        "ops.Nanvar": _variance_of_numbers,
        "ops.Std tf.math.reduce_std": _in_float32(_deviation),
        "ops.Var tf.math.reduce_variance": _in_float32(Over.variance),
    },
    as_float,
)


def _extremum(types: str, best: Reduce, op_type: str) -> None:
    @function(types)
    def extremum(
        op: Emitter, x: Value, *, axis: Any = None, keepdims: bool = False, initial: Any = None
    ) -> Value:
        y = best(_over(op, axis, keepdims), as_number(op, x))
        return op.cast(y if initial is None else op.apply(op_type, y, tensor(op, initial, y.dtype)), x.dtype)


_extremum("ops.Amax ops.Max", Over.max, "Max")
_extremum("ops.Amin ops.Min", Over.min, "Min")


@function("ops.Prod")
def product(op: Emitter, x: Value, *, axis: Any = None, keepdims: bool = False, dtype: Any = None) -> Value:
    """On TensorFlow, a `dtype` is not applied: it only keeps narrow integers from being widened."""
    return _over(op, axis, keepdims).product(x if dtype else as_accumulator(op, x))


@function("tf.math.count_nonzero")
def count_nonzero(
    op: Emitter, x: Value, axis: Any = None, keepdims: bool = False, dtype: str = "int64"
) -> Value:
    return op.cast(_over(op, axis, keepdims).sum(op.cast(op.cast(x, "bool"), "int64")), dtype)


function("ops.CountNonzero")(lambda op, x, *, axis=None: count_nonzero(op, x, axis, dtype="int32"))


@function("ops.Average")
def average(op: Emitter, x: Any, weights: Any = None, *, axis: Axes | None = None) -> Value:
    over = _over(op, axis)
    if weights is None:
        return over.mean(as_float(op, x))
    x, weights = promoted(op, x, weights, to_float=True)
    if weights.rank != x.rank:
        weights = along(op, weights, x.axis(listed(axis)[0]), x.rank)
    return over.sum(x * weights) / over.sum(op.Expand(weights, op.Shape(x)))


@function("ops.Moments", ignores="synchronized")
@function("tf.nn.moments", ignores="shift")
def moments(op: Emitter, x: Value, axes: Any, keepdims: bool | None = False) -> tuple[Value, Value]:
    over = _over(op, axes, keepdims)
    return _in_float32(Over.mean)(over, x), _in_float32(Over.variance)(over, x)


def _position_of(op_type: str) -> None:
    @function(f"tf.math.{op_type.lower()}")
    def in_tensorflow(op: Emitter, x: Value, axis: Any = None, output_type: str = "int64") -> Any:
        return applied(op, op_type, as_number(op, x), 0 if axis is None else axis, output_type=output_type)

    @function(f"ops.{op_type.capitalize()}")
    def in_keras(op: Emitter, x: Value, *, axis: int | None = None, keepdims: bool = False) -> Value:
        y: Value = in_tensorflow(op, *_along(op, x, axis), "int32")
        return op.Unsqueeze(y, list(range(x.rank)) if axis is None else [axis]) if keepdims and x.rank else y


_position_of("ArgMax")
_position_of("ArgMin")


def _along(op: Emitter, x: Value, axis: int | None) -> tuple[Value, int]:
    """No axis means that of the flattened tensor."""
    return (op.Reshape(x, [-1]), 0) if axis is None else (x, axis)


def _running(name: str) -> None:
    @function(f"ops.{name}")
    def running(op: Emitter, x: Value, *, axis: int | None = None, dtype: str | None = None) -> Any:
        return applied(op, name, *_along(op, as_number(op, tensor(op, x, dtype)), axis))


_running("Cumprod")
_running("Cumsum")


@function("ops.Diff")
def difference(op: Emitter, x: Value, *, n: int = 1, axis: int = -1) -> Value:
    if n > 1024:
        raise Unsupported(f"has n={n}; the limit is 1,024")
    for _ in range(n):
        later, earlier = op.Slice(x, [1], [slicing.END], [axis]), op.Slice(x, [0], [-1], [axis])
        x = op.Xor(later, earlier) if x.dtype == "bool" else later - earlier
    return x


def _sorted(op: Emitter, x: Value, axis: int | None, direction: str = "ASCENDING") -> tuple[Value, Value]:
    flat, axis = _along(op, as_number(op, x), axis)
    count = op.ints(op.size(flat, axis))
    values, positions = ordering.top_k(op, flat, count, axis, largest=direction == "DESCENDING")
    return op.cast(values, x.dtype), op.cast(positions, "int32")


@function("ops.Sort tf.sort")
def sort(op: Emitter, x: Value, axis: int | None = -1, direction: str = "ASCENDING") -> Value:
    return _sorted(op, x, axis, direction)[0]


@function("ops.Argsort")
@function("tf.argsort", ignores="stable")
def argsort(op: Emitter, x: Value, axis: int | None = -1, direction: str = "ASCENDING") -> Value:
    return _sorted(op, x, axis, direction)[1]


def _quantile(
    op: Emitter, x: Value, q: Any, *, axis: Axes | None = None, method: str = "linear", keepdims: bool = False
) -> Value:
    x = as_float(op, x)
    axes = list(range(x.rank)) if axis is None else sorted(map(x.axis, listed(axis)))
    rows = merge_axes(op, movement.to_the_end(op, x, *axes), x.rank - len(axes), x.rank)
    ordered = moved(op, sort(op, rows), -1, 0)
    place = op.cast(tensor(op, q), "float64") * op.cast(op.size(rows, -1) - 1, "float64")
    lower, higher, nearest = (
        op.Gather(ordered, op.cast(op.apply(how, place), "int64")) for how in ("Floor", "Ceil", "Round")
    )
    share = op.reshape(op.cast(place - op.Floor(place), x.dtype), op.Shape(place), [1] * (rows.rank - 1))
    by_method = {"lower": lower, "higher": higher, "nearest": nearest, "midpoint": (lower + higher) * 0.5}
    y = lower * (1 - share) + higher * share if method == "linear" else by_method[method]
    y = op.Where(Over(op, [-1]).any(op.IsNaN(rows)), math.nan, y)
    return op.Unsqueeze(y, [place.rank + axis for axis in axes]) if keepdims else y


@function("ops.Quantile", ignores="method")
def quantile(op: Emitter, x: Value, q: Any, *, axis: Axes | None = None, keepdims: bool = False) -> Value:
    """In a Functional model, Keras does not pass `method` on."""
    return _quantile(op, x, q, axis=axis, keepdims=keepdims)


@function("ops.Percentile")
def percentile(
    op: Emitter, x: Value, q: Any, *, axis: Axes | None = None, method: str = "linear", keepdims: bool = False
) -> Value:
    return _quantile(op, x, tensor(op, q, "float32") / 100, axis=axis, method=method, keepdims=keepdims)


@function("ops.Median")
def median(op: Emitter, x: Value, *, axis: Axes | None = None, keepdims: bool = False) -> Value:
    return quantile(op, x, 0.5, axis=axis, keepdims=keepdims)


@function("ops.InTopK tf.math.in_top_k")
def in_top_k(op: Emitter, targets: Any, predictions: Any, k: Const[int]) -> Value:
    targets, predictions = tensor(op, targets), tensor(op, predictions)
    rows = op.Flatten(predictions, axis=-1)
    return op.reshape(applied(op, "InTopKV2", rows, op.Reshape(targets, [-1]), k), op.Shape(targets))


function("tf.compat.v1.math.in_top_k")(
    lambda op, predictions, targets, k: in_top_k(op, targets, predictions, k)
)


def _by_segments(name: str) -> None:
    @function(f"ops.{name}", is_sorted="sorted")
    def reduce_segments(
        op: Emitter, data: Any, segment_ids: Any, *, num_segments: int | None = None, is_sorted: bool = False
    ) -> Any:
        if is_sorted:
            return applied(op, name, data, segment_ids)
        if num_segments is None:
            raise Unsupported("has no num_segments, which releases of Keras count differently", "Give it one")
        return applied(op, f"Unsorted{name}", data, segment_ids, num_segments)


for _name in ("SegmentMax", "SegmentMin", "SegmentProd", "SegmentSum"):
    _by_segments(_name)
