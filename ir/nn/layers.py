"""The basic layers. Images are (batch, channels, height, width)."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.ir import ops, randomness
from graphferry.ir.building import builder, scopes
from graphferry.ir.nn.layer import known_size, layer, with_shape
from graphferry.ir.nn.lookups import sparse_matmul
from graphferry.ir.operator import ONNX, Operator, Role
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable

Pair = int | tuple[int, int]


def _pair(value: Pair) -> list[int]:
    return [value, value] if isinstance(value, int) else list(value)


def _glorot(shape: tuple[int, ...], fans: int, dtype: npt.DTypeLike) -> Variable:
    if min(shape) < 1:
        raise GraphferryError(f"a layer cannot have a weight of shape {shape}")
    bound = math.sqrt(6 / fans)
    return builder.new_weight("weight", randomness.generator().uniform(-bound, bound, shape).astype(dtype))


@layer
def linear(x: Variable, features: int, *, bias: bool = True, name: str | None = None) -> Variable:
    """Map the last axis to `features` values. `x` may be a sparse matrix."""
    width = known_size(x, -1)
    weight = _glorot((width, features), width + features, x.dtype)
    y = sparse_matmul(x, weight) if x.kind is Kind.SPARSE else x @ weight
    return y + builder.new_weight("bias", np.zeros(features, x.dtype)) if bias else y


def _grouped_channels(x: Variable, channels: int, groups: int) -> int:
    """Return the input's channels, if the groups divide both those and the output's."""
    given = known_size(x, 1)
    if given % groups or channels % groups:
        raise GraphferryError(f"{groups} groups do not divide {given} input and {channels} output channels")
    return given


@layer
def conv2d(
    x: Variable,
    channels: int,
    kernel_size: Pair,
    *,
    stride: Pair = 1,
    padding: Pair | Literal["same"] = 0,
    dilation: Pair = 1,
    groups: int = 1,
    bias: bool = True,
    name: str | None = None,
) -> Variable:
    given, kernel = _grouped_channels(x, channels, groups), _pair(kernel_size)
    if isinstance(padding, str):
        if padding != "same" or _pair(stride) != [1, 1]:
            raise GraphferryError(
                f"padding is a number, a pair, or 'same' with a stride of 1; not {padding!r}"
            )
        totals = [(size - 1) * spacing for size, spacing in zip(kernel, _pair(dilation), strict=True)]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    else:
        pads = _pair(padding) * 2
    weight = _glorot(
        (channels, given // groups, *kernel), (given + channels) // groups * math.prod(kernel), x.dtype
    )
    shift = builder.new_weight("bias", np.zeros(channels, x.dtype)) if bias else None
    return ops.conv(
        x,
        weight,
        shift,
        strides=_pair(stride),
        pads=pads,
        dilations=_pair(dilation),
        group=groups,
    )


@layer
def conv_transpose2d(
    x: Variable,
    channels: int,
    kernel_size: Pair,
    *,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    bias: bool = True,
    name: str | None = None,
) -> Variable:
    """Go back to the size that a `conv2d` with these arguments started from, plus `output_padding`."""
    given, kernel = _grouped_channels(x, channels, groups), _pair(kernel_size)
    if isinstance(padding, str):
        raise GraphferryError(f"padding is a number or a pair, not {padding!r}")
    weight = _glorot(
        (given, channels // groups, *kernel), (given + channels) // groups * math.prod(kernel), x.dtype
    )
    shift = builder.new_weight("bias", np.zeros(channels, x.dtype)) if bias else None
    return ops.conv_transpose(
        x,
        weight,
        shift,
        strides=_pair(stride),
        pads=_pair(padding) * 2,
        output_padding=_pair(output_padding),
        dilations=_pair(dilation),
        group=groups,
    )


@layer
def max_pool2d(
    x: Variable, kernel_size: Pair, *, stride: Pair | None = None, padding: Pair = 0, name: str | None = None
) -> Variable:
    return ops.max_pool(
        x, kernel_shape=_pair(kernel_size), strides=_pair(stride or kernel_size), pads=_pair(padding) * 2
    )


@layer
def avg_pool2d(
    x: Variable, kernel_size: Pair, *, stride: Pair | None = None, padding: Pair = 0, name: str | None = None
) -> Variable:
    """Padding does not count towards the average."""
    return ops.average_pool(
        x, kernel_shape=_pair(kernel_size), strides=_pair(stride or kernel_size), pads=_pair(padding) * 2
    )


@layer
def global_avg_pool2d(x: Variable, *, name: str | None = None) -> Variable:
    """Return (batch, channels)."""
    return ops.reduce_mean(x, [2, 3], keepdims=0)


@layer
def flatten(x: Variable, *, name: str | None = None) -> Variable:
    """Return (batch, everything else)."""
    return ops.flatten(x, axis=1)


@layer
def batch_norm(
    x: Variable, *, momentum: float = 0.9, epsilon: float = 1e-5, name: str | None = None
) -> Variable:
    """Normalize axis 1 by the batch's statistics in training, and by their moving averages in inference."""
    channels = known_size(x, 1)
    ones, zeros = np.ones(channels, x.dtype), np.zeros(channels, x.dtype)
    scale, bias = builder.new_weight("scale", ones), builder.new_weight("bias", zeros)
    stored = [
        builder.new_weight("mean", zeros, trainable=False),
        builder.new_weight("variance", ones, trainable=False),
    ]

    others, per_channel = [0, *range(2, x.rank)], [channels] + [1] * (x.rank - 2)
    mean = ops.reduce_mean(x, others)
    centred = x - mean
    variance = ops.reduce_mean(centred * centred, others)
    with scopes.role_scope(Role.OPTIMIZE):
        for average, batch in zip(stored, (mean, variance), strict=True):
            builder.assign(average, average * momentum + ops.reshape(batch, [channels]) * (1 - momentum))
    scaled = centred * (ops.reshape(scale, per_channel) / ops.sqrt(variance + epsilon))
    inputs = tuple(variable.name for variable in (x, scale, bias, *stored))
    inference = Operator(ONNX, "BatchNormalization", inputs, attributes={"epsilon": epsilon})
    return builder.apply("Add", [scaled, ops.reshape(bias, per_channel)], inference=inference)[0]


@layer
def layer_norm(x: Variable, *, epsilon: float = 1e-5, name: str | None = None) -> Variable:
    """Normalize the last axis."""
    width = known_size(x, -1)
    scale, bias = (
        builder.new_weight("scale", np.ones(width, x.dtype)),
        builder.new_weight("bias", np.zeros(width, x.dtype)),
    )
    return ops.layer_normalization(x, scale, bias, axis=-1, epsilon=epsilon)


@layer
def group_norm(x: Variable, groups: int, *, epsilon: float = 1e-5, name: str | None = None) -> Variable:
    """Normalize each of `groups` runs of channels, in each row on its own."""
    channels = known_size(x, 1)
    if groups < 1 or channels % groups:
        raise GraphferryError(f"{groups} groups do not divide {channels} channels")
    scale = builder.new_weight("scale", np.ones(channels, x.dtype))
    bias = builder.new_weight("bias", np.zeros(channels, x.dtype))
    y = ops.group_normalization(x, scale, bias, num_groups=groups, epsilon=epsilon)
    return with_shape(y, x.shape or ())


@layer
def dropout(x: Variable, rate: float = 0.5, *, name: str | None = None) -> Variable:
    """In training only, zero each element with this probability and scale up the rest."""
    if not 0 <= rate < 1:
        raise GraphferryError(f"a dropout rate is at least 0 and less than 1, not {rate}")
    factors = ops.cast(randomness.uniform_like(x) >= rate, to=x.dtype) * (1 / (1 - rate))
    y = builder.apply("Mul", [x, factors], inference=builder.copy_of(x))[0]
    y.type = x.type.without_value()
    return y
