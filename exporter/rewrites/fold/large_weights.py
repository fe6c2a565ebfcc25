"""Fold operators on weights that were too large to fold while lowering."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from onnx_ir import Node

from graphferry.exporter.rewrites.constants import byte_count, can_derive_from, derive, is_small
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    attribute,
    operands,
)
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.traits import RESHAPES
from graphferry.ir.types import Array, static

_FLOATS = ("float16", "float32", "float64")
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Cast": np.asarray,  # `derive` converts the result
    "Div": np.divide,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
}


# An Identity is the copy that a graph's output needs, so it stays.
@at(["Concat", "Transpose", *(RESHAPES - {"Identity"}), *_ARITHMETIC])
def fold_large_weights(op: Editor, node: Node) -> Replacement:
    """
    Before:  Transpose(weight), weight * scale, and the like
    After:   a new weight, computed when the model is written
    Needs:   inputs that are all constants, floats for arithmetic, and a file that does not grow
    """
    inputs = operands(node)
    weights = [weight for weight in map(weight_of, inputs) if weight is not None]
    if len(weights) < len(inputs) or not all(map(can_derive_from, weights)):
        return None
    result = type_of(node.outputs[0])
    shape = static(result.shape)
    if shape is None or result.dtype is None or result.dtype.kind not in "biuf":
        return None
    if node.op_type in _ARITHMETIC and any(str(x.dtype) not in _FLOATS for x in (*weights, result)):
        return None
    folded = derive(_numpy_function(node), *weights, shape=shape, dtype=result.dtype)
    freed = sum(byte_count(w) for value, w in zip(inputs, weights, strict=True) if len(value.uses()) == 1)
    grows_file = byte_count(folded) > freed and not is_small(folded)
    if grows_file or not can_derive_from(folded):
        return None  # The runtime folds it when it loads the model.
    return op.weight(str(inputs[0].name), folded)


def _numpy_function(node: Node) -> Callable[..., Array]:
    if node.op_type in _ARITHMETIC:
        return _ARITHMETIC[node.op_type]
    if node.op_type == "Transpose":
        return functools.partial(np.transpose, axes=attribute(node, "perm"))
    if node.op_type == "Concat":
        axis = attribute(node, "axis")
        return lambda *parts: np.concatenate(parts, axis)
    return lambda x, *_: x  # `derive` reshapes the result
