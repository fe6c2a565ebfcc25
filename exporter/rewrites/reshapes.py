"""Give a Reshape a constant shape where it only copies sizes, so that the arithmetic on shapes can go."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.matching import operands, shape_of, type_of


@at("Reshape")
def make_shape_constant(op: Editor, node: Node) -> None:
    x, shape = operands(node)
    own, target = dict(enumerate(shape_of(x))), []
    for axis, size in enumerate(type_of(shape).sizes or ()):
        if isinstance(size, str) and size == own.get(axis):
            target.append(0)  # which copies the input's size
        elif isinstance(size, int) and size != 0:
            target.append(size)
        else:
            return
    if target:
        op.change(node, [x, target], allowzero=None)
