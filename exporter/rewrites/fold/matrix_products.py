"""Remove the reshapes and transposes that frameworks put around a matrix product."""

from __future__ import annotations

import itertools
import math

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import derive, is_small
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.fold.reshapes import ignores_old_shape, unflattened
from graphferry.exporter.rewrites.matching import (
    attribute,
    exclusive_producer,
    is_constant,
    only_variable,
    operands,
    other_operand,
    producer,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import weight_of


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


@at("Add Mul")
def finish_before_splitting(op: Editor, node: Node) -> Replacement:
    """Attention splits a product into heads first, which hides the product from its bias and its scale.

    Before:  Reshape(MatMul(x, w), [n, length, 12, 64]) + bias of [12, 64]
    After:   Reshape(MatMul(x, w) + bias of [768], [n, length, 12, 64]), and likewise for a factor
    Needs:   a constant with one number, or with one for each column of the product
    """
    split = only_variable(node)
    reshape = exclusive_producer(split, node, "Reshape")
    if split is None or reshape is None or not _is_product(reshape.inputs[0], node):
        return None
    flat, shape = operands(reshape)
    stored = other_operand(node, split)
    constant = weight_of(stored)
    if constant is None or len(constant.shape) > rank_of(split):
        return None
    if not is_small(constant) and len(stored.uses()) > 1:  # The file would grow.
        return None
    sizes = tuple(itertools.dropwhile(lambda size: size == 1, constant.shape))
    count = math.prod(sizes)
    if sizes and (shape_of(split)[-len(sizes) :] != sizes or shape_of(flat)[-1:] != (count,)):
        return None
    row = op.weight(str(stored.name), derive(np.ravel, constant, shape=(count,) if sizes else ()))
    return op.variant(reshape, [op.apply(node.op_type, flat, row), shape])


def _is_product(x: Value | None, reader: Node) -> bool:
    """Whether it is a product with a weight, perhaps after its bias, that nothing else reads."""
    if add := exclusive_producer(x, reader, "Add"):
        x = only_variable(add)
    product = exclusive_producer(x, reader, "MatMul")
    return product is not None and is_constant(product.inputs[1])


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
