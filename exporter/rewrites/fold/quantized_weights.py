"""Move a quantized weight's elements now, so that its layer reads them straight from DequantizeLinear."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import onnx_ir
from onnx_ir import Node

from graphferry.exporter.rewrites.constants import can_derive_from, derive
from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.matching import attribute, operands, producer
from graphferry.ir.onnx.emit.value import type_of, weight_of


@at("Transpose")
def transpose_levels(op: Editor, node: Node) -> Replacement:
    """
    Before:  Transpose(DequantizeLinear(levels, steps, zeros))
    After:   DequantizeLinear(levels transposed, steps, zeros)
    Needs:   constant levels of 8 bits that nothing else reads, and no blocks
    """
    source = producer(node.inputs[0], node, "DequantizeLinear")
    order = attribute(node, "perm")
    if source is None or not order or attribute(source, "block_size"):
        return None
    levels, *grid = operands(source)
    weight = weight_of(levels)
    is_shared = len(levels.uses()) > 1 or len(source.outputs[0].uses()) > 1
    if weight is None or is_shared or weight.dtype not in ("int8", "uint8") or not can_derive_from(weight):
        return None
    shape = tuple(weight.shape[axis] for axis in order)
    moved = op.weight(str(levels.name), derive(lambda array: np.transpose(array, order), weight, shape=shape))
    attributes = []
    if type_of(grid[0]).element_count != 1:
        attributes = [onnx_ir.AttrInt64("axis", list(order).index(attribute(source, "axis", 1) % len(order)))]
    # Not through the usual door, which would fold a small weight into floats.
    result = replace(type_of(source.outputs[0]).without_value(), shape=shape)
    return op.with_types("DequantizeLinear", [moved, *map(op.value, grid)], attributes, [result])[0]
