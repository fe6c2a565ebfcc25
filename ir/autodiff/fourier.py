"""Gradients of Fourier transforms. A complex tensor has its two parts along its last axis."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.movement import positions_in, summed_into
from graphferry.ir.autodiff.registry import Step, register_gradient
from graphferry.ir.building import builder
from graphferry.ir.variable import Variable


def _fitted(x: Variable, length: Variable, axis: Variable) -> Variable:
    """Cut an axis, or fill it up with zeros."""
    extra = length - ops.gather(ops.shape(x), axis)
    return ops.pad(x, ops.concat([0], extra[None], axis=0), None, axis[None])


def _transposed(g: Variable, length: Variable, axis: Variable, *, inverse: bool) -> Variable:
    """The transpose of a transform is the other one, but for its factor."""
    other = ops.dft(_fitted(g, length, axis), None, axis, inverse=int(not inverse))
    count = ops.cast(length, to=g.dtype)
    return other / count if inverse else other * count


@register_gradient("DFT")
def _dft(s: Step) -> Variable:
    inverse = bool(s.attributes.get("inverse"))
    if inverse and s.attributes.get("onesided"):
        raise GraphferryError("the inverse of a one-sided transform has no gradient")
    axis = builder.constant(-2) if s.optional(2) is None else s.input(2)
    size = ops.gather(ops.shape(s.x), axis)
    length = size if s.optional(1) is None else ops.cast(s.input(1), to="int64")
    g = _fitted(_transposed(s.g, length, axis, inverse=inverse), size, axis)
    return ops.slice(g, [0], ops.shape(s.x, start=-1), [-1])


@register_gradient("STFT")
def _stft(s: Step) -> Variable:
    window, hop = s.optional(2), ops.cast(s.input(1), to="int64")
    length = ops.cast(s.input(3), to="int64") if window is None else ops.size(window)
    taps = ops.range(0, ops.shape(s.y)[1], 1)[:, None] * hop + ops.range(0, length, 1)
    of_frames = _transposed(s.g, length, builder.constant(2), inverse=False)
    of_frames = ops.slice(of_frames, [0], ops.shape(s.x, start=-1), [-1])
    if s.wrt == 2:
        return ops.reduce_sum(of_frames * ops.gather(s.x, taps, axis=1), [0, 1, 3], keepdims=0)
    weighed = of_frames if window is None else of_frames * window[:, None]
    return summed_into(s.x, ops.gather(positions_in(s.x), taps, axis=1), weighed)
