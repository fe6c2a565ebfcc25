"""Round a layer's weights to int8, with one step for each of its outputs."""

from __future__ import annotations

import numpy as np
from onnx_ir import Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive
from graphferry.exporter.rewrites.matching import is_float32
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.types import Array
from graphferry.ir.weights import Weight, read

INT8 = np.dtype("int8")
TOP_LEVEL = 127
TINY = np.finfo("float32").tiny
MOST_TERMS = 1 << 16  # in one sum; more could overflow int32


def can_round(value: Value | None) -> bool:
    """Whether it is a float32 constant that fits in memory, and is finite with room to be scaled."""
    weight = weight_of(value)
    if value is None or weight is None or not is_float32(value) or not can_derive_from(weight):
        return False
    return bool(np.abs(read(weight)).max(initial=0) < np.finfo("float32").max / 16)


def steps_of(matrix: Array) -> Array:
    """Return for each output, a column of terms, the finest step with which no kernel saturates.

    Without VNNI, x86 adds each pair of products in 16 bits, so the levels of two neighbours may add up to 128
    at most. That leaves 7 bits to a column whose largest weights are neighbours, and up to 8 to the others.
    """
    pairs = matrix[:-1:2] + matrix[1::2]
    peaks = np.maximum(np.abs(matrix).max(axis=0), np.abs(pairs).max(axis=0, initial=0))
    steps: Array = np.maximum(peaks / np.float32(TOP_LEVEL), TINY)
    return steps


def levels_of(weight: Weight, steps: Array) -> Weight:
    """`steps` broadcast to the weight."""
    return derive(lambda array: np.rint(array / steps), weight, dtype=INT8)


def error_power(matrix: Array, input_power: float, input_step_squared: float) -> float:
    """Return the mean square of an output's error. Rounding to a step adds a twelfth of its square."""
    from_inputs = input_step_squared * np.mean(np.square(matrix, dtype="float64"))
    from_weights = input_power * np.mean(np.square(steps_of(matrix), dtype="float64"))
    return float(len(matrix) * (from_inputs + from_weights) / 12)
