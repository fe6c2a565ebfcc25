"""Recognise Keras 2's layer norm: a batch norm in training mode, with each row as one channel."""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.reshapes import ignores_old_shape, rows_of
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_float32,
    operands,
    private_source,
    reduced_axes,
    shape_of,
    source,
)


@at("Reshape")
def fuse_row_batch_norm(op: Editor, node: Node) -> Value | None:
    norm = private_source(node.inputs[0], node, "BatchNormalization")
    if norm is None or not ignores_old_shape(node):
        return None
    rows, gain, bias, mean, variance = operands(norm)
    match shape_of(rows):
        case (1, _, int(width), 1) if is_float32(rows) and (x := rows_of(rows, node, axis=2)):
            if _is_all(gain, 1, node) and _is_all(bias, 0, node) and _are_moments(mean, variance, rows, node):
                y = op.LayerNormalization(x, np.ones(width, np.float32), epsilon=attribute(norm, "epsilon"))
                return op.successor([y, node.inputs[1]])[0]
    return None


def _is_all(value: Value, number: float, reader: Node) -> bool:
    filled = source(value, reader, "Expand")
    array = array_of(filled.inputs[0] if filled else value)
    return array is not None and bool((array == number).all())


def _are_moments(mean: Value, variance: Value, rows: Value, reader: Node) -> bool:
    squeeze, square = source(mean, reader, "Squeeze"), source(_averaged(variance, reader), reader, "Mul")
    if squeeze is None or square is None or square.inputs[0] is not square.inputs[1]:
        return False
    kept, centred = operands(squeeze)[0], source(square.inputs[0], reader, "Sub")
    is_of_rows = _averaged(kept, reader) is rows and len(shape_of(kept)) == 4
    return is_of_rows and centred is not None and operands(centred) == [rows, kept]


def _averaged(value: Value, reader: Node) -> Value | None:
    average = source(value, reader, "ReduceMean")
    return average.inputs[0] if average and reduced_axes(average) == [0, 2, 3] else None
