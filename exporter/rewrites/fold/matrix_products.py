"""Remove the reshapes and transposes that frameworks put around a matrix product."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.fold.reshapes import ignores_old_shape, rows_of
from graphferry.exporter.rewrites.matching import attribute, operands, private_source, shape_of, source


@at("Reshape")
def multiply_unflattened(op: Editor, node: Node) -> Value | None:
    """`tensordot` flattens a batch to one matrix, which hides the product from its bias."""
    product = private_source(node.inputs[0], node, "MatMul")
    if product is None or not ignores_old_shape(node):
        return None
    flat, weight = operands(product)
    x = rows_of(flat, node) if len(shape_of(flat)) == len(shape_of(weight)) == 2 else None
    return None if x is None else op.successor([op.MatMul(x, weight), node.inputs[1]])[0]


@at("Transpose")
def multiply_in_reverse(op: Editor, node: Node) -> Value | None:
    """The transpose of a product is the product of the transposes, which merge with the operands' own."""
    rank, product = len(shape_of(node.outputs[0])), private_source(node.inputs[0], node, "MatMul")
    swap = [*range(rank - 2), rank - 1, rank - 2]
    if product is None or list(attribute(node, "perm", ())) != swap:
        return None
    if not all(source(x, node, "Transpose") and len(shape_of(x)) == rank for x in operands(product)):
        return None
    return op.MatMul(*(op.Transpose(x, perm=swap) for x in reversed(operands(product))))
