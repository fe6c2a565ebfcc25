"""Write a mean over a whole feature map as pooling, which onnxruntime does in its blocked layout."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    operands,
    producer,
    rank_of,
    reduced_axes,
    shape_of,
)
from graphferry.ir.onnx.traits import ELEMENTWISE
from graphferry.ir.types import static

_MAX_DISTANCE = 4  # nodes between the convolution and the mean
_FEWEST_CHANNELS = 8  # fewer fill no block, and a mean over a large image is more accurate than pooling


@at("ReduceMean", rounds=True)
def mean_to_global_pooling(op: Editor, node: Node) -> Replacement:
    """
    Before:  ReduceMean(x, [2, 3])
    After:   GlobalAveragePool(x), flattened unless the axes are kept
    Needs:   a float32 x that comes from a convolution. That is never empty, which pooling would refuse.
    """
    x = operands(node)[0]
    if rank_of(x) != 4 or not is_float32(x) or reduced_axes(node) != [2, 3]:
        return None
    channels = shape_of(x)[1]
    if isinstance(channels, int) and channels < _FEWEST_CHANNELS and static(shape_of(x)[2:]) is None:
        return None
    if not _comes_from_convolution(x, node):
        return None
    pooled = op.GlobalAveragePool(x)
    return pooled if attribute(node, "keepdims", 1) else op.Flatten(pooled)


def _comes_from_convolution(x: Value, root: Node, distance: int = 0) -> bool:
    node = producer(x, root, "BatchNormalization", "Conv", *ELEMENTWISE)
    if node is None or distance > _MAX_DISTANCE:
        return False
    if node.op_type == "Conv":
        return True
    with_same_channels = [value for value in operands(node) if shape_of(value)[1:2] == shape_of(x)[1:2]]
    return any(_comes_from_convolution(value, root, distance + 1) for value in with_same_channels)
