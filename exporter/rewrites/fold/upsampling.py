"""Convolve an image before it is enlarged, not after.

Repeating each pixel 2 x 2 times and then convolving 3 x 3 takes 36 products for each original pixel. Many
read the same pixel, and with their weights added up, a transposed convolution does the same in 16.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.layers import as_layer
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    operand,
    operands,
    private_source,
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


@at("Conv")
def convolve_before_upsampling(op: Editor, node: Node) -> Value | None:
    layer = as_layer(node)
    if layer is None or not layer.can_be_scaled or not _is_plain_3x3(node, layer.weight.shape):
        return None
    concat = private_source(layer.x, node, "Concat")
    parts = operands(concat) if concat and attribute(concat, "axis") in (1, -3) else [layer.x]
    widths = static(tuple(shape_of(part)[1] if shape_of(part) else None for part in parts))
    if widths is None:
        return None
    enlarged = [_enlarged(part, node) for part in parts]
    is_enlarged = np.repeat([found is not None for found in enlarged], widths)
    count, (outputs, inputs, _, _) = int(is_enlarged.sum()), layer.weight.shape
    if count < _FEWEST_CHANNELS:
        return None
    halved = [_half_enlarged(op, *found) for found in enlarged if found]
    summed = derive(lambda w: _summed(w[:, is_enlarged]), layer.weight, shape=(count, outputs, 4, 4))
    y = op.ConvTranspose(
        _joined(op, halved),
        op.constant(summed, str(layer.stored.name)),
        operand(node, 2),
        strides=[2, 2],
        pads=[1] * 4,
    )
    if count == inputs:
        return y
    rest = derive(lambda w: w[:, ~is_enlarged], layer.weight, shape=(outputs, inputs - count, 3, 3))
    others = _joined(op, [part for part, found in zip(parts, enlarged, strict=True) if not found])
    return op.Add(y, op.successor([others, op.constant(rest, str(layer.stored.name))])[0])


def _is_plain_3x3(conv: Node, weight_shape: tuple[int, ...]) -> bool:
    keeps_size = attribute(conv, "auto_pad", "").startswith("SAME") or set(attribute(conv, "pads", ())) == {1}
    steps = {attribute(conv, "group", 1), *attribute(conv, "strides", ()), *attribute(conv, "dilations", ())}
    return weight_shape[2:] == (3, 3) and keeps_size and steps == {1}


def _enlarged(value: Value, reader: Node) -> tuple[Value, Array] | None:
    """Return the image whose pixels the value repeats an even number of times, and those two numbers."""
    resize = private_source(value, reader, "Resize")
    if resize is None or attribute(resize, "mode", "nearest") != "nearest" or "axes" in resize.attributes:
        return None
    coordinates = attribute(resize, "coordinate_transformation_mode", "half_pixel")
    x, factors = operands(resize)[0], array_of(operand(resize, 2))
    if (coordinates, attribute(resize, "nearest_mode", "round_prefer_floor")) not in _REPEATING:
        return None
    before, after = static(shape_of(x)[2:]), static(shape_of(value)[2:])
    if factors is None and before and after and all(before) and _keeps_batch_and_channels(x, value):
        factors = np.array([1, 1, *np.divide(after, before)])
    if (
        factors is None
        or factors.shape != (4,)
        or set(factors[:2]) != {1}
        or not set(factors[2:]) <= {2, 4, 8}
    ):
        return None
    return x, factors[2:]


def _keeps_batch_and_channels(x: Value, resized: Value) -> bool:
    return shape_of(x)[:2] == shape_of(resized)[:2] and None not in shape_of(x)[:2]


def _half_enlarged(op: Editor, x: Value, factors: Array) -> Value:
    if (factors == 2).all():
        return x
    scales = np.array([1, 1, *factors / 2], np.float32)
    return op.Resize(x, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


def _joined(op: Editor, parts: list[Value]) -> Value:
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=1)


def _summed(weight: Array) -> Array:
    """Return what one pixel adds to each of the 4 x 4 results that its copies reach."""
    padded = np.pad(weight.swapaxes(0, 1)[..., ::-1, ::-1], [(0, 0), (0, 0), (1, 1), (1, 1)])
    rows = padded[..., 1:, :] + padded[..., :-1, :]
    summed: Array = rows[..., 1:] + rows[..., :-1]
    return summed
