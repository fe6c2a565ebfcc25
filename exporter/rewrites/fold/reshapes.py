"""Remove reshapes that change nothing, and the arithmetic on shapes that only copies sizes."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.matching import attribute, operands, shape_of, source, type_of
from graphferry.ir.onnx.sizes import sizes_in


@at("Reshape")
def simplify_reshape(op: Editor, node: Node) -> Value | None:
    x, shape = operands(node)
    if shape_of(x) and shape_of(x) == shape_of(node.outputs[0]) and None not in shape_of(x):
        return x
    own, target = dict(enumerate(shape_of(x))), []
    for axis, size in enumerate(type_of(shape).sizes or ()):
        if isinstance(size, str) and size == own.get(axis):
            target.append(0)  # which copies the input's size
        elif isinstance(size, int) and size != 0:
            target.append(size)
        else:
            return None
    # With a copied 0, onnxruntime cannot work out a -1 when that axis is empty.
    if target and not (attribute(node, "allowzero") and 0 in target and -1 in target):
        op.change(node, [x, target], allowzero=None)
    return None


def ignores_old_shape(reshape: Node) -> bool:
    """Whether a Reshape gives the same for any input with the same elements."""
    sizes = sizes_in(type_of(reshape.inputs[1])) or (None,)
    return bool(attribute(reshape, "allowzero")) or all(isinstance(size, int) and size for size in sizes)


def rows_of(flat: Value, reader: Node, axis: int = -1) -> Value | None:
    """Return the tensor that was reshaped into `flat`, if its last axis has the size of `flat`'s `axis`."""
    reshape, width = source(flat, reader, "Flatten", "Reshape"), shape_of(flat)[axis]
    x = None if reshape is None else operands(reshape)[0]
    return x if len(shape_of(x)) > 1 and isinstance(width, int) and shape_of(x)[-1] == width > 0 else None
