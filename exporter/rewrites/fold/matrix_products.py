"""Remove the reshapes and transposes that frameworks put around a matrix product."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.reshapes import ignores_old_shape, unflattened
from graphferry.exporter.rewrites.matching import (
    attribute,
    exclusive_producer,
    operands,
    producer,
    rank_of,
)


@at("Reshape")
def multiply_unflattened(op: Editor, node: Node) -> Replacement:
    """`tensordot` flattens a batch to one matrix, which hides the product from its bias.

    Before:  Reshape(MatMul(Reshape(x, [-1, k]), w), shape)
    After:   Reshape(MatMul(x, w), shape), whose Reshape a later pass usually removes
    Needs:   an x whose last axis has the size k, and a `shape` that copies no size from its input
    """
    product = exclusive_producer(node.inputs[0], node, "MatMul")
    if product is None or not ignores_old_shape(node):
        return None
    flat, weight = operands(product)
    if rank_of(flat) != 2 or rank_of(weight) != 2:
        return None
    x = unflattened(flat, node)
    if x is None:
        return None
    return op.variant(node, [op.MatMul(x, weight), node.inputs[1]])


@at("Transpose")
def multiply_in_reverse(op: Editor, node: Node) -> Replacement:
    """
    Before:  Transpose(MatMul(a, b)), which swaps the last two axes
    After:   MatMul(Transpose(b), Transpose(a))
    Needs:   an a and a b that are themselves transposes, so that the new ones merge with those
    """
    rank = rank_of(node.outputs[0])
    swap = [*range(rank - 2), rank - 1, rank - 2]
    product = exclusive_producer(node.inputs[0], node, "MatMul")
    if product is None or list(attribute(node, "perm", ())) != swap:
        return None
    a, b = operands(product)
    if not all(producer(x, node, "Transpose") and rank_of(x) == rank for x in (a, b)):
        return None
    return op.MatMul(op.Transpose(b, perm=swap), op.Transpose(a, perm=swap))
