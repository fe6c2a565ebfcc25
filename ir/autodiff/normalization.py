"""Gradients of normalization."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphferry.ir import ops
from graphferry.ir.autodiff.elementwise import cast_like
from graphferry.ir.autodiff.registry import Step, register_gradient, shaped_like, unbroadcast
from graphferry.ir.variable import Variable


class _Standardized:
    """`x` with a mean of 0 and a variance of 1 over some axes."""

    def __init__(self, s: Step, x: Variable, axes: Sequence[int]) -> None:
        self._axes = list(axes)
        centred = x - self._mean(x)
        self._deviation = ops.sqrt(self._mean(centred * centred) + s.attributes.get("epsilon", 1e-5))
        self.value = centred / self._deviation

    def _mean(self, x: Variable) -> Variable:
        return ops.reduce_mean(x, self._axes, noop_with_empty_axes=1)

    def back(self, g: Variable) -> Variable:
        return (g - self._mean(g) - self.value * self._mean(g * self.value)) / self._deviation


def _by_channel(s: Step, position: int) -> Variable:
    return ops.reshape(s.input(position), [-1] + [1] * (s.x.rank - 2))


def _summed_by_channel(g: Variable) -> Variable:
    return ops.reduce_sum(g, [0, *range(2, g.rank)], keepdims=0)


def _scaled_by_channel(s: Step, x: Variable, axes: Sequence[int]) -> Variable:
    """It standardizes `x`, which is its input in some shape, then scales and shifts each channel."""
    if s.wrt == 2:
        return _summed_by_channel(s.g)
    standardized = _Standardized(s, x, axes)
    if s.wrt == 1:
        return _summed_by_channel(s.g * shaped_like(standardized.value, s.x))
    return shaped_like(standardized.back(shaped_like(s.g * _by_channel(s, 1), x)), s.x)


@register_gradient("LayerNormalization")
def _layer_normalization(s: Step) -> Variable:
    if s.wrt == 2:
        return unbroadcast(s.g, s.input(2))
    standardized = _Standardized(s, s.x, range(s.attributes.get("axis", -1) % s.x.rank, s.x.rank))
    return unbroadcast(s.g * standardized.value, s.input(1)) if s.wrt else standardized.back(s.g * s.input(1))


@register_gradient("InstanceNormalization")
def _instance_normalization(s: Step) -> Variable:
    return _scaled_by_channel(s, s.x, range(2, s.x.rank))


@register_gradient("GroupNormalization")
def _group_normalization(s: Step) -> Variable:
    return _scaled_by_channel(s, ops.reshape(s.x, [0, s.attributes["num_groups"], -1]), [2])


@register_gradient("BatchNormalization")
def _batch_normalization(s: Step) -> Variable:
    if s.attributes.get("training_mode"):
        return _scaled_by_channel(s, s.x, [0, *range(2, s.x.rank)]) if s.wrt < 3 else s.input(s.wrt) * 0
    scale, _, mean, variance = (cast_like(_by_channel(s, i), s.x) for i in range(1, 5))
    inverse = 1 / ops.sqrt(variance + s.attributes.get("epsilon", 1e-5))
    if s.wrt == 0:
        return s.g * (scale * inverse)
    slopes: dict[int, Callable[[], Variable | int]] = {
        1: lambda: (s.x - mean) * inverse,
        2: lambda: 1,
        3: lambda: -scale * inverse,
        4: lambda: (s.x - mean) * (-0.5 * scale * inverse * inverse * inverse),
    }
    return cast_like(_summed_by_channel(s.g * slopes[s.wrt]()), s.input(s.wrt))


@register_gradient("MeanVarianceNormalization")
def _mean_variance_normalization(s: Step) -> Variable:
    standardized = _Standardized(
        replace(s, attributes={"epsilon": 1e-18}), s.x, s.attributes.get("axes", (0, 2, 3))
    )
    return standardized.back(s.g)


@register_gradient("LpNormalization")
def _lp_normalization(s: Step) -> Variable:
    axes, is_l1 = [s.attributes.get("axis", -1)], s.attributes.get("p", 2) == 1
    norm = ops.reduce_l1(s.x, axes) if is_l1 else ops.reduce_l2(s.x, axes)
    slope = ops.sign(s.x) if is_l1 else s.y
    return (s.g - slope * ops.reduce_sum(s.g * s.y, axes)) / ops.where(norm == 0, 1, norm)


@register_gradient("LRN")
def _local_response(s: Step) -> Variable:
    size: int = s.attributes["size"]
    beta: float = s.attributes.get("beta", 0.75)
    scale: float = s.attributes.get("alpha", 1e-4) / size

    def neighbours(x: Variable, before: int) -> Variable:
        padded = ops.pad(x, [before, size - 1 - before], None, [1])
        parts = [padded[:, start : start + 1 - size or None] for start in range(size)]
        return sum(parts[1:], parts[0])

    base: Variable = neighbours(s.x * s.x, (size - 1) // 2) * scale + s.attributes.get("bias", 1.0)
    return s.g * base**-beta - 2 * scale * beta * s.x * neighbours(s.g * s.y / base, size // 2)
