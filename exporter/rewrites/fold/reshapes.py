"""Remove reshapes that change nothing, and the arithmetic on shapes that only copies sizes."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.named_sizes import named_shape, named_sizes_in
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_constant,
    operands,
    producer,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.onnx.traits import RESHAPES


@at("Reshape")
def simplify_reshape(op: Editor, node: Node) -> Replacement:
    """
    Before:  Reshape(x, the shape of x)        Reshape(x, Concat(Shape(x)[:1], [12, 64]))
    After:   x                                 Reshape(x, [0, 12, 64]), where 0 copies the input's size
    """
    x, shape = operands(node)
    old_shape = named_shape(x)
    sizes = () if is_constant(shape) else named_sizes_in(shape)
    if old_shape and old_shape in (sizes, shape_of(node.outputs[0])):
        return x
    target = []
    for axis, size in enumerate(sizes):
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


@at("Reshape Squeeze Transpose Unsqueeze")
def skip_round_trip(op: Editor, node: Node) -> Replacement:
    """A squeeze-and-excite block that was written for channels last has such moves after its mean.

    Before:  Transpose(Reshape(Flatten(x: [n, 32, 1, 1]), [-1, 1, 1, 32]), [0, 3, 1, 2])
    After:   x
    Needs:   moves that keep the elements in their order, and end in the shape that they began with
    """
    shape = shape_of(node.outputs[0])
    if not shape or None in shape:
        return None
    move: Node | None = node
    while move is not None and _keeps_order(move):
        x = operands(move)[0]
        if shape_of(x) == shape:
            return x
        move = producer(x, node, "Transpose", *RESHAPES)
    return None


def _keeps_order(move: Node) -> bool:
    if move.op_type != "Transpose":
        return True
    shape = shape_of(move.inputs[0])
    order = attribute(move, "perm", ())
    if not shape or len(order) != len(shape):
        return False
    longer = [axis for axis in order if shape[axis] != 1]
    return longer == sorted(longer)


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
