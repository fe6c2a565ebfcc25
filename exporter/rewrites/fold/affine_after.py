"""Fold a scale and a shift, such as batch norm, into the layer before them."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.affine import AFFINE, Affine, as_affine, fits_float32, variable_of
from graphferry.exporter.rewrites.fold.layers import LAYERS, Layer, as_layer
from graphferry.exporter.rewrites.matching import private_source


@at(AFFINE)
def fold_affine_after(op: Editor, node: Node) -> Value | None:
    x = variable_of(node)
    if layer := as_layer(private_source(x, node, *LAYERS)):
        affine = as_affine(node, layer.channel_axis)
        is_plain_bias = layer.is_product and node.op_type == "Add"
        return None if affine is None or is_plain_bias else _fold(op, layer, affine)
    # A product has no bias of its own: that is the Add between it and this node.
    add = private_source(x, node, "Add")
    if add and (layer := as_layer(private_source(variable_of(add), add, "MatMul"))):
        bias, affine = as_affine(add, -1), as_affine(node, -1)
        return _fold(op, layer, bias.then(affine)) if bias and affine else None
    return None


def _fold(op: Editor, layer: Layer, affine: Affine) -> Value | None:
    bias = layer.bias * affine.scale + affine.shift
    if not fits_float32(bias) or (affine.scales and not layer.can_be_scaled):
        return None
    weight = layer.stored
    if affine.scales:
        weight = op.constant(layer.with_outputs_scaled(affine.scale), str(weight.name))
    added = bias.astype(np.float32) if bias.any() else None
    (y,) = op.change(layer.node, [layer.x, weight, None if layer.is_product else added])
    return op.Add(y, added) if layer.is_product and added is not None else y
