"""Remove reshapes that change nothing, and the arithmetic on shapes that only copies sizes."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    attribute,
    operands,
    producer,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in


@at("Reshape")
def simplify_reshape(op: Editor, node: Node) -> Replacement:
    """
    Before:  Reshape(x, the shape of x)        Reshape(x, Concat(Shape(x)[:1], [12, 64]))
    After:   x                                 Reshape(x, [0, 12, 64]), where 0 copies the input's size
    """
    x, shape = operands(node)
    old_shape = shape_of(x)
    if old_shape and None not in old_shape and old_shape == shape_of(node.outputs[0]):
        return x
    target = []
    for axis, size in enumerate(type_of(shape).sizes or ()):
        if isinstance(size, str) and axis < len(old_shape) and size == old_shape[axis]:
            target.append(0)
        elif isinstance(size, int) and size != 0:
            target.append(size)
        else:
            return None
    # With a copied size, onnxruntime cannot work out a -1 when that axis is empty.
    may_be_ambiguous = attribute(node, "allowzero") and 0 in target and -1 in target
    if target and not may_be_ambiguous:
        op.change(node, [x, target], allowzero=None)
    return None


def ignores_old_shape(reshape: Node) -> bool:
    """Whether a Reshape gives the same for any input with the same elements."""
    if attribute(reshape, "allowzero"):
        return True
    sizes = sizes_in(type_of(reshape.inputs[1]))
    return sizes is not None and len(sizes) > 0 and all(isinstance(size, int) and size != 0 for size in sizes)


def unflattened(flat: Value, reader: Node, axis: int = -1) -> Value | None:
    """Return the tensor that was reshaped into `flat`, if its last axis has the size of `flat`'s `axis`."""
    reshape = producer(flat, reader, "Flatten", "Reshape")
    width = shape_of(flat)[axis]
    if reshape is None or not isinstance(width, int) or width == 0:
        return None
    x = operands(reshape)[0]
    return x if rank_of(x) > 1 and shape_of(x)[-1] == width else None
