"""The functions, activations and normalizations that have no float64 kernel, to float64's accuracy."""

from __future__ import annotations

import functools
import math

from graphferry.ir.onnx.formulas import erfc_of_size, expm1, log1p, polynomial
from graphferry.ir.onnx.kernel_gaps.terms import Op, Rewrite, Rewrites, Term

_LARGE = 1e9  # whose square is not changed by adding 1


def _atan(op: Op, x: Term) -> Term:
    """The float32 answer is off by so little that its error equals that error's tangent."""
    x = op.Clip(x, -1e30, 1e30)
    rough = op.Atan(x.to("float32")).to("float64")
    sine, cosine = op.Sin(rough), op.Cos(rough)
    return rough + (x * cosine - sine) / (cosine + x * sine)


def _cosh(op: Op, x: Term) -> Term:
    root = op.Exp(op.Abs(x) * 0.5)  # exp(|x|) overflows before cosh does
    return root * 0.5 * root + 0.5 / (root * root)


def _asinh(op: Op, x: Term) -> Term:
    size = op.Abs(x)
    near = log1p(op, size + x * x / (1 + op.Sqrt(1 + x * x)))
    return op.Sign(x) * op.Where(size > _LARGE, op.Log(size) + math.log(2), near)


def _acosh(op: Op, x: Term) -> Term:
    near = log1p(op, x - 1 + op.Sqrt(x - 1) * op.Sqrt(x + 1))
    return op.Where(x > _LARGE, op.Log(x) + math.log(2), near)


def _erf(op: Op, x: Term) -> Term:
    taylor = [2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(9)]
    return op.Where(op.Abs(x) < 0.25, x * polynomial(x * x, taylor), op.Sign(x) * (1 - erfc_of_size(op, x)))


def _gelu(op: Op, x: Term, approximate: str = "none") -> Term:
    if approximate == "tanh":
        return x * 0.5 * (1 + op.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)))
    tail = erfc_of_size(op, x * math.sqrt(0.5)) * 0.5
    return x * op.Where(x < 0, tail, 1 - tail)


def _leaky_relu(op: Op, x: Term, alpha: Term | float = 0.01) -> Term:
    return op.Where(x < 0, x * alpha, x)


def _elu(op: Op, x: Term, alpha: float = 1.0) -> Term:
    return op.Where(x < 0, expm1(op, x) * alpha, x)


def _selu(op: Op, x: Term, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Term:
    return _elu(op, x, alpha) * gamma


def _hard_sigmoid(op: Op, x: Term, alpha: float = 0.2, beta: float = 0.5) -> Term:
    return op.Clip(x * alpha + beta, 0, 1)


def _softplus(op: Op, x: Term) -> Term:
    return op.Relu(x) + log1p(op, op.Exp(-op.Abs(x)))


def _over_space(op_type: str, op: Op, x: Term) -> Term:
    return op.one(op_type, x, list(range(2, x.rank)))


def _instance_normalization(op: Op, x: Term, scale: Term, bias: Term, epsilon: float = 1e-5) -> Term:
    centred = x - op.GlobalAveragePool(x)
    scale, bias = (op.Reshape(y, [-1] + [1] * (x.rank - 2)) for y in (scale, bias))
    return centred / op.Sqrt(op.GlobalAveragePool(centred * centred) + epsilon) * scale + bias


def _lrn(op: Op, x: Term, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Term:
    squares = op.Pad(x * x, [(size - 1) // 2, size // 2], None, [1])
    channels = op.Shape(x, start=1, end=2)
    total = functools.reduce(Term.__add__, (op.Slice(squares, [i], channels + i, [1]) for i in range(size)))
    return x * op.Exp(op.Log(total * (alpha / size) + bias) * -beta)


def _passes_for(x: Term, neutral: int) -> bool:
    """onnxruntime drops `+ c` and `* c` where c, rounded to float32, would change nothing."""
    if x.constant is None or x.constant.size != 1:
        return False
    return bool(0 < abs(x.constant.item() - neutral) < (1.2e-7 if neutral else 1.5e-45))


def _add(op: Op, a: Term, b: Term) -> Term | None:
    tiny, other = (a, b) if _passes_for(a, 0) else (b, a)
    return tiny - (-other) if _passes_for(tiny, 0) and other.constant is None else None


def _mul(op: Op, a: Term, b: Term) -> Term | None:
    near_one, other = (a, b) if _passes_for(a, 1) else (b, a)
    return -other * -near_one if _passes_for(near_one, 1) and other.constant is None else None


_BY_OPERATOR: dict[str, Rewrite] = {
    "Add": _add,
    "Sub": lambda op, a, b: _add(op, a, -b) if _passes_for(b, 0) else None,
    "Mul": _mul,
    "Div": lambda op, a, b: -a / -b if _passes_for(b, 1) else None,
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
REWRITES: Rewrites = {(op_type, "float64"): rewrite for op_type, rewrite in _BY_OPERATOR.items()}
