"""Fold operators on weights that were too large to fold while lowering."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import byte_count, can_derive_from, derive, is_small
from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.matching import attribute, constant_of, operands, type_of
from graphferry.ir.types import Array, static

_RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
_FLOATS = ("float16", "float32", "float64")
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "Add": np.add,
    "Cast": np.asarray,  # a recipe converts its result
    "Div": np.divide,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
}


@at(["Concat", "Transpose", *_RESHAPES, *_ARITHMETIC])
def fold_large_weights(op: Editor, node: Node) -> Value | None:
    inputs, result = operands(node), type_of(node.outputs[0])
    sources = [c for value in inputs if (c := constant_of(value)) is not None and can_derive_from(c)]
    shape = static(result.shape)
    if len(sources) < len(inputs) or shape is None or result.dtype is None or result.dtype.kind not in "biuf":
        return None
    if node.op_type in _ARITHMETIC and any(str(x.dtype) not in _FLOATS for x in (*sources, result)):
        return None
    folded = derive(_function(node), *sources, shape=shape, dtype=result.dtype)
    freed = sum(byte_count(c) for value, c in zip(inputs, sources, strict=True) if len(value.uses()) == 1)
    if not can_derive_from(folded) or (byte_count(folded) > freed and not is_small(folded)):
        return None  # The file would grow. The runtime folds it when it loads the model.
    return op.constant(folded, str(inputs[0].name))


def _function(node: Node) -> Callable[..., Array]:
    if node.op_type == "Transpose":
        return functools.partial(np.transpose, axes=attribute(node, "perm"))
    if node.op_type == "Concat":
        axis = attribute(node, "axis")
        return lambda *parts: np.concatenate(parts, axis)
    return _ARITHMETIC.get(node.op_type, lambda x, *_: x)
