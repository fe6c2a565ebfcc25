"""Write a reduction over middle axes in the forms for which onnxruntime has vector kernels.

It has one for several matrices and one for a plain matrix. For a batch of one matrix, and for ReduceL1, it
walks down each column by itself, which takes up to ten times as long.
"""

from __future__ import annotations

import math

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.exactness import only_looks_for_nan
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    operands,
    reduced_axes,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.types import static

_FEWEST_ROWS = 17  # These two are onnxruntime's, for its kernel on a plain matrix.
_SHORTEST_LONGER_SIDE = 257
_FEWEST_COLUMNS = 32
_MOST_ROWS = 1 << 14  # a longer sum is left for float64


def reduce_matrix_rows(editor: Editor) -> None:
    """
    Before:  ReduceSum(x: [1, 512, 512], [1])       ReduceL1(x, [1])
    After:   ReduceSum(x as [512, 512], [0])        the same, of Abs(x)
    Needs:   fixed sizes, and large matrices
    """
    nodes = editor.nodes_of(["ReduceL1", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"])
    exact = editor.exact_values() if nodes else set()
    editor.rewrite(_reduce_rows, [node for node in nodes if not (_rounds(node) and node.outputs[0] in exact)])


def _rounds(node: Node) -> bool:
    return node.op_type not in ("ReduceMax", "ReduceMin") and not only_looks_for_nan(node)


def _reduce_rows(op: Editor, node: Node) -> Replacement:
    x = op.value(operands(node)[0])
    shape = static(type_of(x.handle).shape)
    axes = reduced_axes(node)
    if shape is None or axes is None or axes != list(range(axes[0], axes[-1] + 1)):
        return None
    if not is_float32(x.handle) and (x.dtype != "uint8" or _rounds(node)):  # `any` and `all` reduce uint8
        return None
    count = math.prod(shape[: axes[0]])
    rows = math.prod(shape[axes[0] : axes[-1] + 1])
    columns = math.prod(shape[axes[-1] + 1 :])
    if not _FEWEST_ROWS <= rows <= _MOST_ROWS or columns < _FEWEST_COLUMNS:
        return None
    if max(rows, columns) < _SHORTEST_LONGER_SIDE:
        return None

    op_type = node.op_type
    if op_type == "ReduceL1":
        op_type, x = "ReduceSum", op.Abs(x)
    if count != 1 or axes[0] == 0:
        keepdims = attribute(node, "keepdims", 1)
        return None if op_type == node.op_type else op.ReduceSum(x, axes, keepdims=keepdims)
    reduced = op.apply(op_type, op.Reshape(x, [rows, columns]), [0], keepdims=0)
    return op.Reshape(reduced, list(shape_of(node.outputs[0])))
