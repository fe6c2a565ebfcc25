"""Write a reduction over middle axes in the forms for which onnxruntime has vector kernels.

It has one for several matrices and one for a plain matrix. For a batch of one matrix, and for ReduceL1, it
walks down each column by itself, which takes up to ten times as long.
"""

from __future__ import annotations

import math

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.exactness import only_looks_for_nan
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    operands,
    rank_of,
    reduced_axes,
    shape_of,
)
from graphferry.ir.types import static

_FEWEST_ROWS = 17  # These two are onnxruntime's, for its kernel on a plain matrix.
_SHORTEST_LONGER_SIDE = 257
_FEWEST_COLUMNS = 32
_MOST_ROWS = 1 << 14  # a longer sum is left for float64


def _as_plain_matrix(op: Editor, node: Node) -> Replacement:
    """
    Before:  ReduceMax(x: [1, 512, 512], [1])
    After:   Reshape(ReduceMax(Reshape(x, [512, 512]), [0]))
    Needs:   fixed sizes, and one large matrix
    """
    x = op.value(operands(node)[0])
    shape = static(x.type.shape)
    axes = reduced_axes(node)
    if shape is None or axes is None or axes != list(range(axes[0], axes[-1] + 1)):
        return None
    rows = math.prod(shape[axes[0] : axes[-1] + 1])
    columns = math.prod(shape[axes[-1] + 1 :])
    if set(shape[: axes[0]]) != {1} or not _is_large(rows, columns):
        return None
    if str(x.dtype) not in ("float32", "uint8"):  # `any` and `all` reduce uint8
        return None
    reduced = op.apply(node.op_type, op.Reshape(x, [rows, columns]), [0], keepdims=0)
    return op.Reshape(reduced, list(shape_of(node.outputs[0])))


sum_plain_matrix = at("ReduceMean ReduceSum", rounds=True)(_as_plain_matrix)
bound_plain_matrix = at("ReduceMax ReduceMin")(_as_plain_matrix)


@at("ReduceL1")
def find_nan_by_product(op: Editor, node: Node) -> Replacement:
    """
    Before:  ReduceL1(x, [-2])
    After:   MatMul(ones, Abs(x))
    Needs:   large float32 matrices, and a result that only tells a maximum whether there is a NaN
    """
    x = operands(node)[0]
    if not is_float32(x) or reduced_axes(node) != [rank_of(x) - 2] or not only_looks_for_nan(node):
        return None
    matrix = static(shape_of(x)[-2:])
    if matrix is None or not _is_large(*matrix):
        return None
    sums = op.MatMul(np.ones((1, matrix[0]), np.float32), op.Abs(x))
    if product := sums.handle.producer():
        product.metadata_props["graphferry.precision"] = "fp32"  # It is no layer.
    return sums if attribute(node, "keepdims", 1) else op.Squeeze(sums, [-2])


def _is_large(rows: int, columns: int) -> bool:
    is_long = max(rows, columns) >= _SHORTEST_LONGER_SIDE
    return is_long and _FEWEST_ROWS <= rows <= _MOST_ROWS and columns >= _FEWEST_COLUMNS
