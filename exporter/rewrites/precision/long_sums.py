"""Keep sums of very many elements accurate.

onnxruntime adds them one after the other, so that 8 million times 0.1 is 1% too large in float32. The
frameworks add theirs in pairs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.exactness import only_looks_for_nan
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    is_one_of,
    operands,
    reduced_axes,
    shape_of,
)
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.types import Shape, static

_MOST_TERMS = 1 << 14  # whose float32 sum is off by about 1e-4 at worst
# A mean over time of this many features is common, and float64 would make it ten times slower. With a
# million terms each they would take 512 MB.
_MANY_RESULTS = 128
_MOST_CLASSES = 1 << 19  # softmax keeps several partial sums, so it drifts later
_SHORT_SIDE = 32  # an axis under this size holds channels rather than pixels


def _is_too_long(sizes: Shape) -> bool:
    """Whether a sum over axes of these sizes is known to have too many terms for float32."""
    return _known_product(sizes) > _MOST_TERMS


def _known_product(sizes: Shape) -> int:
    return math.prod(size for size in sizes if isinstance(size, int))


@at("ReduceL1 ReduceL2 ReduceLogSum ReduceMean ReduceSum ReduceSumSquare")
def widen_long_sum(op: Editor, node: Node) -> Replacement:
    """
    Before:  ReduceSum(x, axes)
    After:   Cast(ReduceSum(Cast(x, float64), axes), float32). An image is first summed along one side.
    Needs:   float32, and more than 16,384 terms, or an unknown number for an image or for few results
    """
    x, *axes_given = map(op.value, operands(node))
    if not is_float32(x.handle) or only_looks_for_nan(node):
        return None
    axes = reduced_axes(node)
    sizes = x.type.shape if axes is None else tuple(x.shape[axis] for axis in axes)
    if sizes is not None and not _is_too_long(sizes):
        has_many_results = _known_product(shape_of(node.outputs[0])) >= _MANY_RESULTS
        if static(sizes) is not None or (has_many_results and _side_of_image(x, axes or []) is None):
            return None
    if axes and is_one_of(node, "ReduceMean", "ReduceSum"):
        return _reduce(op, node.op_type, x, axes, attribute(node, "keepdims", 1))
    (wide,) = op.variant(node, [op.cast(x, "float64"), *axes_given])
    return op.cast(wide, "float32")


@at("GlobalAveragePool")
def widen_long_pooling(op: Editor, node: Node) -> Replacement:
    """The same, for an image of known size. Pooling is too common, and too fast, to do so for any other."""
    (x,) = map(op.value, operands(node))
    if not is_float32(x.handle) or not _is_too_long(shape_of(x.handle)[2:]):
        return None
    return _reduce(op, "ReduceMean", x, list(range(2, x.rank)), keepdims=1)


@at("LogSoftmax Softmax")
def widen_long_softmax(op: Editor, node: Node) -> Replacement:
    """The same, along an axis that is known to be longer than any vocabulary."""
    (x,) = map(op.value, operands(node))
    size = x.shape[attribute(node, "axis", -1)] if x.type.shape else None
    if not is_float32(x.handle) or not isinstance(size, int) or size <= _MOST_CLASSES:
        return None
    (wide,) = op.variant(node, [op.cast(x, "float64")])
    return op.cast(wide, "float32")


def _reduce(op: Editor, op_type: str, x: Value, axes: Sequence[int], keepdims: int) -> Value:
    side = _side_of_image(x, axes)
    terms = x if side is None else op.ReduceSum(x, [side])
    wide = op.apply(op_type, op.cast(terms, "float64"), axes, keepdims=keepdims)
    if side is not None and op_type == "ReduceMean":
        wide = wide / op.cast(op.Max(op.size(x, side), 1), "float64")
    return op.cast(wide, "float32")


def _side_of_image(x: Value, axes: Sequence[int]) -> int | None:
    """Return an axis that float32 can sum, which saves converting every element."""
    sides = []
    for axis in axes:
        size = x.shape[axis]
        if axis > 0 and (not isinstance(size, int) or _SHORT_SIDE <= size <= _MOST_TERMS):
            sides.append(axis)
    if x.rank < 4 or len(sides) < 2:
        return None
    return sides[-1] if sides[-1] == x.rank - 1 else sides[0]  # The other choices run slowly.
