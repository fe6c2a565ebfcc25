"""Convolve an image before it is enlarged, not after.

Repeating each pixel 2 x 2 times and then convolving 3 x 3 takes 36 products for each original pixel. Many
read the same pixel, and with their weights added up, a transposed convolution does the same in 16.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import (
    AnyValue,
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.layers import as_layer
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    exclusive_producer,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.types import Array, static

# The pairs of coordinate mode and rounding under which a whole factor repeats each pixel equally often.
_REPEATING = {
    ("asymmetric", "floor"),
    ("half_pixel", "round_prefer_ceil"),
    ("half_pixel", "round_prefer_floor"),
}
_FEWEST_CHANNELS = 48  # with fewer, scattering the products costs more than is saved


class _Upsampling(NamedTuple):
    image: Value
    factors: Array  # for the height and the width; each is 2, 4 or 8


@at("Conv", rounds=True)
def convolve_before_upsampling(op: Editor, node: Node) -> Replacement:
    """
    Before:  Conv(Concat(Resize(a, times 2), b), w)
    After:   ConvTranspose(a, w for a, summed to 4 x 4, strides=2) + Conv(b, w for b)
    Needs:   nearest neighbours, a plain 3 x 3 convolution, and enough channels in a. There may be no b.
    """
    layer = as_layer(node)
    if layer is None or not layer.can_be_scaled or not _is_plain_3x3(node, layer.weight.shape):
        return None
    parts = _channel_parts(layer.x, node)
    widths = static(tuple(shape_of(part)[1] if rank_of(part) else None for part in parts))
    if widths is None:
        return None
    upsamplings = [_as_upsampling(part, node) for part in parts]
    is_upsampled = np.repeat([found is not None for found in upsamplings], widths)  # for each input channel
    count = int(is_upsampled.sum())
    if count < _FEWEST_CHANNELS:
        return None

    outputs, inputs = layer.weight.shape[:2]
    small = _concat(op, [_upsampled_by_half(op, found) for found in upsamplings if found is not None])
    summed = derive(lambda w: _summed(w[:, is_upsampled]), layer.weight, shape=(count, outputs, 4, 4))
    weight = op.weight(layer.weight_name, summed)
    y = op.ConvTranspose(small, weight, operand(node, 2), strides=[2, 2], pads=[1, 1, 1, 1])
    if count == inputs:
        return y

    others = _concat(op, [part for part, found in zip(parts, upsamplings, strict=True) if found is None])
    rest = derive(lambda w: w[:, ~is_upsampled], layer.weight, shape=(outputs, inputs - count, 3, 3))
    (convolved,) = op.variant(node, [others, op.weight(layer.weight_name, rest)])
    return y + convolved


def _is_plain_3x3(conv: Node, weight_shape: tuple[int, ...]) -> bool:
    keeps_size = attribute(conv, "auto_pad", "").startswith("SAME") or set(attribute(conv, "pads", ())) == {1}
    steps = {attribute(conv, "group", 1), *attribute(conv, "strides", ()), *attribute(conv, "dilations", ())}
    return weight_shape[2:] == (3, 3) and keeps_size and steps == {1}


def _channel_parts(x: Value, reader: Node) -> list[Value]:
    concat = exclusive_producer(x, reader, "Concat")
    if concat is None or attribute(concat, "axis") not in (1, -3):
        return [x]
    return operands(concat)


def _as_upsampling(value: Value, reader: Node) -> _Upsampling | None:
    """Match a Resize that repeats each pixel an even number of times."""
    resize = exclusive_producer(value, reader, "Resize")
    if resize is None or attribute(resize, "mode", "nearest") != "nearest" or "axes" in resize.attributes:
        return None
    coordinates = attribute(resize, "coordinate_transformation_mode", "half_pixel")
    rounding = attribute(resize, "nearest_mode", "round_prefer_floor")
    if (coordinates, rounding) not in _REPEATING:
        return None
    image = operands(resize)[0]
    factors = array_of(operand(resize, 2))
    if factors is None:
        factors = _factors_from_shapes(image, value)
    if factors is None or factors.shape != (4,):
        return None
    if set(factors[:2]) != {1} or not set(factors[2:]) <= {2, 4, 8}:
        return None
    return _Upsampling(image, factors[2:])


def _factors_from_shapes(image: Value, resized: Value) -> Array | None:
    leading = shape_of(image)[:2]
    if None in leading or leading != shape_of(resized)[:2]:
        return None
    before = static(shape_of(image)[2:])
    after = static(shape_of(resized)[2:])
    if not before or not after or 0 in before:
        return None
    return np.array([1, 1, *np.divide(after, before)])


def _upsampled_by_half(op: Editor, upsampling: _Upsampling) -> AnyValue:
    """The transposed convolution does the last doubling."""
    image, factors = upsampling
    if (factors == 2).all():
        return image
    scales = np.array([1, 1, *factors / 2], np.float32)
    return op.Resize(image, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def _concat(op: Editor, parts: Sequence[AnyValue]) -> AnyValue:
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=1)


def _summed(weight: Array) -> Array:
    """Return what one pixel adds to each of the 4 x 4 results that its copies reach."""
    padded = np.pad(weight.swapaxes(0, 1)[..., ::-1, ::-1], [(0, 0), (0, 0), (1, 1), (1, 1)])
    rows = padded[..., 1:, :] + padded[..., :-1, :]
    summed: Array = rows[..., 1:] + rows[..., :-1]
    return summed
