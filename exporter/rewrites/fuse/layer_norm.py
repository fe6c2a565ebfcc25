"""Recognise layer norm that is spelled out in means, differences and a square root."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.affine import AFFINE, as_affine, fits_float32, variable_of
from graphferry.exporter.rewrites.fuse.products import Product, has_rank_of, product, terms
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    constant_of,
    is_float32,
    operand,
    operands,
    private_source,
    reduced_axes,
    scalar_of,
    shape_of,
    source,
)
from graphferry.ir.types import Array, static

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class _Moments:
    x: Value
    mean: Value
    centred: Value
    deviation: Value  # the square root of the variance and epsilon
    epsilon: float
    shape: Sizes  # of the last axes, which the moments are taken over


@at("Add Div Mul Neg Reciprocal Sub", after="Sqrt")
def fuse_layer_norm(op: Editor, node: Node) -> Value | None:
    y = node.outputs[0]
    divisors = [value for term in terms(y, node) for value in term.below] if is_float32(y) else []
    for moments in filter(None, (_moments(divisor, node) for divisor in divisors)):
        parts = terms(y, node, [moments.x, moments.centred])
        gain = _gain([term for term in parts if term.below], moments)
        bias = _sum([term for term in parts if not term.below], moments)
        if gain is not None and bias is not None and has_rank_of(node, moments.x):
            return op.LayerNormalization(moments.x, gain, bias, axis=-gain.ndim, epsilon=moments.epsilon)
    return None


def _moments(deviation: Value, root: Node) -> _Moments | None:
    square_root = source(deviation, root, "Sqrt")
    parts = terms(operands(square_root)[0], root) if square_root else []
    if len(parts) != 2 or not parts[1].has_factors() or parts[1].coefficient <= 0:
        return None
    variance = parts[0].above[0] if parts[0].above else None
    found = _mean_square(variance, root) if variance and parts[0].equals(1, variance) else None
    difference = source(found[0], root, "Sub") if found else None
    if found is None or difference is None:
        return None
    (centred, shape), (x, mean) = found, operands(difference)
    return (
        _Moments(x, mean, centred, deviation, parts[1].coefficient, shape)
        if _mean_of(mean, root) == (x, shape)
        else None
    )


def _mean_square(variance: Value, root: Node) -> tuple[Value, Sizes] | None:
    """Return what is squared and averaged, and over which sizes.

    Keras 3 also takes away the square of its mean, and clips at 0. For a centred value that is only rounding.
    """
    if (clip := source(variance, root, "Max")) and len(clip.inputs) == 2 and scalar_of(clip.inputs[1]) == 0:
        variance = operands(clip)[0]
    difference = source(variance, root, "Sub")
    squares, shape = _mean_of(operands(difference)[0] if difference else variance, root) or (None, ())
    x = _root_of(squares, root)
    if x is None or (difference and _mean_of(_root_of(difference.inputs[1], root), root) != (x, shape)):
        return None
    return x, shape


def _root_of(square: Value | None, root: Node) -> Value | None:
    found = Product() if square is None else product(square, root)
    return found.above[0] if found.above and found.equals(1, found.above[0], found.above[0]) else None


def _mean_of(value: Value | None, root: Node) -> tuple[Value, Sizes] | None:
    average = source(value, root, "ReduceMean")
    shape = _last_axes(average) if average else None
    return (operands(average)[0], shape) if average and shape else None


def _last_axes(reduction: Node) -> Sizes | None:
    """Return the sizes of the reduced axes, if they are the last, are kept and are not empty."""
    axes, shape = reduced_axes(reduction), shape_of(reduction.inputs[0])
    if not axes or axes != list(range(axes[0], len(shape))) or not attribute(reduction, "keepdims", 1):
        return None
    return None if 0 in shape[axes[0] :] else static(shape[axes[0] :])


def _gain(parts: Sequence[Product], moments: _Moments) -> Array | None:
    """Return g if the terms are g * centred / deviation, or g * x / deviation - g * mean / deviation."""
    gains: dict[Value, Array] = {}
    for term in parts:
        variables = [value for value in term.above if constant_of(value) is None]
        constants = tuple(value for value in term.above if value not in variables)
        gain = _sum([Product(term.coefficient, constants)], moments)
        if gain is None or len(variables) != 1 or variables[0] in gains or term.below != (moments.deviation,):
            return None
        gains[variables[0]] = gain
    if gains.keys() == {moments.x, moments.mean} and np.array_equal(gains[moments.x], -gains[moments.mean]):
        return gains[moments.x]
    return gains[moments.centred] if gains.keys() == {moments.centred} else None


def _sum(parts: Sequence[Product], moments: _Moments) -> Array | None:
    """Work out terms of constants that vary only along the last axes."""
    total = np.zeros(moments.shape)
    for term in parts:
        factors = [array for value in term.above if (array := array_of(value)) is not None]
        if len(factors) < len(term.above) or not all(_lies_within(a.shape, moments.shape) for a in factors):
            return None
        total = total + math.prod(factors, start=term.coefficient)
    return total.reshape(moments.shape).astype(np.float32) if fits_float32(total) else None


def _lies_within(shape: Sizes, last: Sizes) -> bool:
    return all(size in (1, other) for size, other in zip_longest(shape[::-1], last[::-1], fillvalue=1))


@at(AFFINE)
def fold_affine_into_layer_norm(op: Editor, node: Node) -> Value | None:
    norm = private_source(variable_of(node), node, "LayerNormalization")
    affine = as_affine(node, -1) if norm and len(norm.outputs) == 1 else None
    if norm is None or affine is None:
        return None
    gain, bias = array_of(norm.inputs[1]), 0.0 if operand(norm, 2) is None else array_of(norm.inputs[2])
    if gain is None or bias is None or gain.shape[-1:] != affine.scale.shape:
        return None
    folded = np.array(np.broadcast_arrays(gain * affine.scale, bias * affine.scale + affine.shift))
    return op.change(norm, [norm.inputs[0], *folded.astype(np.float32)])[0] if fits_float32(folded) else None
