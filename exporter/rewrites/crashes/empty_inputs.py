"""Kernels that crash on an empty axis. A branch goes round them, which copies nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from onnx_ir import Node

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    made_by,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.control_flow import branch
from graphferry.ir.onnx.emit.value import Value, type_of


@at("GRU LSTM")
def skip_recurrent_layer(op: Editor, node: Node) -> Replacement:
    """Both abort on a batch of no rows. On no steps a GRU aborts, and an LSTM leaves its cell unwritten.

    Before:  GRU(x)
    After:   If(x has no rows or no steps, an empty sequence and a state of zeros, GRU(x))
    """
    if attribute(node, "layout"):  # which onnxruntime refuses
        return None
    x, _, recurrence = map(op.value, operands(node)[:3])

    def without_steps() -> list[Value]:
        state = op.ints(op.size(recurrence, 0), op.size(x, 1), op.size(recurrence, 2))
        shapes = [op.ints(op.size(x, 0), state), state, state]
        return [_zeros(op, shape, x) for shape in shapes[: len(node.outputs)]]

    needs_steps = node.op_type == "GRU" or any(cell.uses() for cell in node.outputs[2:])
    return _unless_empty(op, node, [0, 1] if needs_steps else [1], without_steps)


@at("ConvTranspose")
def skip_transposed_convolution(op: Editor, node: Node) -> Replacement:
    """It reads out of bounds if an image of one or three axes has no pixels.

    Before:  ConvTranspose(x, w, bias)
    After:   If(x has no pixels, the bias in the result's shape, ConvTranspose(x, w, bias))
    """
    x, weight = map(op.value, operands(node)[:2])
    count = rank_of(weight.handle) - 2
    if count < 1 or count == 2:
        return None

    def only_bias() -> list[Value]:
        channels = op.size(weight, 1) * attribute(node, "group", 1)
        shape = op.ints(op.size(x, 0), channels, _transposed_sizes(op, node, count))
        if (bias := operand(node, 2)) is None:
            return [_zeros(op, shape, x)]
        return [op.Expand(op.Reshape(bias, [-1] + [1] * count), shape)]

    return _unless_empty(op, node, range(2, 2 + count), only_bias)


def _transposed_sizes(op: Editor, node: Node, count: int) -> Value:
    if stated := attribute(node, "output_shape"):
        return op.ints(stated[-count:])
    image, kernel = (op.Shape(x, start=2) for x in operands(node)[:2])
    strides, dilations = (list(attribute(node, name, [1] * count)) for name in ("strides", "dilations"))
    if attribute(node, "auto_pad", "").startswith("SAME"):
        return image * strides
    pads = np.reshape(attribute(node, "pads", [0] * 2 * count), (2, count)).sum(axis=0)
    grown = np.array(attribute(node, "output_padding", [0] * count)) - pads
    return op.Add((image - 1) * strides, (kernel - 1) * dilations + 1 + grown)


@at("InstanceNormalization")
def skip_instance_norm(op: Editor, node: Node) -> Replacement:
    """In float16 it reads the first pixel, even if there is none.

    Before:  InstanceNormalization(x)
    After:   If(x has no pixels, x, InstanceNormalization(x))
    """
    x = op.value(operands(node)[0])
    if x.dtype != "float16":
        return None
    return _unless_empty(op, node, range(2, rank_of(x.handle)), lambda: [op.Identity(x)])


@at("Unique")
def refuse_empty_slices(op: Editor, node: Node) -> Replacement:
    """It aborts if the slices that it compares are empty.

    Before:  Unique(x, axis)
    After:   Unique(x, or an error if another axis is empty, axis)
    """
    x, axis = op.value(operands(node)[0]), attribute(node, "axis")
    rank = rank_of(x.handle)
    if axis is None or not rank:
        return None
    others = [other for other in range(rank) if other != axis % rank]
    pad = made_by(x.handle, "Pad")  # as the frameworks' rules add, to give an answer
    pads = array_of(pad.inputs[1]) if pad and operand(pad, 3) is None else None
    if pads is not None:
        others = [other for other in others if pads[other] + pads[rank + other] <= 0]
    is_empty = _is_empty(op, x, others)
    if is_empty is None:
        return None
    return op.variant(node, [checked(op, x, ~is_empty, "the slices to compare are empty")])


def _unless_empty(
    op: Editor, node: Node, axes: Sequence[int], instead: Callable[[], list[Value]]
) -> Replacement:
    """Run the node only if none of these axes of its first input is empty."""
    is_empty = _is_empty(op, op.value(operands(node)[0]), axes)
    if is_empty is None:
        return None

    def typed_alike() -> list[Value]:
        """onnxruntime keeps only the sizes on which both sides agree, and its fusions need them."""
        pairs = zip(instead(), node.outputs, strict=True)
        return [replace(y, type=type_of(old)) if y.constant is None else y for y, old in pairs]

    return list(branch(op, is_empty, typed_alike, lambda: op.variant(node, node.inputs)))


def _is_empty(op: Editor, x: Value, axes: Sequence[int]) -> Value | None:
    """Return whether one of these axes is empty, or None if their sizes rule that out."""
    known = dict(enumerate(shape_of(x.handle)))
    sizes = [op.size(x, axis) for axis in axes if not isinstance(known.get(axis), int) or not known[axis]]
    if not sizes:
        return None
    count, *others = sizes
    for size in others:
        count = count * size
    return op.Equal(count, 0)


def _zeros(op: Editor, shape: Value, like: Value) -> Value:
    return op.ConstantOfShape(shape, value=np.zeros(1, like.dtype))
