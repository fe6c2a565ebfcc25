"""Quantization, in TensorFlow's own order of operations, so that a value near a step goes the same way."""

import numpy as np

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Const, Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, lowest


def _clamped(op: Emitter, x: Value, low: Value, high: Value) -> Value:
    return op.Max(op.Min(x, high), low)


def _along_axis(op: Emitter, vector: Value, axis: int, x: Value) -> Value:
    """An axis of -1 means that one number serves the whole tensor."""
    return op.scalar(vector) if axis == -1 else along(op, op.Reshape(vector, [-1]), x.axis(axis), x.rank)


def _fake_quantize(
    op: Emitter, x: Value, low: Value, high: Value, bits: int, narrow_range: bool, *, divides: bool = False
) -> Value:
    """The range is nudged so that 0 is one of its levels. An empty range at 0 gives 0."""
    first, last = int(narrow_range), 2**bits - 1
    is_empty = op.Equal(low, 0) & op.Equal(high, 0)
    width = op.Where(is_empty, 1, high - low)
    step, density = width / (last - first), (last - first) / width
    zero = elementary.round_half_away(op, op.Clip(first - low / step, first, last))
    low, high = (first - zero) * step, (last - zero) * step
    shifted = _clamped(op, x, low, high) - low
    levels = (shifted / step if divides else shifted * density) - op.Floor(-low * density + 0.5)
    return op.Floor(levels + 0.5) * op.Where(is_empty, 0, step)


@tf.rule("FakeQuantWithMinMaxArgs", low="min", high="max")
def fake_quantize(
    op: Emitter, x: Value, *, low: float, high: float, num_bits: int, narrow_range: bool
) -> Value:
    return _fake_quantize(op, x, op.constant(low), op.constant(high), num_bits, narrow_range)


@tf.rule("FakeQuantWithMinMaxVars")
def fake_quantize_between(
    op: Emitter, x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool
) -> Value:
    return _fake_quantize(op, x, op.scalar(low), op.scalar(high), num_bits, narrow_range, divides=True)


@tf.rule("FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize_channels(
    op: Emitter, x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool
) -> Value:
    return _fake_quantize(op, x, low, high, num_bits, narrow_range)


def _levels_per_unit(op: Emitter, level: int, bound: Value) -> Value:
    """Return the levels per unit that put `bound` at `level`, or the largest float where none do."""
    return op.Where(bound * level > 0, level / bound, -lowest(bound.dtype))


@tf.rule("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4")
def round_trip(
    op: Emitter,
    x: Value,
    low: Value,
    high: Value,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    first = -(2 ** (num_bits - 1)) + narrow_range if signed_input else 0
    last = 2 ** (num_bits - signed_input) - 1
    if not range_given:
        others = Over(op, None if axis == -1 else [other for other in range(x.rank) if other != x.axis(axis)])
        low, high = others.min(x), others.max(x)
    low, high = _along_axis(op, low, axis, x), _along_axis(op, high, axis, x)
    below, above = _levels_per_unit(op, first, low), _levels_per_unit(op, last, high)
    step = op.Where(below < above, low / first, high / last)
    if range_given:
        x = _clamped(
            op, x, op.Where(below < above, low, step * first), op.Where(below < above, step * last, high)
        )
    levels = x * op.Min(below, above)
    return (op.Round(levels) if round_mode == "HALF_TO_EVEN" else op.Floor(levels + 0.5)) * step


@tf.rule("QuantizeAndDequantizeV3")
def round_trip_with_fed_bits(
    op: Emitter,
    x: Value,
    low: Value,
    high: Value,
    num_bits: Const[int],
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
) -> Value:
    return round_trip(
        op,
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=num_bits,
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
    )


def _limits(dtype: DType) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _saturated(op: Emitter, levels: Value, dtype: DType) -> Value:
    first, last = _limits(dtype)
    return op.cast(
        op.Clip(levels, first, min(last, 2**31 - 128)), dtype
    )  # the last float32 that an int32 holds


@tf.rule("QuantizeV2", dtype="T")
def quantize(
    op: Emitter,
    x: Value,
    low: Value,
    high: Value,
    *,
    dtype: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> tuple[Value, Value, Value]:
    (first, last), low, high = _limits(dtype), _along_axis(op, low, axis, x), _along_axis(op, high, axis, x)
    least_width = op.Max(op.Abs(low), op.Abs(high), 1) * ensure_minimum_range
    low = op.Min(low, 0)
    high = op.Max(high, low + least_width, 0)
    if mode == "SCALED":
        first += narrow_range
        density = op.Min(_levels_per_unit(op, first, low), _levels_per_unit(op, last, high))
        low, high = first / density, last / density
        levels = _clamped(op, x, low, high) * density
        levels = op.Round(levels) if round_mode == "HALF_TO_EVEN" else elementary.round_half_away(op, levels)
    else:
        density = op.cast((last - first) / op.cast(high - low, "float64"), "float32")
        if mode == "MIN_FIRST":
            levels = elementary.round_half_away(op, x * density) - (
                elementary.round_half_away(op, low * density) - first
            )
        else:
            levels = (_clamped(op, x, low, high) - low) * density
            levels = elementary.round_half_away(op, levels + first) if first else op.Floor(levels + 0.5)
    shape = [] if axis == -1 else [-1]
    return _saturated(op, levels, dtype), op.Reshape(low, shape), op.Reshape(high, shape)


@tf.rule("Dequantize")
def dequantize(
    op: Emitter, x: Value, low: Value, high: Value, *, mode: str, narrow_range: bool, axis: int, dtype: DType
) -> Value:
    (first, last), low, high = _limits(x.dtype), _along_axis(op, low, axis, x), _along_axis(op, high, axis, x)
    levels, step = op.cast(x, "float32"), (high - low) / (last - first)
    if mode == "SCALED":
        y = levels * (op.Max(low / (first + narrow_range), high / last) if first else high / last)
    elif mode == "MIN_FIRST":
        rounded = op.Where(op.Equal(low, high), low, elementary.round_half_away(op, low / step) * step)
        y = (rounded - step * first) + levels * step
    else:
        y = (levels - first) * step + low
    return op.cast(y, dtype)


@tf.rule(
    "UniformQuantize",
    dtype="Tout",
    axis="quantization_axis",
    first="quantization_min_val",
    last="quantization_max_val",
)
def uniform_quantize(
    op: Emitter, x: Value, step: Value, zero: Value, *, dtype: DType, axis: int, first: int, last: int
) -> Value:
    levels = op.cast(op.Floor(x * op.Reciprocal(_along_axis(op, step, axis, x)) + 0.5), "float64")
    return op.cast(op.Clip(levels + op.cast(_along_axis(op, zero, axis, x), "float64"), first, last), dtype)


@tf.rule(
    "UniformDequantize", ignores="quantization_min_val quantization_max_val Tout", axis="quantization_axis"
)
def uniform_dequantize(op: Emitter, x: Value, step: Value, zero: Value, *, axis: int) -> Value:
    return op.cast(op.cast(x, "int32") - _along_axis(op, zero, axis, x), "float32") * _along_axis(
        op, step, axis, x
    )
