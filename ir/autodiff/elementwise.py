"""Gradients of operators that work element by element."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, unbroadcast
from graphferry.ir.variable import Variable


def _slope(op_type: str, slope: Callable[[Step], Variable]) -> None:
    register_gradient(op_type)(lambda s: s.g * slope(s))


def _broadcasting(op_type: str, *by_input: Callable[[Step], Variable]) -> None:
    """The last function serves any further inputs."""
    register_gradient(op_type)(
        lambda s: unbroadcast(by_input[min(s.wrt, len(by_input) - 1)](s), s.input(s.wrt))
    )


def _one_where(condition: Variable, s: Step) -> Variable:
    return ops.cast(condition, to=s.g.dtype)


def cast_like(x: Variable, like: Variable) -> Variable:
    return x if x.dtype == like.dtype else ops.cast(x, to=like.dtype)


def _bell(x: Variable) -> Variable:
    return ops.exp(-(x * x))


register_gradient("Identity")(lambda s: s.g)
register_gradient("Neg")(lambda s: -s.g)
register_gradient("Ceil", "EyeLike", "Floor", "Hardmax", "Round", "Sign")(lambda s: filled_like(s.x, 0))
register_gradient("Cast")(lambda s: cast_like(s.g, s.x))
register_gradient("CastLike")(lambda s: filled_like(s.input(1), 0) if s.wrt else cast_like(s.g, s.x))

_slope("Abs", lambda s: ops.sign(s.x))
_slope("Acos", lambda s: -1 / ops.sqrt(1 - s.x * s.x))
_slope("Acosh", lambda s: 1 / ops.sqrt(s.x * s.x - 1))
_slope("Asin", lambda s: 1 / ops.sqrt(1 - s.x * s.x))
_slope("Asinh", lambda s: 1 / ops.sqrt(s.x * s.x + 1))
_slope("Atan", lambda s: 1 / (1 + s.x * s.x))
_slope("Atanh", lambda s: 1 / (1 - s.x * s.x))
_slope("Cosh", lambda s: ops.sinh(s.x))
_slope("Cos", lambda s: -ops.sin(s.x))
_slope("Erf", lambda s: _bell(s.x) * (2 / math.sqrt(math.pi)))
_slope("Exp", lambda s: s.y)
_slope("Log", lambda s: 1 / s.x)
_slope("Reciprocal", lambda s: -(s.y * s.y))
_slope("Sigmoid", lambda s: s.y * (1 - s.y))
_slope("Sin", lambda s: ops.cos(s.x))
_slope("Sinh", lambda s: ops.cosh(s.x))
_slope("Softsign", lambda s: 1 / (1 + ops.abs(s.x)) ** 2)
_slope("Softplus", lambda s: ops.sigmoid(s.x))
_slope("Sqrt", lambda s: 0.5 / s.y)
_slope("Tan", lambda s: 1 + s.y * s.y)
_slope("Tanh", lambda s: 1 - s.y * s.y)
_slope("Relu", lambda s: _one_where(s.x > 0, s))
_slope("LeakyRelu", lambda s: ops.where(s.x > 0, filled_like(s.x, 1), s.attributes.get("alpha", 0.01)))
_slope("Elu", lambda s: ops.where(s.x > 0, 1, s.y + s.attributes.get("alpha", 1.0)))
_slope("Celu", lambda s: ops.where(s.x > 0, 1, s.y / s.attributes.get("alpha", 1.0) + 1))
_slope("Shrink", lambda s: _one_where(ops.abs(s.x) > s.attributes.get("lambd", 0.5), s))
_slope("ThresholdedRelu", lambda s: _one_where(s.x > s.attributes.get("alpha", 1.0), s))
_slope("HardSigmoid", lambda s: _one_where((s.y > 0) & (s.y < 1), s) * s.attributes.get("alpha", 0.2))
_slope("HardSwish", lambda s: ops.where(s.x >= 3, 1, ops.where(s.x <= -3, 0, s.x / 3 + 0.5)))

_broadcasting("Add", lambda s: s.g)
_broadcasting("Sum", lambda s: s.g)
_broadcasting("Mean", lambda s: s.g / len(s.inputs))
_broadcasting("Sub", lambda s: s.g, lambda s: -s.g)
_broadcasting("Mul", lambda s: s.g * s.input(1), lambda s: s.g * s.x)
_broadcasting("Div", lambda s: s.g / s.input(1), lambda s: -(s.g * s.y) / s.input(1))
_broadcasting("Mod", lambda s: s.g, lambda s: s.g * ops.round((s.y - s.x) / s.input(1)))
_broadcasting("Where", lambda s: ops.where(s.x, s.g, 0) if s.wrt == 1 else ops.where(s.x, 0, s.g))
_broadcasting("PRelu", lambda s: ops.where(s.x < 0, s.g * s.input(1), s.g), lambda s: s.g * ops.min(s.x, 0))


@register_gradient("Pow")
def _power(s: Step) -> Variable:
    exponent = cast_like(s.input(1), s.x)
    if s.wrt == 0:  # x to the power 0 is flat at 0 too, where the formula would give 0 times infinity
        return unbroadcast(s.g * exponent * s.x ** ops.where(exponent == 0, 1, exponent - 1), s.x)
    logarithm = ops.log(ops.where(s.x == 0, 1, s.x))
    return cast_like(unbroadcast(s.g * s.y * logarithm, s.input(1)), s.input(1))


@register_gradient("Max", "Min")
def _extremum(s: Step) -> Variable:
    """Inputs that tie share the gradient."""
    hits = [_one_where(s.input(i) == s.y, s) for i in range(len(s.inputs))]
    return unbroadcast(s.g * hits[s.wrt] / sum(hits[1:], hits[0]), s.input(s.wrt))


@register_gradient("Clip")
def _clip(s: Step) -> Variable:
    if s.wrt == 0:
        return s.g * _one_where(s.x == s.y, s)
    return unbroadcast(s.g * _one_where((s.x != s.y) & (s.y == s.input(s.wrt)), s), s.input(s.wrt))


@register_gradient("Gelu")
def _gelu(s: Step) -> Variable:
    x = s.x
    if s.attributes.get("approximate") == "tanh":
        scale, cubic = math.sqrt(2 / math.pi), 0.044715
        t = ops.tanh((x + cubic * x * x * x) * scale)
        return s.g * 0.5 * (1 + t + x * (1 - t * t) * (1 + 3 * cubic * x * x) * scale)
    z = x * math.sqrt(0.5)
    return s.g * (0.5 * (1 + ops.erf(z)) + z * _bell(z) / math.sqrt(math.pi))


@register_gradient("Selu")
def _selu(s: Step) -> Variable:
    alpha, gamma = s.attributes.get("alpha", 1.6732632), s.attributes.get("gamma", 1.050701)
    return s.g * ops.where(s.x > 0, gamma, s.y + alpha * gamma)


@register_gradient("Mish")
def _mish(s: Step) -> Variable:
    t = ops.tanh(ops.softplus(s.x))
    return s.g * (t + s.x * (1 - t * t) * ops.sigmoid(s.x))


@register_gradient("Dropout")
def _dropout(s: Step) -> Variable:
    s.only_for_first_input()
    if s.optional(2) is not None:
        raise GraphferryError("onnxruntime draws its mask. Use ir.nn.dropout")
    return s.g
