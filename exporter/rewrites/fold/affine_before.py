"""Fold a scale and a shift into the layer after them."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from
from graphferry.exporter.rewrites.editor import (
    AnyValue,
    Editor,
    at,
)
from graphferry.exporter.rewrites.fold.affine import AFFINE, LARGEST_MOVED_SHIFT, Affine, as_affine
from graphferry.exporter.rewrites.fold.layers import Layer, as_layer
from graphferry.exporter.rewrites.matching import (
    exclusive_producer,
    only_reader,
    operand,
)
from graphferry.ir.onnx.traits import LAYERS
from graphferry.ir.types import Array


@at(LAYERS, rounds=True)
def fold_affine_before(op: Editor, node: Node) -> None:
    """
    Before:  Conv(x * scale + shift, w, b)
    After:   Conv(x, w * scale, b + sum(w * shift)), and likewise for a MatMul with an Add after it
    Needs:   float32 constants for each input channel, and no other reader of the scaled input.
             A shift also needs a layer without padding, and must be too small to cost precision.
    """
    while layer := as_layer(node):
        affine = as_affine(exclusive_producer(layer.x, node, *AFFINE), layer.channel_axis)
        if affine is None or not _fold(op, layer, affine):
            return
        op.remove_unread()  # so that the next node of a chain has only this reader


def _fold(op: Editor, layer: Layer, affine: Affine) -> bool:
    """Return whether it was folded."""
    if affine.scales and not layer.can_be_scaled:
        return False
    weight: AnyValue = layer.stored
    bias: Value | Array | None = operand(layer.node, 2)
    if affine.shifts:
        output_shift = _output_shift(layer, affine.shift)
        if output_shift is None:
            return False
        if not layer.is_matmul:
            bias = (layer.bias + output_shift).astype(np.float32)
        elif not _add_to_matmul_bias(op, layer, output_shift):
            return False  # It would only trade one Add for another.
    if affine.scales:
        weight = op.weight(layer.weight_name, layer.with_inputs_scaled(affine.scale))
    op.change(layer.node, [affine.x, weight, bias])
    return True


def _output_shift(layer: Layer, shift: Array) -> Array | None:
    """Return what a shift of the inputs adds to each output channel, if that is the same everywhere."""
    if not layer.sees_only_its_input or not can_derive_from(layer.weight):
        return None
    terms = layer.terms_of(shift)
    is_precise = (abs(terms).sum(axis=1, dtype=np.float64) <= LARGEST_MOVED_SHIFT).all()
    return terms.sum(axis=1, dtype=np.float64) if is_precise else None


def _add_to_matmul_bias(op: Editor, layer: Layer, shift: Array) -> bool:
    """Return whether an Add after the MatMul has taken the shift."""
    add = only_reader(layer.node, "Add")
    bias = as_affine(add, -1)
    if add is None or bias is None:
        return False
    op.change(add, [bias.x, (bias.shift + shift).astype(np.float32)])
    return True
