"""Take away an image's channels before it is enlarged, as a segmenter's last layer does afterwards."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.fold.layers import as_layer
from graphferry.exporter.rewrites.fold.named_sizes import named_shape, named_sizes_in, sizes_given
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    exclusive_producer,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.sizes.dims import known_product
from graphferry.ir.types import Shape, static

_LEAST_GROWTH = 2  # of the number of pixels
_EXAMPLE_SIZE = 64


@at("Conv", rounds=True)
def project_before_resizing(op: Editor, node: Node) -> Replacement:
    """Each new pixel is a mean of old ones, with the same shares in every channel.

    Before:  Conv(Resize(x), 1 x 1)
    After:   Resize(Conv(x, 1 x 1))
    Needs:   nearest or linear resizing of the pixels alone, known to double them, and no more channels after
    """
    layer = as_layer(node)
    resize = exclusive_producer(node.inputs[0], node, "Resize")
    if layer is None or resize is None or not _averages_pixels(resize) or not _enlarges(resize):
        return None
    image = operands(resize)[0]
    outputs, inputs, *kernel = layer.weight.shape
    is_pointwise = {*kernel, *attribute(node, "strides", ())} == {1} and not any(attribute(node, "pads", ()))
    if not is_pointwise or outputs > inputs * attribute(node, "group", 1):
        return None
    (projected,) = op.variant(node, [image, *node.inputs[1:]])
    settings = [operand(resize, 1), operand(resize, 2)]
    if (sizes := operand(resize, 3)) is None:
        return op.variant(resize, [projected, *settings])
    pixels = op.Gather(sizes, np.arange(2, rank_of(image)))
    return op.variant(resize, [projected, *settings, op.ints(op.Shape(projected, end=2), pixels)])


def _averages_pixels(resize: Node) -> bool:
    if attribute(resize, "mode", "nearest") == "cubic" or "axes" in resize.attributes:
        return False
    extrapolates = attribute(resize, "coordinate_transformation_mode") == "tf_crop_and_resize"
    if extrapolates or attribute(resize, "keep_aspect_ratio_policy", "stretch") != "stretch":
        return False
    if operand(resize, 3) is None:
        scales = array_of(operand(resize, 2))
        return scales is not None and set(scales[:2]) == {1}
    leading = named_shape(operands(resize)[0])[:2]
    wanted = named_sizes_in(operands(resize)[-1])[:2]
    return len(leading) == 2 and leading in (wanted, shape_of(resize.outputs[0])[:2])


def _enlarges(resize: Node) -> bool:
    """Only speed depends on this, so computed sizes are tried on one example."""
    if operand(resize, 3) is None:
        scales = array_of(operand(resize, 2))
        return scales is not None and bool(scales.prod() >= _LEAST_GROWTH)
    image, *_, sizes = operands(resize)
    before = known_product(_example_shape(image)[2:])
    after = known_product(sizes_given(sizes, _example_shape)[2:])
    is_fixed = static(shape_of(resize.outputs[0])[2:]) is not None
    if before is None or after is None or (is_fixed and static(shape_of(image)[2:]) is None):
        return False
    return after >= _LEAST_GROWTH * before


def _example_shape(x: Value) -> Shape:
    return tuple(size if isinstance(size, int) else _EXAMPLE_SIZE for size in shape_of(x))
