"""Activations that are spelled out, and arithmetic that looks idle."""

import math

import numpy as np

from optimizer.choices import any_number_type, clipped


def _biased(g):
    x = g.input(g.sizes(g.between(0, 3)))
    return x + g.usually(g.weight, g.input)(g.near(x.shape[-1:], x.shape)) if g.chance(0.4) else x


def _times_half(g, x, gate):
    x = g.rarely(x, g.input(x.shape))
    return g.usually(lambda: x * 0.5 * gate, lambda: x * gate * 0.5, lambda: x * (gate * 0.5))()


def gelu(g):
    """GeluFusion, BiasGeluFusion"""
    x = _biased(g)
    if g.chance(0.15):
        return g.Gelu(x, approximate=g.pick(None, "none", "tanh"))
    scaled = g.usually(lambda: x / g.rarely(math.sqrt(2), 1.4142, 1.41), lambda: x * math.sqrt(0.5))()
    return _times_half(g, x, g.Erf(scaled) + 1.0)


def fast_gelu(g):
    """FastGeluFusion, BiasGeluFusion"""
    x = _biased(g)
    root = math.sqrt(2 / math.pi)
    other = g.rarely(x, g.input(x.shape))
    cube = g.usually(lambda: g.Pow(x, 3.0), lambda: x * x * x)
    inner = g.pick(
        lambda: (x * 0.044715 * other + 1.0) * (x * root), lambda: (other + cube() * 0.044715) * root
    )()
    return _times_half(g, x, g.Tanh(inner) + 1.0)


def swish(g):
    """QuickGeluFusion, SwiGluFusion"""
    x = _biased(g)
    other = g.input(g.near(x.shape, x.shape))
    if x.rank and g.chance(0.3):
        both = g.input([*x.shape[:-1], 2 * x.shape[-1]])
        x, other = g.shuffled(g.several("Split", 2, both, axis=g.rarely(-1, 0), num_outputs=2))
    gate = g.usually(g.Sigmoid, g.HardSigmoid)(g.pick(lambda: x, lambda: x * g.pick(1.702, -3.0, 0.0))())
    y = g.rarely(x, other) * gate
    return y * other if g.chance(0.5) else y


def biased_softmax(g):
    """BiasSoftmaxFusion, BiasDropoutFusion"""
    x = g.input(g.sizes(g.between(1, 4)))
    total = x + g.input(g.near(x.shape[-1:], x.shape))
    if g.chance(0.5):
        return g.Softmax(total, axis=g.axis(total.rank))
    y, mask = g.several("Dropout", 2, total, g.pick(None, np.float32(0.5)))
    return [y + g.input(y.shape), mask][: g.usually(1, 2)]


def relu_clip(g):
    """FuseReluClip"""
    return clipped(g, g.Relu(g.input(g.sizes(2), g.usually(g.dtype, "int32", "int8", "int64"))))


def idle_arithmetic(g):
    """NoopElimination"""
    dtype = any_number_type(g)
    x = g.input(g.sizes(g.between(0, 3)), dtype, positive=True)
    op_type = g.pick("Add", "Sub", "Mul", "Div")
    neutral = 0 if op_type in ("Add", "Sub") else 1
    if x.dtype == "float64" and g.chance(0.5):
        neutral += 1e-9 if neutral else 1e-60
        x = x * 1e-60
    shape = g.usually([], [1], [1] * 4, [0], g.near([1], x.shape))
    return g.apply(op_type, x, g.constant(np.full(shape, neutral, dtype)))


def reciprocal(g):
    """DivMulFusion"""
    dtype = any_number_type(g)
    shape = g.sizes(g.between(0, 3))
    divisor = g.input(g.near(shape, shape), dtype, positive=True)
    factor = g.usually(g.input, g.weight)(shape, dtype)
    if divisor.dtype == "float32" and g.chance(0.1):
        divisor, factor = divisor * 1e-39, factor * 1e-30
    inverse = g.constant(np.ones(g.usually([], [1], [1, 1], [1] * 4, [0]), dtype)) / divisor
    return inverse * g.rarely(factor, inverse, divisor)


def negated_choice(g):
    """NotWhereFusion"""
    shape = g.sizes(2)
    dtype = g.usually(g.dtype, "int64", "uint8")
    negated = g.Not(g.input(g.near(shape, shape), "bool"))
    if g.chance(0.2):
        negated = g.Not(negated)
    return [g.Where(negated, g.input(shape, dtype), g.input(shape, dtype)) for _ in range(g.between(1, 2))]
