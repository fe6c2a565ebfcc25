"""Compute two small transposed convolutions in a row, as in a text detector's head, at the low resolution.

With a 2 x 2 kernel and strides of 2, each pixel becomes four by itself. So they can wait side by side in the
channels. Putting them in their places costs more than a convolution saves, unless one channel is left.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import AnyValue, Editor, Replacement, at
from graphferry.exporter.rewrites.fold.layers import Layer, as_layer
from graphferry.exporter.rewrites.matching import attribute, exclusive_producer
from graphferry.ir.types import Array

_ACTIVATIONS = ("Clip", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Sigmoid", "Tanh")
_FEWEST_CHANNELS = 16
_CHANNEL_MULTIPLE = 4  # for onnxruntime's blocked kernels


@at("ConvTranspose", rounds=True)
def convolve_transposed_pair(op: Editor, node: Node) -> Replacement:
    """
    Before:  ConvTranspose(Relu(ConvTranspose(x, 2 x 2, strides=2)), 2 x 2, strides=2)
    After:   DepthToSpace(Conv(Relu(Conv(x, 1 x 1)), 1 x 1), 4)
    Needs:   no padding or groups, many channels going in and one coming out
    """
    activation = exclusive_producer(node.inputs[0], node, *_ACTIVATIONS)
    if activation is None:
        return None
    first = _as_doubling(exclusive_producer(activation.inputs[0], node, "ConvTranspose"))
    second = _as_doubling(node)
    if first is None or second is None:
        return None
    inputs, between = first.weight.shape[:2]
    outputs = second.weight.shape[1]
    if outputs != 1 or min(inputs, between) < _FEWEST_CHANNELS or inputs % _CHANNEL_MULTIPLE:
        return None

    widening = derive(lambda w: w.transpose(2, 3, 1, 0), first.weight, shape=(4 * between, inputs, 1, 1))
    narrowing = derive(_for_each_quarter, second.weight, shape=(16, 4 * between, 1, 1))
    y: AnyValue = op.Conv(first.x, op.weight(first.weight_name, widening), _repeated_bias(first, 4))
    (y,) = op.variant(activation, [y, *activation.inputs[1:]])
    y = op.Conv(y, op.weight(second.weight_name, narrowing), _repeated_bias(second, 16))
    return op.DepthToSpace(y, blocksize=4)


def _as_doubling(node: Node | None) -> Layer | None:
    layer = as_layer(node)
    if layer is None or not layer.can_be_scaled or layer.weight.shape[2:] != (2, 2):
        return None
    node = layer.node
    margins = (*attribute(node, "pads", ()), *attribute(node, "output_padding", ()))
    steps = {attribute(node, "group", 1), *attribute(node, "dilations", ())}
    is_plain = steps == {1} and not any(margins) and "output_shape" not in node.attributes
    return layer if is_plain and list(attribute(node, "strides", ())) == [2, 2] else None


def _repeated_bias(layer: Layer, count: int) -> Array | None:
    return None if isinstance(layer.bias, float) else np.tile(layer.bias, count)


def _for_each_quarter(weight: Array) -> Array:
    """Return a row for each of the 4 x 4 pixels. It reads only the channels of the quarter that it is in."""
    same = np.eye(2, dtype=bool)
    is_own = same.reshape(2, 1, 1, 1, 1, 2, 1, 1) & same.reshape(1, 1, 2, 1, 1, 1, 2, 1)
    # The axes: the quarter's row, the row within it, the same for columns, the output, then the input.
    return np.where(is_own, weight.transpose(2, 3, 1, 0)[None, :, None, :, :, None, None, :], 0)
