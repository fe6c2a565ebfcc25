"""Write a mean over a whole feature map as pooling, which onnxruntime does in its blocked layout."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.layout.any_layout import ELEMENTWISE
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    operands,
    reduced_axes,
    shape_of,
    source,
)

_FARTHEST = 4


@at("ReduceMean")
def spell_as_global_pooling(op: Editor, node: Node) -> Value | None:
    x = operands(node)[0]
    if (
        len(shape_of(x)) != 4
        or reduced_axes(node) != [2, 3]
        or not is_float32(x)
        or not _is_feature_map(x, node)
    ):
        return None
    pooled = op.GlobalAveragePool(x)
    return pooled if attribute(node, "keepdims", 1) else op.Flatten(pooled)


def _is_feature_map(x: Value, reader: Node, distance: int = 0) -> bool:
    """Pooling refuses an empty image, which a convolution never gives."""
    node = source(x, reader, "BatchNormalization", "Conv", *ELEMENTWISE)
    if node is None or distance > _FARTHEST:
        return False
    return node.op_type == "Conv" or any(
        _is_feature_map(value, reader, distance + 1)
        for value in operands(node)
        if shape_of(value)[1:2] == shape_of(x)[1:2]
    )
