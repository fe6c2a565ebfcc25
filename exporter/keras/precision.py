"""Keras's dtype policies. A layer casts its float inputs to the dtype in which it computes.

A layer that computes in 16 bits does so here in float32, and its results are rounded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphferry.exporter.keras.masks import mask_of, with_mask
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType, as_dtype, is_float


def compute_dtype(policy: str) -> DType:
    if "_from_" in policy:
        raise Unsupported(
            f"is quantized by Keras ({policy})", "Save it before model.quantize(), and use --precision int8"
        )
    return as_dtype("float32" if policy == "_infer" else policy.removeprefix("mixed_"))


def widened(dtype: DType) -> DType:
    return as_dtype("float32") if is_float(dtype) and dtype.itemsize == 2 else dtype


def floats_as(op: Emitter, values: Any, dtype: DType) -> Any:
    """Cast the float tensors in a nest, which keep their masks. A dtype that is no float casts nothing."""

    def cast(x: Value) -> Value:
        is_other_float = is_float(dtype) and is_float(x.dtype) and x.dtype != dtype
        return with_mask(op.cast(x, dtype), mask_of(x)) if is_other_float else x

    return each_tensor(cast, values)


def each_tensor(function: Callable[[Value], Value], nest: Any) -> Any:
    if isinstance(nest, list | tuple):
        return type(nest)(each_tensor(function, item) for item in nest)
    if isinstance(nest, dict):
        return {key: each_tensor(function, item) for key, item in nest.items()}
    return function(nest) if isinstance(nest, Value) else nest
