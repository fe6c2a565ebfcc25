"""Gradients of matrix products, softmax and normalization."""

from __future__ import annotations

from collections.abc import Callable

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, register_gradient, shaped_like, unbroadcast
from graphferry.ir.variable import Variable


def _transposed(x: Variable) -> Variable:
    return ops.transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


@register_gradient("MatMul")
def _matmul(s: Step) -> Variable:
    a, b, g = s.x, s.input(1), s.g
    if b.rank == 1:
        b, g = b[:, None], g[..., None]
    if a.rank == 1:
        a, g = a[None, :], g[..., None, :]
    if s.wrt == 1 and b.rank == 2:  # one product over all rows, not one for each item of the batch
        result = _transposed(ops.flatten(a, axis=-1)) @ ops.flatten(g, axis=-1)
    else:
        result = unbroadcast(_transposed(a) @ g, b) if s.wrt else unbroadcast(g @ _transposed(b), a)
    return shaped_like(result, s.input(s.wrt)) if s.input(s.wrt).rank == 1 else result


@register_gradient("Gemm")
def _gemm(s: Step) -> Variable:
    if s.wrt == 2:
        return unbroadcast(s.g * s.attributes.get("beta", 1.0), s.input(2))
    flipped = s.attributes.get("transA"), s.attributes.get("transB")
    a, b = (_transposed(s.input(i)) if flipped[i] else s.input(i) for i in (0, 1))
    result = (_transposed(a) @ s.g if s.wrt else s.g @ _transposed(b)) * s.attributes.get("alpha", 1.0)
    return _transposed(result) if flipped[s.wrt] else result


@register_gradient("Softmax")
def _softmax(s: Step) -> Variable:
    return s.y * (s.g - ops.reduce_sum(s.g * s.y, [s.attributes.get("axis", -1)]))


@register_gradient("LogSoftmax")
def _log_softmax(s: Step) -> Variable:
    return s.g - ops.exp(s.y) * ops.reduce_sum(s.g, [s.attributes.get("axis", -1)])


@register_gradient("LayerNormalization")
def _layer_normalization(s: Step) -> Variable:
    if s.wrt == 2:
        return unbroadcast(s.g, s.input(2))
    axes = list(range(s.attributes.get("axis", -1) % s.x.rank, s.x.rank))
    centred = s.x - ops.reduce_mean(s.x, axes)
    deviation = ops.sqrt(ops.reduce_mean(centred * centred, axes) + s.attributes.get("epsilon", 1e-5))
    normalized = centred / deviation
    if s.wrt == 1:
        return unbroadcast(s.g * normalized, s.input(1))
    g = s.g * s.input(1)
    return (g - ops.reduce_mean(g, axes) - normalized * ops.reduce_mean(g * normalized, axes)) / deviation


@register_gradient("BatchNormalization")
def _batch_normalization(s: Step) -> Variable:
    if s.attributes.get("training_mode"):
        raise GraphferryError("training_mode=1 has no gradient. Use ir.nn.batch_norm")
    scale, _, mean, variance = (ops.reshape(s.input(i), [-1] + [1] * (s.x.rank - 2)) for i in range(1, 5))
    inverse = 1 / ops.sqrt(variance + s.attributes.get("epsilon", 1e-5))
    if s.wrt == 0:
        return s.g * (scale * inverse)
    slopes: dict[int, Callable[[], Variable | int]] = {
        1: lambda: (s.x - mean) * inverse,
        2: lambda: 1,
        3: lambda: -scale * inverse,
        4: lambda: (s.x - mean) * (-0.5 * scale * inverse * inverse * inverse),
    }
    return ops.reduce_sum(s.g * slopes[s.wrt](), [0, *range(2, s.x.rank)], keepdims=0)
