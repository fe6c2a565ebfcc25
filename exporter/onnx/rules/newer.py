"""Operators that came after opset 21, or have changed since. The others give way to their function bodies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from graphferry.exporter.composites.math import bits, cumulative, elementary
from graphferry.exporter.composites.tensor import layout, movement
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.onnx import bodies
from graphferry.exporter.onnx.dialects import Versioned, otherwise, rule
from graphferry.ir.operator import Operator
from graphferry.ir.types import DType, is_float


@otherwise("standard")
def by_function_body(
    op: Emitter, opset: Versioned, operator: Operator, inputs: Sequence[Any]
) -> Sequence[Any]:
    results = bodies.expand(op, opset, operator, inputs)
    if results is None:
        raise Unsupported("has no form in opset 21")
    return results


def _dtype(element_type: int) -> DType:
    return onnx.helper.tensor_dtype_to_np_dtype(element_type)


# Conversions. `round_mode` is only for a dtype that opset 21 refuses.


@rule("Cast", 24, 25, 28, ignores="round_mode")
def cast(op: Emitter, x: Value, *, to: int, saturate: int | None = None) -> Value:
    return op.Cast(x, to=to, saturate=saturate)


@rule("CastLike", 24, 25, ignores="round_mode")
def cast_like(op: Emitter, x: Value, like: Value, *, saturate: int | None = None) -> Value:
    return op.Cast(x, to=like.dtype, saturate=saturate)


@rule("BitCast", 26)
def bit_cast(op: Emitter, x: Value, *, to: int) -> Value:
    dtype = _dtype(to)
    if dtype.itemsize != x.dtype.itemsize or not all(d.isbuiltin == 1 for d in (dtype, x.dtype)):
        raise Unsupported(f"reads {x.dtype} as {dtype}, which opset 21 cannot do")
    return bits.reinterpret(op, x, dtype)


@rule("QuantizeLinear", 23, 24, 25, 28)
def quantize(
    op: Emitter,
    x: Value,
    scale: Value,
    zero: Value | None,
    *,
    axis: int | None = None,
    block_size: int | None = None,
    output_dtype: int | None = None,
    saturate: int | None = None,
    precision: int = 0,
) -> Value:
    dtype = _dtype(precision) if precision else scale.dtype
    x, scale = op.cast(x, dtype), op.cast(scale, dtype)
    return op.QuantizeLinear(
        x, scale, zero, axis=axis, block_size=block_size, output_dtype=output_dtype, saturate=saturate
    )


@rule("DequantizeLinear", 10, 13, 19, 21, 23, 24, 25, 28)
def dequantize(
    op: Emitter,
    x: Value,
    scale: Value,
    zero: Value | None,
    *,
    axis: int | None = None,
    block_size: int | None = None,
    output_dtype: int = 0,
) -> Value:
    """Small weights are not folded into floats, or onnxruntime would not run their layer in integers."""
    x = replace(x, type=x.type.without_value())
    scale = op.cast(scale, _dtype(output_dtype)) if output_dtype else scale
    return op.DequantizeLinear(x, scale, zero, axis=axis, block_size=block_size)


# Arithmetic


@rule("BitShift", 28)
def bit_shift(op: Emitter, x: Value, count: Value, *, direction: str) -> Value:
    """A count that is negative, or no less than the width, now shifts every bit out."""
    last = bits.width(x.dtype) - 1
    fits = (count >= 0) & (count <= last)
    count = op.Where(fits, count, last)
    if direction == "RIGHT" and x.dtype.kind == "i":
        return bits.shift_right(op, x, count)
    shift = {"LEFT": bits.shift_left, "RIGHT": bits.shift_right}[direction]
    return op.Where(fits, shift(op, x, count), 0)


@rule("Mod", 28)
def mod(op: Emitter, x: Value, y: Value, *, fmod: int = 0) -> Value:
    if fmod or not is_float(x.dtype):
        return op.Mod(x, y, fmod=fmod)
    return elementary.copy_sign(op, elementary.remainder(op, x, y), y)


@rule("Expm1", 29)
def expm1(op: Emitter, x: Value) -> Value:
    return elementary.expm1(op, x)


@rule("Log1p", 29)
def log1p(op: Emitter, x: Value) -> Value:
    return elementary.log1p(op, x)


@rule("Celu", 28)
def celu(op: Emitter, x: Value, *, alpha: float = 1) -> Value:
    if x.dtype == "float64":
        return op.Where(x > 0, x, elementary.expm1(op, x / alpha) * alpha)
    return elementary.in_float32(op, lambda _, wide: op.Celu(wide, alpha=alpha), x)


@rule("CumProd", 26)
def cum_prod(op: Emitter, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0) -> Value:
    def along(known_axis: int, rows: Value) -> list[Value]:
        return [cumulative.product(op, rows, known_axis, exclusive=bool(exclusive), reverse=bool(reverse))]

    return movement.on_axis(op, axis, [x], along)[0]


@rule("Range", 27)
def range_(op: Emitter, start: Value, limit: Value, step: Value, *, stash_type: int = 1) -> Value:
    if is_float(start.dtype) and start.dtype.itemsize == 2 and stash_type != onnx.TensorProto.FLOAT:
        raise Unsupported(f"has stash_type={stash_type}, and only float32 is handled")
    return op.Range(start, limit, step)


@rule("Gemm", 29, turn_a="transA", turn_b="transB")
def gemm(
    op: Emitter,
    a: Value,
    b: Value,
    c: Value | None,
    *,
    alpha: float = 1,
    beta: float = 1,
    turn_a: int = 0,
    turn_b: int = 0,
) -> Value:
    """Its first operand may now have any rank."""
    if a.rank == 2:
        return op.Gemm(a, b, c, alpha=alpha, beta=beta, transA=turn_a, transB=turn_b)
    a = layout.swap_last_axes(op, a) if turn_a else a
    b = layout.swap_last_axes(op, b) if turn_b else b
    product = (a @ b) * alpha
    return product if c is None or beta == 0 else product + c * beta


# Indexing


@rule("GatherND", 29)
def gather_nd(op: Emitter, x: Value, indices: Value, *, batch_dims: int | None = None) -> Value:
    return op.GatherND(x, op.cast(indices, "int64"), batch_dims=batch_dims)


@rule("ScatterND", 29)
def scatter_nd(op: Emitter, x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    return op.ScatterND(x, op.cast(indices, "int64"), updates, reduction=_known_reduction(reduction))


@rule("ScatterElements", 29)
def scatter_elements(
    op: Emitter, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    return op.ScatterElements(x, indices, updates, axis=axis, reduction=_known_reduction(reduction))


def _known_reduction(reduction: str) -> str:
    if reduction not in ("none", "add", "mul", "max", "min"):
        raise Unsupported(f"has reduction={reduction}, which opset 21 lacks")
    return reduction


@rule("SpaceToDepth", 28)
def space_to_depth(op: Emitter, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    y = op.SpaceToDepth(x, blocksize=blocksize)
    if mode == "DCR":
        return y
    channels, pixels = op.size(x, 1), blocksize**2
    order = op.Range(0, channels * pixels, 1)
    return op.Gather(y, order % pixels * channels + order / pixels, axis=1)


@rule("TensorScatter", 24)
def tensor_scatter(
    op: Emitter, cache: Value, update: Value, starts: Value | None, *, axis: int = -2, mode: str = "linear"
) -> Value:
    axis = cache.axis(axis)
    places = layout.along(op, op.Range(0, op.size(update, axis), 1), axis, cache.rank)
    if starts is not None:
        places = places + layout.along(op, starts, 0, cache.rank)
    if mode == "circular":
        places = places % op.Max(op.size(cache, axis), np.int64(1))
    return op.ScatterElements(cache, op.Expand(places, op.Shape(update)), update, axis=axis)
