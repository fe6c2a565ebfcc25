"""Pad a wide convolution's input channels to a number that onnxruntime's blocked kernels take."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import (
    Editor,
    at,
)
from graphferry.exporter.rewrites.fold.layers import as_layer
from graphferry.exporter.rewrites.matching import (
    attribute,
    operand,
)

_MULTIPLE = 4
_FEWEST_CHANNELS = 64  # the kernels round up to 8 or 16 channels, which is waste for a narrow layer


@at("Conv")
def align_channels(op: Editor, node: Node) -> None:
    """
    Before:  Conv(x, w), with 97 input channels
    After:   Conv(Pad(x), Pad(w)), with 100, of which the last 3 are zeros
    Needs:   a wide 2-D convolution without groups. A pointwise one is as fast in the plain layout.
    """
    layer = as_layer(node)
    if layer is None or not layer.can_be_scaled:
        return
    if len(layer.weight.shape) != 4 or attribute(node, "group", 1) != 1:
        return
    outputs, inputs, *kernel = layer.weight.shape
    missing = -inputs % _MULTIPLE
    if not missing or min(inputs, outputs) < _FEWEST_CHANNELS or kernel == [1, 1]:
        return
    widths = [(0, 0), (0, missing), (0, 0), (0, 0)]
    weight = derive(lambda w: np.pad(w, widths), layer.weight, shape=(outputs, inputs + missing, *kernel))
    x = op.Pad(layer.x, np.transpose(widths).ravel())
    op.change(node, [x, op.weight(layer.weight_name, weight), operand(node, 2)])
