"""The functions, activations and normalizations that have no float64 kernel, to float64's accuracy."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.formulas import erfc_of_size, expm1, log1p, polynomial
from graphferry.ir.onnx.kernel_gaps.table import Table, WorkAround

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_LARGE = 1e9  # whose square is not changed by adding 1


def _atan(op: Emitter, x: Value) -> Value:
    """The float32 answer is off by so little that its error equals that error's tangent."""
    x = op.Clip(x, -1e30, 1e30)
    rough = op.cast(op.Atan(op.cast(x, "float32")), "float64")
    sine = op.Sin(rough)
    cosine = op.Cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def _cosh(op: Emitter, x: Value) -> Value:
    root = op.Exp(op.Abs(x) * 0.5)  # exp(|x|) overflows before cosh does
    return root * 0.5 * root + 0.5 / (root * root)


def _asinh(op: Emitter, x: Value) -> Value:
    size = op.Abs(x)
    near = log1p(op, size + x * x / (1 + op.Sqrt(1 + x * x)))
    return op.Sign(x) * op.Where(size > _LARGE, op.Log(size) + math.log(2), near)


def _acosh(op: Emitter, x: Value) -> Value:
    near = log1p(op, x - 1 + op.Sqrt(x - 1) * op.Sqrt(x + 1))
    return op.Where(x > _LARGE, op.Log(x) + math.log(2), near)


def _erf(op: Emitter, x: Value) -> Value:
    taylor = [2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(9)]
    return op.Where(op.Abs(x) < 0.25, x * polynomial(x * x, taylor), op.Sign(x) * (1 - erfc_of_size(op, x)))


def _gelu(op: Emitter, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return x * 0.5 * (1 + op.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))
    tail = erfc_of_size(op, x * math.sqrt(0.5)) * 0.5
    return x * op.Where(x < 0, tail, 1 - tail)


def _leaky_relu(op: Emitter, x: Value, alpha: Value | float = 0.01) -> Value:
    return op.Where(x < 0, x * alpha, x)


def _elu(op: Emitter, x: Value, alpha: float = 1.0) -> Value:
    return op.Where(x < 0, expm1(op, x) * alpha, x)


def _selu(
    op: Emitter, x: Value, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805
) -> Value:
    return _elu(op, x, alpha) * gamma


def _hard_sigmoid(op: Emitter, x: Value, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return op.Clip(x * alpha + beta, 0, 1)


def _softplus(op: Emitter, x: Value) -> Value:
    return op.Relu(x) + log1p(op, op.Exp(-op.Abs(x)))


def _over_space(op_type: str, op: Emitter, x: Value) -> Value:
    return op.apply(op_type, x, list(range(2, x.rank)))


def _instance_normalization(op: Emitter, x: Value, scale: Value, bias: Value, epsilon: float = 1e-5) -> Value:
    centred = x - op.GlobalAveragePool(x)
    scale, bias = (op.Reshape(y, [-1] + [1] * (x.rank - 2)) for y in (scale, bias))
    return centred / op.Sqrt(op.GlobalAveragePool(centred * centred) + epsilon) * scale + bias


def _lrn(
    op: Emitter, x: Value, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    squares = op.Pad(x * x, [(size - 1) // 2, size // 2], None, [1])
    channels = op.Shape(x, start=1, end=2)
    total = functools.reduce(Value.__add__, (op.Slice(squares, [i], channels + i, [1]) for i in range(size)))
    return x * op.Exp(op.Log(total * (alpha / size) + bias) * -beta)


_BY_OPERATOR: dict[str, WorkAround] = {
    "Acos": lambda op, x: _atan(op, op.Sqrt((1 - x) / (1 + x))) * 2,
    "Acosh": _acosh,
    "Asin": lambda op, x: _atan(op, x / op.Sqrt((1 - x) * (1 + x))),
    "Asinh": _asinh,
    "Atan": _atan,
    "Atanh": lambda op, x: op.Sign(x) * 0.5 * log1p(op, op.Abs(x) * 2 / (1 - op.Abs(x))),
    "Cosh": _cosh,
    "Elu": _elu,
    "Erf": _erf,
    "Gelu": _gelu,
    "GlobalAveragePool": functools.partial(_over_space, "ReduceMean"),
    "GlobalMaxPool": functools.partial(_over_space, "ReduceMax"),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda op, x: x * _hard_sigmoid(op, x, 1 / 6),
    "InstanceNormalization": _instance_normalization,
    "LRN": _lrn,
    "LeakyRelu": _leaky_relu,
    "Mean": lambda op, *inputs: op.Sum(*inputs) / len(inputs),
    "Mish": lambda op, x: x * op.Tanh(_softplus(op, x)),
    "PRelu": _leaky_relu,
    "Selu": _selu,
    "Sinh": lambda op, x: op.Tanh(x) * _cosh(op, x),
    "Softplus": _softplus,
    "Softsign": lambda op, x: x / (1 + op.Abs(x)),
    "Tan": lambda op, x: op.Sin(x) / op.Cos(x),
    "ThresholdedRelu": lambda op, x, alpha=1.0: op.Where(x > alpha, x, 0),
}
TABLE: Table = {(op_type, "float64"): compute for op_type, compute in _BY_OPERATOR.items()}
