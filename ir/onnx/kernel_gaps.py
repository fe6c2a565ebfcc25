"""Other ways to compute what onnxruntime's CPU provider has no kernel for, or gets wrong.

They are written against any `Several`, so that an exported graph and a direct call agree.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.ir.onnx.schemas import Schema

Several = Callable[..., list[Any]]  # (op_type, output count, *inputs, **attributes) -> outputs
Op = Callable[..., Any]  # the same, for one output


def _through(wider: str, dtypes: str) -> dict[str, str]:
    return dict.fromkeys(dtypes.split(), wider)


# Dtypes to run in a wider one. Operators that only move values may take any of the same width.
_WIDER: dict[str, dict[str, str]] = {
    op_type: gaps
    for op_types, gaps in {
        "Add Sub Mul Less Greater LessOrEqual GreaterOrEqual": _through("int32", "bool"),
        "Max Min": _through("int32", "bool int16 uint16"),
        "ArgMax ArgMin TopK": _through("int32", "bool int16 uint16") | {"uint32": "int64"},
        "ReduceMax ReduceMin": _through("int32", "int16 uint16") | {"uint32": "int64"},
        "CumSum MatMul Pow ReduceProd ReduceSum": _through("int32", "int8 uint8 int16 uint16"),
        "Pad Relu": _through("int32", "int16 uint16"),
        "Trilu": _through("int32", "int8 uint8 int16 uint16 uint32") | {"uint64": "int64"},
        "Where": _through("int32", "bool int16 uint16") | {"uint64": "int64"},
    }.items()
    for op_type in op_types.split()
}


# The vectorised int64 kernels compare the low 32 bits as if they had a sign, and sums go through float64.


def _extremum(comparison: str, op: Op, *inputs: Any) -> Any:
    return functools.reduce(lambda a, b: op("Where", op(comparison, a, b), a, b), inputs)


def _clip(op: Op, x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else op("Max", x, low)
    return x if high is None else op("Min", x, high)


def _sign(op: Op, x: Any) -> Any:
    return op("Sub", op("Cast", op("Greater", x, 0), to="int64"), op("Cast", op("Less", x, 0), to="int64"))


def _halves(op: Op, x: Any) -> tuple[Any, Any]:
    """Return x / 2^32 and the remainder, as float64s, which hold them exactly."""
    high = op("Div", x, 2**32)
    return op("Cast", high, to="float64"), op("Cast", op("Sub", x, op("Mul", high, 2**32)), to="float64")


def _joined(op: Op, high: Any, low: Any) -> Any:
    return op("Add", op("Mul", op("Cast", high, to="int64"), 2**32), op("Cast", low, to="int64"))


def _reduce_sum(op: Op, x: Any, axes: Any = None, **attributes: Any) -> Any:
    return _joined(op, *(op("ReduceSum", half, axes, **attributes) for half in _halves(op, x)))


def _reduce_extremum(op_type: str, op: Op, x: Any, axes: Any = None, **attributes: Any) -> Any:
    worst, of_nothing = (-math.inf, -(2**63)) if op_type == "ReduceMax" else (math.inf, 2**63 - 1)
    high, low = _halves(op, x)
    contenders = op(
        "Where", op("Equal", high, op(op_type, high, axes, **{**attributes, "keepdims": 1})), low, worst
    )
    high, low = (op(op_type, half, axes, **attributes) for half in (high, contenders))
    return op("Where", op("Equal", op("Size", x), 0), of_nothing, _joined(op, high, low))


def _leaky_relu(op: Op, x: Any, alpha: float = 0.01) -> Any:
    return op("Where", op("Less", x, 0), op("Mul", x, alpha), x)


def _elu(op: Op, x: Any, alpha: float = 1.0) -> Any:
    return op("Where", op("Less", x, 0), op("Mul", op("Sub", op("Exp", x), 1), alpha), x)


def _hard_sigmoid(op: Op, x: Any, alpha: float = 0.2, beta: float = 0.5) -> Any:
    return op("Clip", op("Add", op("Mul", x, alpha), beta), 0, 1)


def _softplus(op: Op, x: Any) -> Any:
    return op("Add", op("Relu", x), op("Log", op("Add", op("Exp", op("Neg", op("Abs", x))), 1)))


def _rank(x: Any) -> int | None:
    shape = x.shape if isinstance(x, np.ndarray) else x.type.shape
    return None if shape is None else len(shape)


def _product_with_vector(op: Op, a: Any, b: Any) -> Any:
    """onnxruntime fuses a Transpose into a MatMul, then ignores it if the other side is a vector."""
    if _rank(b) == 1:
        return op("Squeeze", op("MatMul", a, op("Unsqueeze", b, [1])), [-1])
    return op("Squeeze", op("MatMul", op("Unsqueeze", a, [0]), b), [-2])


_REWRITES: dict[tuple[str, str], Callable[..., Any]] = {
    ("Max", "int64"): functools.partial(_extremum, "Greater"),
    ("Min", "int64"): functools.partial(_extremum, "Less"),
    ("Clip", "int64"): _clip,
    ("Relu", "int64"): lambda op, x: op("Max", x, 0),
    ("Sign", "int64"): _sign,
    ("ReduceSum", "int64"): _reduce_sum,
    ("ReduceMax", "int64"): functools.partial(_reduce_extremum, "ReduceMax"),
    ("ReduceMin", "int64"): functools.partial(_reduce_extremum, "ReduceMin"),
    ("Elu", "float64"): _elu,
    ("GlobalAveragePool", "float64"): lambda op, x: op("ReduceMean", x, list(range(2, len(x.shape)))),
    ("HardSigmoid", "float64"): _hard_sigmoid,
    ("HardSwish", "float64"): lambda op, x: op("Mul", x, _hard_sigmoid(op, x, 1 / 6)),
    ("LeakyRelu", "float64"): _leaky_relu,
    ("PRelu", "float64"): _leaky_relu,
    ("Softplus", "float64"): _softplus,
}
_AFFECTED = {*_WIDER, *(op_type for op_type, _ in _REWRITES)}


def work_around(
    several: Several, schema: Schema, count: int, inputs: Sequence[Any], attributes: Mapping[str, Any]
) -> list[Any] | None:
    """Return the operator's results, computed another way, or None if its own kernel will do."""
    if schema.name not in _AFFECTED:
        return None
    data = [i for i, x in enumerate(inputs) if x is not None and schema.input_constraint(i) == "T"]
    dtype = inputs[data[0]].dtype if data else None
    if dtype is None or any(inputs[i].dtype != dtype for i in data):
        return None  # for inference to refuse

    def op(op_type: str, *operands: Any, **keywords: Any) -> Any:
        return several(op_type, 1, *operands, **keywords)[0]

    if schema.name == "MatMul" and 1 in map(_rank, inputs):
        return [_product_with_vector(op, *inputs)]
    if rewrite := _REWRITES.get((schema.name, dtype.name)):
        return [rewrite(op, *inputs, **attributes)]
    if wider := _WIDER.get(schema.name, {}).get(dtype.name):
        wide = [op("Cast", x, to=wider) if i in data else x for i, x in enumerate(inputs)]
        results = enumerate(several(schema.name, count, *wide, **attributes))
        return [op("Cast", y, to=dtype) if schema.output_constraint(i) == "T" else y for i, y in results]
    return None
