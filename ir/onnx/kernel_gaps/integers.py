"""Integer kernels.

The vectorised int64 ones compare the low 32 bits as if they had a sign, and sums go through float64.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.kernel_gaps.table import Table, for_each

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_UNSIGNED = "uint8 uint16 uint32 uint64"


def _extremum(comparison: str, op: Emitter, *inputs: Value) -> Value:
    return functools.reduce(lambda a, b: op.Where(op.apply(comparison, a, b), a, b), inputs)


def _clip(op: Emitter, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    x = x if low is None else op.Max(x, low)
    return x if high is None else op.Min(x, high)


def _halves(op: Emitter, x: Value) -> tuple[Value, Value]:
    """Return x / 2^32 and the remainder, as float64s, which hold them exactly."""
    high = x / 2**32
    return op.cast(high, "float64"), op.cast(x - high * 2**32, "float64")


def _joined(op: Emitter, high: Value, low: Value) -> Value:
    return op.cast(high, "int64") * 2**32 + op.cast(low, "int64")


def _reduce_sum(op: Emitter, x: Value, axes: Value | None = None, **attributes: Any) -> Value:
    return _joined(op, *(op.ReduceSum(half, axes, **attributes) for half in _halves(op, x)))


def _wrapping_sum(op: Emitter, x: Value, axes: Value | None = None, **attributes: Any) -> Value:
    """The int32 kernel saturates. So would two casts in a row, which onnxruntime merges."""
    total = op.cast(op.ReduceSum(op.cast(x, "float64"), axes, **attributes), "int64")
    return op.cast(op.Mod(total, 2**32), x.dtype)


def _reduce_extremum(
    op_type: str, op: Emitter, x: Value, axes: Value | None = None, **attributes: Any
) -> Value:
    worst, of_nothing = (-math.inf, -(2**63)) if op_type == "ReduceMax" else (math.inf, 2**63 - 1)
    high, low = _halves(op, x)
    contenders = op.Where(
        op.Equal(high, op.apply(op_type, high, axes, **{**attributes, "keepdims": 1})), low, worst
    )
    high, low = (op.apply(op_type, half, axes, **attributes) for half in (high, contenders))
    return op.Where(op.Equal(op.Size(x), 0), of_nothing, _joined(op, high, low))


def _flipped(op: Emitter, x: Value) -> Value:
    """Map uint64s to int64s in the same order, or back."""
    return op.cast(op.BitwiseXor(op.cast(x, "uint64"), 2**63), "int64" if x.dtype == "uint64" else "uint64")


def _in_signed_order(op_type: str, op: Emitter, x: Value, *others: Value, **attributes: Any) -> Value:
    y = op.apply(op_type, _flipped(op, x), *others, **attributes)
    return y if op_type.startswith("Arg") else _flipped(op, y)


def _top_k(op: Emitter, x: Value, k: Value, **attributes: Any) -> list[Value]:
    values, indices = op.several("TopK", 2, _flipped(op, x), k, **attributes)
    return [_flipped(op, values), indices]


def _divide(op: Emitter, a: Value, b: Value) -> Value:
    """The quotient of the lowest integer wraps round to itself, as in TensorFlow."""
    if b.constant is None and b.type.shape and b.type.shape == a.type.shape:  # fewer passes over a large b
        return a / op.Where(op.Equal(a, np.iinfo(a.dtype).min) & op.Equal(b, -1), 1, b)
    sign = op.Where(op.Equal(b, -1), op.constant(-1, b.dtype), 1)
    return (a * sign) / (b * sign)


def _modulo(op: Emitter, a: Value, b: Value) -> Value:
    return a % op.Where(op.Equal(b, -1), 1, b)


WITHOUT_MINUS_ONE = {"Div": _divide, "Mod": _modulo}


def _by_constant(op_type: str, op: Emitter, a: Value, b: Value, fmod: int = 0) -> Value | None:
    """The lowest integer over -1 would kill the process as it is folded. An export guards other divisors."""
    if fmod or b.constant is None or not (b.constant == -1).any():
        return None
    return WITHOUT_MINUS_ONE[op_type](op, a, b)


TABLE: Table = {
    **for_each("Div", "int32 int64", functools.partial(_by_constant, "Div")),
    **for_each("Mod", "int32 int64", functools.partial(_by_constant, "Mod")),
    **for_each("Max", "int64 uint64", functools.partial(_extremum, "Greater")),
    **for_each("Min", "int64 uint64", functools.partial(_extremum, "Less")),
    **for_each("Clip", "int64 uint64", _clip),
    **for_each("Relu", "int64 " + _UNSIGNED, lambda op, x: op.Max(x, 0)),
    **for_each("Neg", _UNSIGNED, lambda op, x: 0 - x),
    ("Sign", "int64"): lambda op, x: op.cast(x > 0, "int64") - op.cast(x < 0, "int64"),
    ("ReduceSum", "int32"): _wrapping_sum,
    ("ReduceSum", "int64"): _reduce_sum,
    ("TopK", "uint64"): _top_k,
    ("ReduceMax", "int64"): functools.partial(_reduce_extremum, "ReduceMax"),
    ("ReduceMin", "int64"): functools.partial(_reduce_extremum, "ReduceMin"),
    **{
        (op_type, "uint64"): functools.partial(_in_signed_order, op_type)
        for op_type in ("ArgMax", "ArgMin", "ReduceMax", "ReduceMin")
    },
}
