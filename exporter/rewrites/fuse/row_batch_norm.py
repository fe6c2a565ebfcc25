"""Recognise Keras 2's layer norm: a batch norm in training mode, with each row as one channel."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.reshapes import ignores_old_shape, unflattened
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    exclusive_producer,
    is_float32,
    operands,
    producer,
    rank_of,
    reduced_axes,
    shape_of,
)


@at("Reshape", rounds=True)
def fuse_row_batch_norm(op: Editor, node: Node) -> Replacement:
    """
    Before:  rows = Reshape(x, [1, -1, width, 1])
             Reshape(BatchNormalization(rows, ones, zeros, mean of rows, variance of rows), shape)
    After:   Reshape(LayerNormalization(x, ones), shape)
    Needs:   float32, and an x whose last axis has the size `width`
    """
    norm = exclusive_producer(node.inputs[0], node, "BatchNormalization")
    if norm is None or not ignores_old_shape(node):
        return None
    rows, gain, bias, mean, variance = operands(norm)
    if not is_float32(rows) or rank_of(rows) != 4:
        return None
    batch, _, width, last = shape_of(rows)
    x = unflattened(rows, node, axis=2)
    if x is None or not isinstance(width, int) or (batch, last) != (1, 1):
        return None
    if not _is_filled_with(gain, 1, node) or not _is_filled_with(bias, 0, node):
        return None
    if not _are_moments(mean, variance, rows, node):
        return None
    y = op.LayerNormalization(x, np.ones(width, np.float32), epsilon=attribute(norm, "epsilon"))
    return op.variant(node, [y, node.inputs[1]])


def _is_filled_with(value: Value, number: float, root: Node) -> bool:
    expand = producer(value, root, "Expand")
    array = array_of(value if expand is None else expand.inputs[0])
    return array is not None and bool((array == number).all())


def _are_moments(mean: Value, variance: Value, rows: Value, root: Node) -> bool:
    """Match mean = Squeeze(m) and variance = ReduceMean((rows - m)^2), where m = ReduceMean(rows)."""
    squeeze = producer(mean, root, "Squeeze")
    square = producer(_averaged_by_channel(variance, root), root, "Mul")
    if squeeze is None or square is None or square.inputs[0] is not square.inputs[1]:
        return False
    kept_mean = operands(squeeze)[0]
    if _averaged_by_channel(kept_mean, root) is not rows or rank_of(kept_mean) != 4:
        return False
    difference = producer(square.inputs[0], root, "Sub")
    return difference is not None and operands(difference) == [rows, kept_mean]


def _averaged_by_channel(value: Value, root: Node) -> Value | None:
    mean = producer(value, root, "ReduceMean")
    if mean is None or reduced_axes(mean) != [0, 2, 3]:
        return None
    return mean.inputs[0]
