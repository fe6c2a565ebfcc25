"""Arithmetic on the levels of quantized tensors."""

from __future__ import annotations

import numpy as np
import onnx_ir

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Array, Type


def _parameters(op: Emitter, scale: Array, zero_point: Array, levels: str) -> tuple[Value, Value]:
    """The zero point is always given: without one, onnxruntime's optimizer loses the dtype."""
    limits = np.iinfo(levels)
    if np.any((zero_point < limits.min) | (zero_point > limits.max)):
        raise Unsupported(f"has a zero point that {levels} cannot hold")
    return op.constant(scale, "float32"), op.constant(zero_point, levels)


def _along(x: Value, vector: Array, axis: int) -> Array:
    """Shape a vector so that it broadcasts along an axis of `x`."""
    return vector.reshape(-1, *[1] * (x.rank - 1 - x.axis(axis))) if vector.ndim else vector


def quantize(op: Emitter, x: Value, scale: Array, zero_point: Array, axis: int, levels: str) -> Value:
    if np.dtype(levels).itemsize <= 2:
        attributes = {"axis": axis} if scale.ndim else {}
        return op.QuantizeLinear(x, *_parameters(op, scale, zero_point, levels), **attributes)
    limits = np.iinfo(levels)
    rounded = op.cast(op.Round(x / _along(x, scale, axis)), "float64") + _along(x, zero_point, axis)
    return op.cast(op.Clip(rounded, limits.min, limits.max), levels)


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
    if levels == "int8":
        zero_point, levels = np.asarray(zero_point + 128), "uint8"
    stored = quantize(op, x, scale, zero_point, axis, levels)
    return (dequantize if stored.constant is None else scaled)(op, stored, scale, zero_point, axis)
