"""Gradients of matrix products and softmax."""

from __future__ import annotations

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, register_gradient, shaped_like, unbroadcast
from graphferry.ir.variable import Variable


def _transposed(x: Variable) -> Variable:
    return ops.transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


@register_gradient("MatMul")
def _matmul(s: Step) -> Variable:
    a, b, g = s.x, s.input(1), s.g
    if b.rank == 2:  # one product over all rows, not one for each item of the batch
        if s.wrt == 0:
            return g @ _transposed(b)
        return ops.transpose(ops.flatten(a, axis=-1), perm=[1, 0]) @ ops.flatten(g, axis=-1)
    if b.rank == 1:
        b, g = b[:, None], g[..., None]
    if a.rank == 1:
        a, g = a[None, :], g[..., None, :]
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
