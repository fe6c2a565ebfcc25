"""Integer kernels.

The vectorised int64 ones compare the low 32 bits as if they had a sign, and sums go through float64.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from graphferry.ir.onnx.kernel_gaps.terms import Op, Rewrites, Term, for_each

_UNSIGNED = "uint8 uint16 uint32 uint64"


def _extremum(comparison: str, op: Op, *inputs: Term) -> Term:
    return functools.reduce(lambda a, b: op.Where(op.one(comparison, a, b), a, b), inputs)


def _clip(op: Op, x: Term, low: Term | None = None, high: Term | None = None) -> Term:
    x = x if low is None else op.Max(x, low)
    return x if high is None else op.Min(x, high)


def _halves(x: Term) -> tuple[Term, Term]:
    """Return x / 2^32 and the remainder, as float64s, which hold them exactly."""
    high = x / 2**32
    return high.to("float64"), (x - high * 2**32).to("float64")


def _joined(high: Term, low: Term) -> Term:
    return high.to("int64") * 2**32 + low.to("int64")


def _reduce_sum(op: Op, x: Term, axes: Term | None = None, **attributes: Any) -> Term:
    return _joined(*(op.ReduceSum(half, axes, **attributes) for half in _halves(x)))


def _wrapping_sum(op: Op, x: Term, axes: Term | None = None, **attributes: Any) -> Term:
    """The int32 kernel saturates. So would two casts in a row, which onnxruntime merges."""
    total = op.ReduceSum(x.to("float64"), axes, **attributes).to("int64")
    return op.BitwiseAnd(total, 2**32 - 1).to(x.dtype)


def _reduce_extremum(op_type: str, op: Op, x: Term, axes: Term | None = None, **attributes: Any) -> Term:
    worst, of_nothing = (-math.inf, -(2**63)) if op_type == "ReduceMax" else (math.inf, 2**63 - 1)
    high, low = _halves(x)
    contenders = op.Where(
        op.Equal(high, op.one(op_type, high, axes, **{**attributes, "keepdims": 1})), low, worst
    )
    high, low = (op.one(op_type, half, axes, **attributes) for half in (high, contenders))
    return op.Where(op.Equal(op.Size(x), 0), of_nothing, _joined(high, low))


def _flipped(op: Op, x: Term) -> Term:
    """Map uint64s to int64s in the same order, or back."""
    return op.BitwiseXor(x.to("uint64"), 2**63).to("int64" if x.dtype == "uint64" else "uint64")


def _in_signed_order(op_type: str, op: Op, x: Term, *others: Term, **attributes: Any) -> Term:
    y = op.one(op_type, _flipped(op, x), *others, **attributes)
    return y if op_type.startswith("Arg") else _flipped(op, y)


def _top_k(op: Op, x: Term, k: Term, **attributes: Any) -> list[Term]:
    values, indices = op.several("TopK", 2, _flipped(op, x), k, **attributes)
    return [_flipped(op, values), indices]


REWRITES: Rewrites = {
    **for_each("Max", "int64 uint64", functools.partial(_extremum, "Greater")),
    **for_each("Min", "int64 uint64", functools.partial(_extremum, "Less")),
    **for_each("Clip", "int64 uint64", _clip),
    **for_each("Relu", "int64 " + _UNSIGNED, lambda op, x: op.Max(x, 0)),
    **for_each("Neg", _UNSIGNED, lambda op, x: 0 - x),
    ("Sign", "int64"): lambda op, x: (x > 0).to("int64") - (x < 0).to("int64"),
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
