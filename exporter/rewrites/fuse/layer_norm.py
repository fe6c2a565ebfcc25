"""Recognise layer norm that is written out in means, differences and a square root."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.affine import AFFINE, as_affine, fits_float32
from graphferry.exporter.rewrites.fuse.products import (
    Product,
    as_product,
    as_sum,
    keeps_rank,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    exclusive_producer,
    is_constant,
    is_float32,
    only_variable,
    operand,
    operands,
    producer,
    rank_of,
    reduced_axes,
    scalar_of,
    shape_of,
)
from graphferry.ir.types import Array, static

Sizes = tuple[int, ...]

_MOST_ELEMENTS = 1 << 18  # beyond that, the running mean of onnxruntime's kernel drifts


class _Mean(NamedTuple):
    """A mean over the last axes, which it keeps."""

    x: Value
    sizes: Sizes  # of those axes


@dataclass(frozen=True)
class _Moments:
    x: Value
    mean: Value
    centred: Value  # x - mean
    deviation: Value  # sqrt(variance + epsilon)
    epsilon: float
    sizes: Sizes  # of the last axes, which the moments are taken over


@at("Add Div Mul Neg Reciprocal Sub", after="Sqrt", rounds=True)
def fuse_layer_norm(op: Editor, node: Node) -> Replacement:
    """
    Before:  (x - mean) / Sqrt(ReduceMean((x - mean)^2) + epsilon) * gain + bias, where mean = ReduceMean(x)
    After:   LayerNormalization(x, gain, bias)
    Needs:   float32, means over the last axes, and a constant gain and bias that vary only along those.
             Any order and grouping will do, and so will x * s - mean * s, as TensorFlow writes it.
    """
    y = node.outputs[0]
    if not is_float32(y):
        return None
    for divisor in [value for term in as_sum(y, node) for value in term.divisors]:
        moments = _as_moments(divisor, node)
        if moments is None:
            continue
        terms = as_sum(y, node, [moments.x, moments.centred])
        gain = _gain([term for term in terms if term.divisors], moments)
        bias = _evaluate([term for term in terms if not term.divisors], moments.sizes)
        if gain is not None and bias is not None and keeps_rank(node, moments.x):
            return op.LayerNormalization(moments.x, gain, bias, axis=-gain.ndim, epsilon=moments.epsilon)
    return None


def _as_moments(deviation: Value, root: Node) -> _Moments | None:
    """Walk back from Sqrt(variance + epsilon) to x."""
    square_root = producer(deviation, root, "Sqrt")
    if square_root is None:
        return None
    terms = as_sum(operands(square_root)[0], root)
    if len(terms) != 2 or not terms[1].is_number or terms[1].coefficient <= 0:
        return None
    variance = terms[0].only_factor
    if variance is None or not terms[0].equals(1, variance):
        return None
    mean_square = _as_mean_square(variance, root)
    if mean_square is None:
        return None
    centred, sizes = mean_square
    difference = producer(centred, root, "Sub")
    if difference is None:
        return None
    x, mean = operands(difference)
    if _as_mean(mean, root) != _Mean(x, sizes):
        return None
    return _Moments(x, mean, centred, deviation, terms[1].coefficient, sizes)


def _as_mean_square(variance: Value, root: Node) -> _Mean | None:
    """Match ReduceMean(c^2), and return c with the sizes.

    Keras 3 writes Max(ReduceMean(c^2) - ReduceMean(c)^2, 0). For a centred c that differs only by rounding.
    TFLite's converter makes a Relu of that Max.
    """
    clip = producer(variance, root, "Max")
    if clip is not None and len(clip.inputs) == 2 and scalar_of(clip.inputs[1]) == 0:
        variance = operands(clip)[0]
    elif relu := producer(variance, root, "Relu"):
        variance = operands(relu)[0]
    difference = producer(variance, root, "Sub")
    mean = _as_mean(variance if difference is None else difference.inputs[0], root)
    if mean is None:
        return None
    centred = _base_of_square(mean.x, root)
    if centred is None:
        return None
    found = _Mean(centred, mean.sizes)
    if difference is not None and _as_mean(_base_of_square(operands(difference)[1], root), root) != found:
        return None
    return found


def _base_of_square(square: Value, root: Node) -> Value | None:
    product = as_product(square, root)
    if not product.factors:
        return None
    base = product.factors[0]
    return base if product.equals(1, base, base) else None


def _as_mean(value: Value | None, root: Node) -> _Mean | None:
    reduction = producer(value, root, "ReduceMean")
    if reduction is None or not attribute(reduction, "keepdims", 1):
        return None
    x = operands(reduction)[0]
    axes = reduced_axes(reduction)
    if not axes or axes != list(range(axes[0], rank_of(x))):
        return None
    sizes = static(shape_of(x)[axes[0] :])
    if sizes is None or 0 in sizes or math.prod(sizes) > _MOST_ELEMENTS:
        return None
    return _Mean(x, sizes)


def _gain(terms: Sequence[Product], moments: _Moments) -> Array | None:
    """Return g if the terms are g * centred / deviation, or g * x / deviation - g * mean / deviation."""
    gains: dict[Value, Array] = {}
    for term in terms:
        variables = [value for value in term.factors if not is_constant(value)]
        constants = tuple(value for value in term.factors if is_constant(value))
        if len(variables) != 1 or variables[0] in gains or term.divisors != (moments.deviation,):
            return None
        gain = _evaluate([Product(term.coefficient, constants)], moments.sizes)
        if gain is None:
            return None
        gains[variables[0]] = gain
    if gains.keys() == {moments.centred}:
        return gains[moments.centred]
    if gains.keys() == {moments.x, moments.mean} and np.array_equal(gains[moments.x], -gains[moments.mean]):
        return gains[moments.x]
    return None


def _evaluate(terms: Sequence[Product], sizes: Sizes) -> Array | None:
    """Add up products of constants, if they vary only along the last axes, which have these sizes."""
    total = np.zeros(sizes)
    for term in terms:
        arrays = [array for array in map(array_of, term.factors) if array is not None]
        if len(arrays) < len(term.factors) or not all(_broadcasts_to(a.shape, sizes) for a in arrays):
            return None
        total = total + math.prod(arrays, start=term.coefficient)
    return total.reshape(sizes).astype(np.float32) if fits_float32(total) else None


def _broadcasts_to(shape: Sizes, sizes: Sizes) -> bool:
    return all(size in (1, wanted) for size, wanted in zip_longest(shape[::-1], sizes[::-1], fillvalue=1))


@at(AFFINE, rounds=True)
def fold_affine_into_layer_norm(op: Editor, node: Node) -> Replacement:
    """
    Before:  LayerNormalization(x, gain, bias) * scale + shift
    After:   LayerNormalization(x, gain * scale, bias * scale + shift)
    Needs:   float32 constants along the last axis, and no other reader of the layer norm's result
    """
    norm = exclusive_producer(only_variable(node), node, "LayerNormalization")
    if norm is None or len(norm.outputs) != 1:
        return None
    affine = as_affine(node, -1)
    gain = array_of(norm.inputs[1])
    bias = 0.0 if operand(norm, 2) is None else array_of(norm.inputs[2])
    if affine is None or gain is None or bias is None or gain.shape[-1:] != affine.scale.shape:
        return None
    new_gain, new_bias = np.broadcast_arrays(gain * affine.scale, bias * affine.scale + affine.shift)
    if not fits_float32(new_gain) or not fits_float32(new_bias):
        return None
    return op.change(norm, [norm.inputs[0], new_gain.astype(np.float32), new_bias.astype(np.float32)])
