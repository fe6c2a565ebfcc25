"""Follow sizes that inference has no name for, such as those of a sum of two inputs with open sizes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from onnx_ir import Value

from graphferry.exporter.rewrites.matching import attributes_of, made_by, operands, rank_of, shape_of
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.sizes import refine
from graphferry.ir.onnx.sizes.dims import may_hold_sizes, sizes_in
from graphferry.ir.onnx.sizes.elements import ELEMENTS
from graphferry.ir.types import Shape, Type

_MOST_STEPS = 12


def named_shape(x: Value) -> Shape:
    """Return the shape, with a name for each unknown size. A product keeps the names of its rows."""
    shape = shape_of(x)
    product = made_by(x, "MatMul")
    if (
        product is not None
        and rank_of(product.inputs[1]) == 2
        and rank_of(product.inputs[0]) == len(shape) > 1
    ):
        shape = (*named_shape(operands(product)[0])[:-1], shape[-1])
    return tuple(f"size {axis} of {x.name}" if size is None else size for axis, size in enumerate(shape))


def named_sizes_in(vector: Value) -> Shape:
    """Return what a vector of sizes holds, in the names of `named_shape`. It is empty if nothing is known."""
    return sizes_given(vector, named_shape)


def sizes_given(vector: Value, shape_for: Callable[[Value], Shape]) -> Shape:
    """Return what a vector of sizes would hold, if the tensors that it measures had those shapes."""

    @functools.cache
    def inferred(x: Value, steps: int) -> Type:
        known = type_of(x)
        node = made_by(x, *ELEMENTS)
        if node is None or not steps or not may_hold_sizes(known) or known.constant is not None:
            return known
        inputs = [type_of(value) for value in node.inputs]
        if node.op_type not in ("Shape", "Size"):
            inputs = [Type() if value is None else inferred(value, steps - 1) for value in node.inputs]
        elif rank_of(node.inputs[0]):
            inputs = [replace(inputs[0], shape=shape_for(operands(node)[0]))]
        return refine(node.op_type, inputs, attributes_of(node), known)

    return sizes_in(inferred(vector, _MOST_STEPS)) or ()
