"""Follow sizes from `Shape`, through slicing, joining and arithmetic, into `Reshape` and its like.

ONNX's inference sees a shape vector only when all of it is constant. This keeps the known part,
and never guesses. `elements` follows what such a vector holds, and `shapes` puts that to use.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphferry.ir.onnx.sizes.dims import Call, broadcast, may_hold_sizes, sizes_in
from graphferry.ir.onnx.sizes.elements import ELEMENTS
from graphferry.ir.onnx.sizes.shapes import SHAPES
from graphferry.ir.types import Dim, Type, static

__all__ = ["broadcast", "refine", "sizes_in"]


def refine(op_type: str, inputs: Sequence[Type | None], attributes: Mapping[str, Any], result: Type) -> Type:
    """Return the type of an operator's first result, with what its inputs' sizes add to it."""
    call = Call(op_type, [value_type or Type() for value_type in inputs], attributes, result.shape)
    # A Reshape's known result is still checked against its input.
    if op_type in SHAPES and (static(result.shape) is None or op_type == "Reshape"):
        shape = SHAPES[op_type](call)
        if shape is not None:
            result = replace(result, shape=shape)
    if op_type not in ELEMENTS or not may_hold_sizes(result):
        return result
    elements = ELEMENTS[op_type](call)
    if elements is None:
        return result
    sizes = tuple(_in_dtype(element, str(result.dtype)) for element in elements)
    known = static(sizes)
    if known is not None:
        return Type.of(np.array(known).astype(result.dtype).reshape(static(result.shape) or ()))
    return replace(result, sizes=sizes)


def _in_dtype(element: Dim, dtype: str) -> Dim:
    if dtype == "bool":
        return bool(element) if isinstance(element, int) else None
    if isinstance(element, int):
        return int(element) if np.iinfo(dtype).min <= element <= np.iinfo(dtype).max else None
    return element
