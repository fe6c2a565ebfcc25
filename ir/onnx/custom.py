"""The types and standard bodies of custom ops."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from graphferry.custom_ops import body
from graphferry.custom_ops.declaration import CustomOp
from graphferry.errors import GraphferryError, suggest
from graphferry.ir.types import Array, Shape, Type, as_array, as_dtype

_INTEGERS = {bool: range(2), int: range(-(2**31), 2**31)}


def typed_attributes(op: CustomOp, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return every attribute, defaults too: a kernel does not see a default that only its body states."""
    for name in attributes:
        if name not in op.attributes:
            raise GraphferryError(f"{op.name} has no attribute {name!r}.{suggest(name, op.attributes)}")
    given = {name: value for name, value in attributes.items() if value is not None}
    return {name: _typed(op, name, value) for name, value in {**op.attributes, **given}.items()}


def _typed(op: CustomOp, name: str, value: Any) -> int | float:
    wanted = type(op.attributes[name])
    if isinstance(value, numbers.Real | np.bool_) and not math.isnan(number := float(value)):
        if wanted is float:
            return number
        if number.is_integer() and int(number) in _INTEGERS[wanted]:
            return int(number)
    kind = {bool: "a bool", int: "an int32", float: "a number"}[wanted]
    raise GraphferryError(f"{op.name}'s `{name}` takes {kind}, not {value!r:.80}")


def as_input(op: CustomOp, position: int, literal: Any) -> Array:
    """Return numbers as an array of a dtype that the op takes at this position."""
    allowed = op.input_tensors[position].dtypes
    own = str(getattr(literal, "dtype", ""))
    return as_array(literal, as_dtype(own if own in allowed else allowed[0]))


def infer(op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> list[Type]:
    shapes = op.output_shapes(_shapes(op, inputs), attributes)
    chosen = {given.dtype for t, given in zip(op.input_tensors, inputs, strict=True) if len(t.dtypes) > 1}
    if len(chosen) > 1:
        raise GraphferryError(f"{op.name} takes inputs of one dtype, not {', '.join(map(str, inputs))}")
    dtypes = [next(iter(chosen)) if len(t.dtypes) > 1 else as_dtype(t.dtypes[0]) for t in op.output_tensors]
    return [Type(dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True)]


def standard_body(
    op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]
) -> onnx.FunctionProto | str:
    """Return the op as a function of standard operators, or the reason why it has none."""
    return body.standard_body(op, _shapes(op, inputs), attributes)


def _shapes(op: CustomOp, inputs: Sequence[Type]) -> list[Shape]:
    if len(inputs) != len(op.inputs):
        raise GraphferryError(f"{op.name} takes {len(op.inputs)} inputs: {', '.join(op.inputs)}")
    shapes = []
    for tensor, given in zip(op.input_tensors, inputs, strict=True):
        if str(given.dtype) not in tensor.dtypes:
            raise GraphferryError(
                f"{op.name}'s `{tensor.name}` must be {' or '.join(tensor.dtypes)}, not {given}"
            )
        shapes.append((None,) * len(tensor.axes) if given.shape is None else given.shape)
    return shapes
