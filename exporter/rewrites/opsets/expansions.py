"""Write out, in operators that opset 13 has, what later opsets added.

Each function's docstring has the node before, and what it becomes.
"""

from __future__ import annotations

import math

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    Rewrite,
)
from graphferry.exporter.rewrites.fuse.gelu import CUBIC, SLOPE
from graphferry.exporter.rewrites.matching import (
    attribute,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in

_END = np.iinfo(np.int64).max


def _hard_swish(op: Editor, node: Node) -> Replacement:
    """HardSwish(x) -> x * HardSigmoid(x)"""
    x = op.value(operands(node)[0])
    return x * op.HardSigmoid(x, alpha=1 / 6, beta=0.5)


def _mish(op: Editor, node: Node) -> Replacement:
    """Mish(x) -> x * Tanh(Softplus(x))"""
    x = op.value(operands(node)[0])
    return x * op.Tanh(op.Softplus(x))


def _gelu(op: Editor, node: Node) -> Replacement:
    """Gelu(x) -> x * (Erf(x / sqrt(2)) + 1) / 2, or its approximation by Tanh"""
    x = op.value(operands(node)[0])
    if attribute(node, "approximate") == "tanh":
        curve = op.Tanh((x + op.Pow(x, 3.0) * CUBIC) * SLOPE)
    else:
        curve = op.Erf(x / math.sqrt(2))
    return x * (curve + 1) * 0.5


def _layer_norm(op: Editor, node: Node) -> Replacement:
    """LayerNormalization(x, gain, bias) -> (x - mean) / Sqrt(variance + epsilon) * gain + bias"""
    given, gain, *bias = map(op.value, operands(node))
    axis = attribute(node, "axis", -1)
    axes = list(range(axis, 0 if axis < 0 else rank_of(given.handle)))
    if len(node.outputs) > 1 or not axes:
        return None
    x = op.cast(given, "float32") if given.dtype.itemsize < 4 else given
    centred = x - op.ReduceMean(x, axes)
    variance = op.ReduceMean(op.Pow(centred, 2.0), axes)
    normalized = centred / op.Sqrt(variance + attribute(node, "epsilon", 1e-5))
    y = op.cast(normalized, given.dtype) * gain
    return y + bias[0] if bias else y


def _cast_like(op: Editor, node: Node) -> Replacement:
    """CastLike(x, other) -> Cast(x, the dtype of other)"""
    x, other = map(op.value, operands(node))
    return op.Cast(x, to=other.dtype)


def _part_of_shape(op: Editor, node: Node) -> Replacement:
    """Shape(x, start, end) -> Slice(Shape(x), start, end)"""
    start = attribute(node, "start", 0)
    end = attribute(node, "end", _END)
    if (start, end) == (0, _END):
        return None
    return op.Slice(op.Shape(node.inputs[0]), [start], [end])


def _reshape_with_zeros(op: Editor, node: Node) -> Replacement:
    """Reshape(x, shape, allowzero=1) -> Reshape(x, shape)

    A 0 then copies the input's size, so an input that may be empty is first made 0 on every axis if it is.
    """
    if not attribute(node, "allowzero"):
        return None
    x, shape = operands(node)
    if not _may_copy_another_size(x, shape):
        return op.variant(node, [x, shape], allowzero=None)
    has_elements = op.Cast(op.Cast(op.Size(x), to="bool"), to="int64")
    emptied = op.Expand(op.Reshape(x, [-1]), op.Expand(has_elements, op.Shape(shape)))
    return op.variant(node, [emptied, shape], allowzero=None)


def _may_copy_another_size(x: Value, shape: Value) -> bool:
    """Whether `shape` may hold a 0 at an axis where `x` is not empty."""
    sizes = sizes_in(type_of(shape))
    if sizes is None or None in sizes:
        return True
    old_sizes = dict(enumerate(shape_of(x)))
    changed = [size for axis, size in enumerate(sizes) if size != old_sizes.get(axis)]
    return any(size == 0 or isinstance(size, str) for size in changed)


def _triangle(op: Editor, node: Node) -> Replacement:
    """Trilu(x, k) -> Where(column - row >= k, x, 0)"""
    x = op.value(operands(node)[0])
    k = 0 if operand(node, 1) is None else op.Reshape(node.inputs[1], [])
    rows = op.Range(0, op.size(x, -2), 1)
    columns = op.Range(0, op.size(x, -1), 1)
    diagonals = columns - op.Unsqueeze(rows, [1])
    kept = diagonals >= k if attribute(node, "upper", 1) else diagonals <= k
    return kept & x if x.dtype == "bool" else op.Where(kept, x, 0)


def _split_by_count(op: Editor, node: Node) -> Replacement:
    """Split(x, num_outputs=n) -> Split(x, sizes), of which the last may be smaller"""
    if "num_outputs" not in node.attributes:
        return None
    x = operands(node)[0]
    count = len(node.outputs)
    total = op.Gather(op.Shape(x), [attribute(node, "axis", 0)])
    each = (total + (count - 1)) / count
    last = total - each * (count - 1)
    return op.variant(node, [x, op.Concat(*[each] * (count - 1), last, axis=0)], num_outputs=None)


def _resize_by_axes(op: Editor, node: Node) -> Replacement:
    """Resize(x, scales or sizes, axes) -> Resize(x, scales or sizes for every axis)"""
    x = operands(node)[0]
    axes = attribute(node, "axes")
    if axes is None or not rank_of(x) or operand(node, 1) is not None:
        return None
    places = np.array(axes, np.int64)
    if operand(node, 3) is not None:
        sizes = op.ScatterElements(op.Shape(x), places, node.inputs[3])
        return op.variant(node, [x, None, None, sizes], axes=None)
    scales = op.ScatterElements(np.ones(rank_of(x), np.float32), places, node.inputs[2])
    return op.variant(node, [x, None, scales], axes=None)


def _any_or_all(op: Editor, node: Node) -> Replacement:
    """ReduceMax(bools) -> ReduceMax(Cast(bools, int32)) > 0, and likewise ReduceMin"""
    x = op.value(operands(node)[0])
    if x.dtype != "bool":
        return None
    (reduced,) = op.variant(node, [op.cast(x, "int32"), *node.inputs[1:]])
    return reduced > 0


def _counting_scatter(op: Editor, node: Node) -> Replacement:
    """ScatterElements(x, places, updates, reduction="add") -> x + ScatterElements(zeros, places, sums)

    For a vector of integers: sort by place, and give each place the growth of the running sum.
    """
    x, places, updates = map(op.value, operands(node))
    if attribute(node, "reduction") != "add" or rank_of(x.handle) != 1 or x.dtype != "int64":
        return None
    # An entry that sorts first and adds nothing starts the sum, and gives TopK something to sort.
    places = op.Concat([-1], op.cast(places, "int64") % op.Shape(x), axis=0)
    places, order = op.several("TopK", 2, places, op.Shape(places), largest=0)
    running = op.CumSum(op.Concat([0], updates, axis=0)[order], 0)
    next_places = op.Slice(op.Concat(places, [-2], axis=0), [1], [_END])
    is_last = ~op.Equal(places, next_places)
    distinct_places = op.Compress(places, is_last, axis=0)
    totals = op.Compress(running, is_last, axis=0)
    sums = op.Slice(totals, [1], [_END]) - op.Slice(totals, [0], [-1])
    return x + op.ScatterElements(x - x, op.Slice(distinct_places, [1], [_END]), sums)


# By operator: the first opset that needs no expansion, and the expansion.
EXPANSIONS: dict[str, tuple[int, Rewrite]] = {
    "CastLike": (15, _cast_like),
    "Gelu": (20, _gelu),
    "HardSwish": (14, _hard_swish),
    "LayerNormalization": (17, _layer_norm),
    "Mish": (18, _mish),
    "ReduceMax": (20, _any_or_all),
    "ReduceMin": (20, _any_or_all),
    "Reshape": (14, _reshape_with_zeros),
    "Resize": (18, _resize_by_axes),
    "ScatterElements": (16, _counting_scatter),
    "Shape": (15, _part_of_shape),
    "Split": (18, _split_by_count),
    "Trilu": (14, _triangle),
}
