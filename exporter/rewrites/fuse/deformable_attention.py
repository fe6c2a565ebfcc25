"""Recognise deformable attention, which frameworks save as one `grid_sample` for each level of features.

What is matched is a weighted sum, or a mean, over the last axis of the samples. That is attention
whatever comes before it. Seeing how the features were split into heads only saves copying them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from onnx_ir import Node, Value

from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    attributes_of,
    both_orders,
    is_float32,
    made_by,
    operands,
    producer,
    rank_of,
    reduced_axes,
    shape_of,
)
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.types import static

_BILINEAR_WITH_ZEROS = {"mode": "linear", "padding_mode": "zeros", "align_corners": 0}
_MOST_PIXELS_FOR_A_SAMPLE = 4  # with more, making the features channels-last costs more than the kernel saves


class _Level(NamedTuple):
    features: Value  # [images * heads, channels, height, width]
    grid: Value  # [images * heads, queries, points, 2]


@at("ReduceMean ReduceSum")
def fuse_deformable_attention(op: Editor, node: Node) -> Replacement:
    """
    Before:  ReduceSum(Concat(GridSample(features, grid) for each level) * weights, last axis),
             or ReduceMean of those samples
    After:   DeformableAttention, between the reshapes and transposes that its layout needs
    Needs:   float32, bilinear sampling with zeros outside, and weights that all channels share
    """
    x = operands(node)[0]
    if not _is_float32_image(x) or reduced_axes(node) != [3]:
        return None
    if node.op_type == "ReduceMean":
        levels = _levels(x, node)
        if not levels:
            return None
        return _attention(op, node, levels, 1 / op.cast(op.size(op.value(x), 3), "float32"))
    product = producer(x, node, "Mul")
    if product is None:
        return None
    for samples, weights in both_orders(product):
        levels = _levels(samples, node)
        if levels and _are_weights_for(weights, samples):
            return _attention(op, node, levels, op.value(weights))
    return None


def _is_float32_image(x: Value) -> bool:
    return is_float32(x) and rank_of(x) == 4


def _are_weights_for(weights: Value, samples: Value) -> bool:
    """Whether the weights are the same for all channels, and broadcast to the samples' shape."""
    shape = (1,) * (4 - rank_of(weights)) + shape_of(weights)
    if type_of(weights).shape is None or shape[1] != 1:
        return False
    return all(have == 1 or want != 1 for have, want in zip(shape, shape_of(samples), strict=True))


def _levels(samples: Value, root: Node) -> list[_Level]:
    """Return the levels whose samples lie side by side along the last axis, or none."""
    levels = []
    for part in _side_by_side(samples, root):
        sampler = producer(part, root, "GridSample")
        if sampler is None or _BILINEAR_WITH_ZEROS | attributes_of(sampler) != _BILINEAR_WITH_ZEROS:
            return []
        if not all(map(_is_float32_image, operands(sampler))):
            return []
        levels.append(_Level(*operands(sampler)))
    points = {shape_of(level.grid)[2] for level in levels}
    have_equal_points = len(levels) == 1 or (len(points) == 1 and None not in points)
    return levels if have_equal_points else []


def _side_by_side(x: Value, root: Node) -> list[Value]:
    """Return the parts of the last axis: joined by Concat, or stacked on a new axis that is then merged."""
    concat = producer(x, root, "Concat")
    if concat is not None and attribute(concat, "axis") in (3, -1):
        return operands(concat)
    stack = producer(_before_merging(x, 3), root, "Concat")
    if stack is None or attribute(stack, "axis") not in (3, -2):
        return [x]
    parts = []
    for stacked in operands(stack):
        unsqueeze = producer(stacked, root, "Unsqueeze")
        if unsqueeze is None or _as_list(unsqueeze.inputs[1]) not in ([3], [-2]):
            return [x]
        parts.append(operands(unsqueeze)[0])
    return parts


def _as_list(value: Value | None) -> list[int]:
    array = array_of(value)
    return [] if array is None else array.ravel().tolist()


def _before_merging(x: Value, axis: int) -> Value | None:
    """Return the tensor whose axes from `axis` on were merged to make `x`."""
    reshape = made_by(x, "Reshape")
    if reshape is None or attribute(reshape, "allowzero"):
        return None
    return reshape.inputs[0] if _as_list(reshape.inputs[1])[:-1] == [0] * axis else None


def _tokens(features: Value) -> Value | None:
    """Return the [images, pixels, heads * channels] tensor that the features were laid out from."""
    reshape = made_by(features, "Reshape")
    transpose = made_by(reshape.inputs[0], "Transpose") if reshape else None
    if transpose is None or tuple(attribute(transpose, "perm", ())) != (0, 2, 1):
        return None
    tokens = operands(transpose)[0]
    if rank_of(tokens) != 3:
        return None
    width = shape_of(tokens)[2]
    channels = shape_of(features)[1]
    if not isinstance(width, int) or not isinstance(channels, int) or channels == 0 or width % channels:
        return None
    return tokens


def _pixels(op: Editor, levels: Sequence[_Level]) -> emitted.Value | None:
    """Return the features of all levels as [images, pixels, heads * channels], unless that costs too much."""
    tokens = [found for found in (_tokens(level.features) for level in levels) if found is not None]
    if len(tokens) == len(levels) and len({shape_of(part)[2] for part in tokens}) == 1:
        whole = _split_into(tokens)
        return op.Concat(*tokens, axis=1) if whole is None else op.value(whole)
    # The heads are not known, so each counts as an image with one head.
    if any(map(_is_sampled_sparsely, levels)):
        return None
    flattened = [merge_axes(op, op.value(level.features), 2, 4) for level in levels]
    return op.Concat(*(op.Transpose(part, perm=[0, 2, 1]) for part in flattened), axis=1)


def _split_into(parts: Sequence[Value]) -> Value | None:
    """Return the tensor that one Split cut into these parts, along the pixels."""
    unmerged = [_before_merging(part, 2) or part for part in parts]
    split = made_by(unmerged[0], "Split")
    if split is None or attribute(split, "axis") != 1 or list(split.outputs) != unmerged:
        return None
    return split.inputs[0]


def _is_sampled_sparsely(level: _Level) -> bool:
    pixels = static(shape_of(level.features)[2:])
    samples = static(shape_of(level.grid)[1:3])
    if pixels is None or samples is None:
        return False
    return math.prod(pixels) > _MOST_PIXELS_FOR_A_SAMPLE * math.prod(samples)


def _height_and_width(op: Editor, features: Value) -> emitted.Value:
    """Take them from the features' Reshape where that states them, so that it need not run."""
    reshape = made_by(features, "Reshape")
    if reshape is not None:
        stated = sizes_in(type_of(reshape.inputs[1]))
        if stated and not {0, -1} & set(stated):
            return op.Slice(reshape.inputs[1], [2], [4])
    return op.Shape(features, start=2)


def _attention(op: Editor, reduction: Node, levels: Sequence[_Level], weights: emitted.Value) -> Replacement:
    pixels = _pixels(op, levels)
    if pixels is None:
        return None
    channels = op.size(op.value(levels[0].features), 1)
    images = op.size(pixels, 0)
    heads = op.ReduceProd(op.Shape(pixels, start=2), keepdims=0) / channels
    image_heads, queries, points = (op.size(op.value(levels[0].grid), axis) for axis in range(3))

    grids = op.Concat(*(op.Unsqueeze(level.grid, [2]) for level in levels), axis=2)
    weights = op.Expand(weights, op.ints(image_heads, 1, queries, points * len(levels)))
    # These reshapes fail unless `image_heads` is images * heads, which is all that `_tokens` left unproved.
    by_head = (images, heads, queries, len(levels), points)
    (attended,) = op.custom(
        "DeformableAttention",
        op.reshape(pixels, images, op.size(pixels, 1), heads, channels),
        op.Reshape(op.ints(*(_height_and_width(op, level.features) for level in levels)), [-1, 2]),
        op.Transpose(op.reshape(grids, *by_head, 2), perm=[0, 2, 1, 3, 4, 5]) * 0.5 + 0.5,
        op.Transpose(op.reshape(weights, *by_head), perm=[0, 2, 1, 3, 4]),
    )
    kept_axis = [1] if attribute(reduction, "keepdims", 1) else []
    y = op.reshape(op.Transpose(attended, perm=[0, 2, 1]), image_heads, channels, queries, kept_axis)
    return replace(y, type=type_of(reduction.outputs[0]))
