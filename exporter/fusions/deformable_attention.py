"""Deformable attention, which frameworks save as one `grid_sample` for each level of features.

What is matched is a weighted sum, or a mean, over the last axis of the samples. That is attention
whatever comes before it. Seeing how the features were split into heads only saves copying them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphferry.exporter.composites.tensor.layout import merge_axes, reshape
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.value import Origin
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.types import static

_BILINEAR_WITH_ZEROS = {"mode": "linear", "padding_mode": "zeros", "align_corners": 0}


class _Level(NamedTuple):
    features: Value  # [images * heads, channels, height, width]
    grid: Value  # [images * heads, queries, points, 2]


def from_sum(op: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Value | None:
    product = _made_by(inputs[0], "Mul")
    if product is None or not _reduces_points(inputs):
        return None
    for samples, weights in (product.inputs, product.inputs[::-1]):
        if (levels := _levels(samples)) and _weighs(weights, samples):
            return _attention(op, levels, weights, keepdims=attributes.get("keepdims", 1))
    return None


def from_mean(op: Emitter, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Value | None:
    if _reduces_points(inputs) and (levels := _levels(inputs[0])):
        share = 1 / op.cast(op.size(inputs[0], 3), "float32")
        return _attention(op, levels, share, keepdims=attributes.get("keepdims", 1))
    return None


def _made_by(x: Value, op_type: str) -> Origin | None:
    return x.origin if x.origin is not None and x.origin.op_type == op_type else None


def _listed(x: Value | None) -> list[int] | None:
    return None if x is None or x.constant is None else x.constant.tolist()


def _reduces_points(inputs: Sequence[Any]) -> bool:
    is_batch_of_images = inputs[0].dtype == "float32" and len(inputs[0].type.shape or ()) == 4
    return is_batch_of_images and len(inputs) == 2 and _listed(inputs[1]) in ([3], [-1])


def _weighs(weights: Value, samples: Value) -> bool:
    """Whether the weights are the same for all channels, and broadcast to the samples' shape."""
    shape = (1,) * (4 - weights.rank) + weights.shape
    return shape[1] == 1 and all(
        have == 1 or want != 1 for have, want in zip(shape, samples.shape, strict=True)
    )


def _levels(samples: Value) -> list[_Level]:
    """Return the levels whose samples lie side by side along the last axis, or none."""
    sampled = [_made_by(part, "GridSample") for part in _side_by_side(samples)]
    levels = [
        _Level(*s.inputs)
        for s in sampled
        if s and {**_BILINEAR_WITH_ZEROS, **s.attributes} == _BILINEAR_WITH_ZEROS
    ]
    if len(levels) < len(sampled) or any(
        len(x.type.shape or ()) != 4 or x.dtype != "float32" for level in levels for x in level
    ):
        return []
    points = {level.grid.shape[2] for level in levels}
    return levels if len(points) == 1 and (len(levels) == 1 or None not in points) else []


def _side_by_side(x: Value) -> Sequence[Value]:
    if (joined := _made_by(x, "Concat")) and joined.attributes["axis"] in (3, -1):
        return joined.inputs
    stack = _without_merging(x, 3)
    if stack is not None and (joined := _made_by(stack, "Concat")) and joined.attributes["axis"] in (3, -2):
        lifted = [_made_by(part, "Unsqueeze") for part in joined.inputs]
        parts = [step.inputs[0] for step in lifted if step and _listed(step.inputs[1]) in ([3], [-2])]
        return parts if len(parts) == len(lifted) else [x]
    return [x]


def _without_merging(x: Value, axis: int) -> Value | None:
    """Return the tensor whose axes from `axis` on were merged to make `x`."""
    step = _made_by(x, "Reshape")
    if step is None or step.attributes.get("allowzero"):
        return None
    return step.inputs[0] if (_listed(step.inputs[1]) or [])[:-1] == [0] * axis else None


def _tokens(features: Value) -> Value | None:
    """Return the [images, pixels, heads * channels] tensor that the features were laid out from."""
    shaped = _made_by(features, "Reshape")
    turned = shaped and _made_by(shaped.inputs[0], "Transpose")
    if not turned or tuple(turned.attributes.get("perm", ())) != (0, 2, 1):
        return None
    tokens: Value = turned.inputs[0]
    width, channels = tokens.shape[2], features.shape[1]
    return (
        tokens
        if isinstance(width, int) and isinstance(channels, int) and channels and width % channels == 0
        else None
    )


def _joined(op: Emitter, parts: Sequence[Value]) -> Value:
    """Join the levels' pixels, or find the tensor that they were split from."""
    unmerged = [_without_merging(part, 2) for part in parts]
    splits = [
        _made_by(part if whole is None else whole, "Split")
        for part, whole in zip(parts, unmerged, strict=True)
    ]
    first = splits[0]
    if (
        first
        and first.attributes.get("axis") == 1
        and first.output_count == len(parts)
        and all(
            split and split.inputs is first.inputs and split.output == i for i, split in enumerate(splits)
        )
    ):
        source: Value = first.inputs[0]
        return source
    return op.Concat(*parts, axis=1)


def _attention(op: Emitter, levels: Sequence[_Level], weights: Value, *, keepdims: int) -> Value | None:
    tokens = [found for level in levels if (found := _tokens(level.features)) is not None]
    channels = op.size(levels[0].features, 1)
    if (
        len(tokens) < len(levels) or len({part.shape[2] for part in tokens}) > 1
    ):  # Then each plane is an image with one head.
        if any(map(_is_sampled_sparsely, levels)):
            return None
        tokens = [op.Transpose(merge_axes(op, level.features, 2, 4), perm=[0, 2, 1]) for level in levels]
    pixels = _joined(op, tokens)
    images, heads = op.size(pixels, 0), op.ReduceProd(op.Shape(pixels, start=2), keepdims=0) / channels

    grids = op.Concat(*(op.Unsqueeze(level.grid, [2]) for level in levels), axis=2)
    planes, queries, points = (op.size(levels[0].grid, axis) for axis in range(3))
    weights = op.Expand(weights, op.ints(planes, 1, queries, points * len(levels)))
    # These reshapes fail unless there are images * heads planes, which is all that `_tokens` left unproved.
    by_head = images, heads, queries, len(levels), points
    (attended,) = op.custom(
        "DeformableAttention",
        reshape(op, pixels, images, op.size(pixels, 1), heads, channels),
        op.Reshape(op.ints(*(_height_and_width(op, level.features) for level in levels)), [-1, 2]),
        op.Transpose(reshape(op, grids, *by_head, 2), perm=[0, 2, 1, 3, 4, 5]) * 0.5 + 0.5,
        op.Transpose(reshape(op, weights, *by_head), perm=[0, 2, 1, 3, 4]),
    )
    return reshape(op, op.Transpose(attended, perm=[0, 2, 1]), planes, channels, queries, [1] * keepdims)


def _is_sampled_sparsely(level: _Level) -> bool:
    """Whether turning the features channels-last would cost more than the kernel saves."""
    pixels, samples = static(level.features.shape[2:]), static(level.grid.shape[1:3])
    return pixels is not None and samples is not None and math.prod(pixels) > 4 * math.prod(samples)


def _height_and_width(op: Emitter, features: Value) -> Value:
    """Take them from the features' Reshape where that states them, so that it need not run."""
    shaped = _made_by(features, "Reshape")
    stated = sizes_in(shaped.inputs[1].type) if shaped else None
    if shaped and stated and not {0, -1} & set(stated):
        return op.Slice(shaped.inputs[1], [2], [4])
    return op.Shape(features, start=2)
