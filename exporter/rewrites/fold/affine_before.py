"""Fold a scale and a shift into the layer after them."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.constants import can_derive_from
from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.affine import AFFINE, LARGEST_MOVED_SHIFT, Affine, as_affine
from graphferry.exporter.rewrites.fold.layers import LAYERS, Layer, as_layer
from graphferry.exporter.rewrites.matching import only_reader, private_source
from graphferry.ir.types import Array


@at(LAYERS)
def fold_affine_before(op: Editor, node: Node) -> None:
    while layer := as_layer(node):
        affine = as_affine(private_source(layer.x, node, *AFFINE), layer.channel_axis)
        if affine is None or not _fold(op, layer, affine):
            return
        op.remove_unread()


def _fold(op: Editor, layer: Layer, affine: Affine) -> bool:
    if affine.scales and not layer.can_be_scaled:
        return False
    inputs: list[object] = [affine.x, *layer.node.inputs[1:]]
    if affine.shifts:
        moved = _moved(layer, affine.shift)
        if moved is None:
            return False
        if not layer.is_product:
            inputs[2:] = [(layer.bias + moved).astype(np.float32)]
        elif (add := only_reader(layer.node, "Add")) and (bias := as_affine(add, -1)):
            op.change(add, [bias.x, (bias.shift + moved).astype(np.float32)])
        else:
            return False  # It would only trade one Add for another.
    if affine.scales:
        inputs[1] = op.constant(layer.with_inputs_scaled(affine.scale), str(layer.stored.name))
    op.change(layer.node, inputs)
    return True


def _moved(layer: Layer, shift: Array) -> Array | None:
    """Return what a shift of the inputs adds to each output channel, if that is the same everywhere."""
    if not layer.sees_only_its_input or not can_derive_from(layer.weight):
        return None
    terms = layer.terms_of(shift)
    is_precise = (abs(terms).sum(axis=1, dtype=np.float64) <= LARGEST_MOVED_SHIFT).all()
    return terms.sum(axis=1, dtype=np.float64) if is_precise else None
