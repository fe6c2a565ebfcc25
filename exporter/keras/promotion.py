"""The dtype in which `keras.ops` computes on TensorFlow, where its operands have different ones."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.functions import tensor
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import DType, as_dtype, is_float, lowest

_FLOAT32 = as_dtype("float32")


def _common(a: DType, b: DType) -> DType:
    """NumPy's rule among integers. But any float outranks them all, and none is widened for their sake."""
    if a == b:
        return a
    if is_float(a) and is_float(b):
        return max(a, b, _FLOAT32, key=lambda dtype: dtype.itemsize)
    if is_float(a) or is_float(b):
        return a if is_float(a) else b
    wide = np.promote_types(a, b)
    return _FLOAT32 if is_float(wide) else wide


def _capped(op: Emitter, dtype: DType, given: list[DType]) -> DType:
    if keras_version(op) >= (3, 16):
        is_wider_than_all = dtype == "int64" and all(each.itemsize < 8 for each in given)
        return as_dtype("int32") if is_wider_than_all else dtype
    return as_dtype("uint32") if dtype == "uint64" and keras_version(op) >= (3, 12) else dtype


def promoted(op: Emitter, *operands: Any, weak: bool = False, to_float: bool = False) -> list[Value]:
    """Return tensors of one dtype. With `weak`, Python's numbers give their kind, but not their width."""
    is_weak = [weak and type(x) in (int, float) for x in operands]
    operands = tuple(x if flag else tensor(op, x) for x, flag in zip(operands, is_weak, strict=True))
    given = [x.dtype for x in operands if isinstance(x, Value)]
    dtype = _capped(op, functools.reduce(_common, given or [as_dtype("bool")]), given)
    if any(isinstance(x, float) for x in operands) and not is_float(dtype):
        dtype = _FLOAT32
    elif any(is_weak) and dtype == "bool":
        dtype = as_dtype("int32")
    return [tensor(op, x, _float_for(op, dtype) if to_float else dtype) for x in operands]


def _float_for(op: Emitter, dtype: DType) -> DType:
    if is_float(dtype):
        return dtype
    return as_dtype("float64") if dtype.itemsize == 8 and keras_version(op) >= (3, 16) else _FLOAT32


def as_float(op: Emitter, x: Value) -> Value:
    return op.cast(x, _float_for(op, x.dtype))


def as_number(op: Emitter, x: Value) -> Value:
    return op.cast(x, "int32") if x.dtype == "bool" else x


def as_accumulator(op: Emitter, x: Value) -> Value:
    """Sums and products of narrow integers have 32 bits."""
    if is_float(x.dtype) or x.dtype.itemsize >= 4:
        return x
    return op.cast(x, "uint32" if x.dtype.kind == "u" else "int32")


def limits(dtype: DType) -> tuple[float, float]:
    if dtype == "bool":
        return 0, 1
    return lowest(dtype), -lowest(dtype) if is_float(dtype) else int(np.iinfo(dtype).max)


def saturate_cast(op: Emitter, x: Value, dtype: DType | str) -> Value:
    """Clip to the nearest numbers of its own dtype that the new one holds."""
    own, new = limits(x.dtype), limits(as_dtype(dtype))
    bounds = []
    for exact in (max(own[0], new[0]), min(own[1], new[1])):
        bound = np.array(exact).astype(x.dtype)
        bounds.append(np.nextafter(bound, np.zeros_like(bound)) if abs(bound.item()) > abs(exact) else bound)
    return op.cast(x if x.dtype == "bool" else op.Clip(x, *map(op.constant, bounds)), dtype)
