"""Arithmetic on the levels of quantized tensors."""

from __future__ import annotations

import ml_dtypes
import numpy as np
import onnx_ir

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite.reading.constants import PACKED, dtype_of
from graphferry.ir.types import Array, Type


def level_range(levels: str) -> tuple[int, int]:
    limits = ml_dtypes.iinfo(levels)  # type: ignore[no-untyped-call]
    return int(limits.min), int(limits.max)


def _parameters(op: Emitter, scale: Array, zero_point: Array, levels: str) -> tuple[Value, Value]:
    """The zero point is always given: without one, onnxruntime's optimizer loses the dtype."""
    low, high = level_range(levels)
    if np.any((zero_point < low) | (zero_point > high)):
        raise Unsupported(f"has a zero point that {levels} cannot hold")
    return op.constant(scale, "float32"), op.constant(zero_point, levels)


def _along(x: Value, vector: Array, axis: int) -> Array:
    """Shape a vector so that it broadcasts along an axis of `x`."""
    return vector.reshape(-1, *[1] * (x.rank - 1 - x.axis(axis))) if vector.ndim else vector


def _in_whole_bytes(
    op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int, levels: str
) -> tuple[Value, str]:
    """Levels of 2 or 4 bits are held in bytes, so the values are clipped to their range first."""
    if levels not in PACKED:
        return x, levels
    low, high = (_along(x, np.asarray((end - zero_point) * scale), axis) for end in level_range(levels))
    return op.Min(op.Max(x, low), high), dtype_of(levels).name


def quantize(op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int, levels: str) -> Value:
    x, levels = _in_whole_bytes(op, x, scale, zero_point, axis, levels)
    if np.dtype(levels).itemsize <= 2:
        attributes = {"axis": axis} if scale.ndim else {}
        return op.QuantizeLinear(x, *_parameters(op, scale, zero_point, levels), **attributes)
    rounded = op.cast(op.Round(x / _along(x, scale, axis)), "float64") + _along(x, zero_point, axis)
    return op.cast(op.Clip(rounded, *level_range(levels)), levels)


def dequantize(op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int) -> Value:
    """Emit the node even for a small weight, which would otherwise be folded into floats."""
    if x.dtype not in ("int8", "uint8", "int16", "uint16") and (x.dtype != "int32" or zero_point.any()):
        return scaled(op, x, scale, zero_point, axis)
    attributes = [onnx_ir.AttrInt64("axis", x.axis(axis))] if scale.ndim else []
    if scale.ndim and x.shape[axis] != scale.size:
        raise Unsupported(f"has {scale.size} scales for an axis of {x.shape[axis]}")
    inputs = [x, *_parameters(op, scale, zero_point, x.dtype.name)]
    return op.with_types("DequantizeLinear", inputs, attributes, [Type(scale.dtype, x.type.shape)])[0]


def scaled(op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int) -> Value:
    """The same numbers, in operators that a runtime folds once as it loads the model."""
    x = op.cast(x, "float32")
    return (x - _along(x, zero_point, axis) if zero_point.any() else x) * _along(x, scale, axis)


def rounded(op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int, levels: str) -> Value:
    """Return the nearest real numbers that have a level. onnxruntime's x86 kernels want unsigned bytes."""
    x, levels = _in_whole_bytes(op, x, scale, zero_point, axis, levels)
    if levels == "int8":
        zero_point, levels = np.asarray(zero_point + 128), "uint8"
    stored = quantize(op, x, scale, zero_point, axis, levels)
    return (dequantize if stored.constant is None else scaled)(op, stored, scale, zero_point, axis)
