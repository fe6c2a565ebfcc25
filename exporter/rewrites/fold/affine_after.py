"""Fold a scale and a shift, such as batch norm, into the layer before them."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    AnyValue,
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.affine import AFFINE, Affine, as_affine, fits_float32
from graphferry.exporter.rewrites.fold.layers import Layer, as_layer
from graphferry.exporter.rewrites.matching import (
    exclusive_producer,
    only_variable,
)
from graphferry.ir.onnx.traits import LAYERS


@at(AFFINE, rounds=True)
def fold_affine_after(op: Editor, node: Node) -> Replacement:
    """
    Before:  Conv(x, w, b) * scale + shift              (MatMul(x, w) + b) * scale + shift
    After:   Conv(x, w * scale, b * scale + shift)      MatMul(x, w * scale) + (b * scale + shift)
    Needs:   float32 constants for each output channel, and no other reader of the layer's result
    """
    x = only_variable(node)
    layer = as_layer(exclusive_producer(x, node, *LAYERS))
    if layer is not None:
        affine = as_affine(node, layer.channel_axis)
        is_plain_bias = layer.is_matmul and node.op_type == "Add"
        if affine is None or is_plain_bias:
            return None
        return _fold(op, layer, affine)

    # A MatMul has no bias of its own: that is the Add between it and this node.
    add = exclusive_producer(x, node, "Add")
    if add is None:
        return None
    layer = as_layer(exclusive_producer(only_variable(add), add, "MatMul"))
    if layer is None:
        return None
    bias = as_affine(add, -1)
    affine = as_affine(node, -1)
    if bias is None or affine is None:
        return None
    return _fold(op, layer, bias.then(affine))


def _fold(op: Editor, layer: Layer, affine: Affine) -> Replacement:
    bias = layer.bias * affine.scale + affine.shift
    if not fits_float32(bias) or (affine.scales and not layer.can_be_scaled):
        return None
    weight: AnyValue = layer.stored
    if affine.scales:
        weight = op.weight(layer.weight_name, layer.with_outputs_scaled(affine.scale))
    new_bias = bias.astype(np.float32) if bias.any() else None
    if not layer.is_matmul:
        return op.change(layer.node, [layer.x, weight, new_bias])
    (product,) = op.change(layer.node, [layer.x, weight])
    return product if new_bias is None else op.Add(product, new_bias)
