"""The attributes and types of custom ops."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.errors import GraphferryError, suggest
from graphferry.ir.types import Array, Shape, Type, as_array, as_dtype


def _number(value: Any) -> float:
    if not isinstance(value, numbers.Real | np.bool_) or math.isnan(value):
        raise TypeError
    return float(value)


def _integer(value: Any, allowed: range) -> int:
    if not _number(value).is_integer() or int(value) not in allowed:
        raise ValueError
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


_INT32 = range(-(2**31), 2**31)
_INT64 = range(-(2**63), 2**63)
_CONVERTERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("a bool", lambda value: _integer(value, range(2))),
    "int": ("an int32", lambda value: _integer(value, _INT32)),
    "float": ("a number", _number),
    "str": ("a str", _text),
    "Sequence[int]": ("a list of int64", lambda values: tuple(_integer(value, _INT64) for value in values)),
    "Sequence[float]": ("a list of numbers", lambda values: tuple(map(_number, values))),
}


def typed_attributes(op: CustomOp, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return every attribute, defaults too: a kernel does not see a default that only its body states."""
    for name in attributes:
        if name not in op.attributes:
            raise GraphferryError(f"{op.name} has no attribute {name!r}.{suggest(name, op.attributes)}")
    given = {name: value for name, value in attributes.items() if value is not None}
    return {name: _typed(op, name, value) for name, value in {**op.attributes, **given}.items()}


def _typed(op: CustomOp, name: str, value: Any) -> Any:
    wanted, convert = _CONVERTERS[op.attribute_type(name)]
    try:
        return convert(value)
    except (TypeError, ValueError):
        raise GraphferryError(f"{op.name}'s `{name}` takes {wanted}, not {value!r:.80}") from None


def attribute_protos(op: CustomOp, attributes: Mapping[str, Any]) -> list[onnx.AttributeProto]:
    """An empty list does not show its type, so the declaration gives it."""
    lists = {"Sequence[int]": onnx.AttributeProto.INTS, "Sequence[float]": onnx.AttributeProto.FLOATS}
    return [
        onnx.helper.make_attribute(name, value, attr_type=lists.get(op.attribute_type(name)))
        for name, value in attributes.items()
    ]


def as_input(op: CustomOp, position: int, literal: Any) -> Array:
    """Return numbers as an array of a dtype that the op takes at this position."""
    allowed = op.input_tensors[position].dtypes
    own = str(getattr(literal, "dtype", ""))
    return as_array(literal, as_dtype(own if own in allowed else allowed[0]))


def infer(op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> list[Type]:
    shapes = op.output_shapes(input_shapes(op, inputs), {**attributes, **_stated_sizes(op, inputs)})
    chosen = {given.dtype for t, given in zip(op.input_tensors, inputs, strict=True) if len(t.dtypes) > 1}
    if len(chosen) > 1:
        raise GraphferryError(f"{op.name} takes inputs of one dtype, not {', '.join(map(str, inputs))}")
    dtypes = [next(iter(chosen)) if len(t.dtypes) > 1 else as_dtype(t.dtypes[0]) for t in op.output_tensors]
    return [Type(dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True)]


def _stated_sizes(op: CustomOp, inputs: Sequence[Type]) -> dict[str, int]:
    """Our ops that make pictures take the rows and columns as `size`, where zeros leave them open."""
    size = dict(zip(op.inputs, inputs, strict=True)).get("size", Type()).constant
    if op.domain != DOMAIN or op.found_sizes != ["rows", "columns"] or size is None or size.shape != (2,):
        return {}
    return dict(zip(op.found_sizes, size.tolist(), strict=True)) if size.min() > 0 else {}


def parameter_types(op: CustomOp, inputs: Sequence[Type]) -> list[Type]:
    """Return what a standard body may rely on. Calls share it, so that is no value and no name of a size."""
    shapes = input_shapes(op, inputs)
    return [Type(given.dtype, shape).without_symbols() for given, shape in zip(inputs, shapes, strict=True)]


def input_shapes(op: CustomOp, inputs: Sequence[Type]) -> list[Shape]:
    """Check the inputs' dtypes, and return their shapes. An unknown rank is the declared one."""
    if len(inputs) != len(op.inputs):
        raise GraphferryError(f"{op.name} takes {len(op.inputs)} inputs: {', '.join(op.inputs)}")
    shapes = []
    for tensor, given in zip(op.input_tensors, inputs, strict=True):
        if given.dtype is None or given.dtype not in map(as_dtype, tensor.dtypes):
            raise GraphferryError(
                f"{op.name}'s `{tensor.name}` must be {' or '.join(tensor.dtypes)}, not {given}"
            )
        shapes.append((None,) * len(tensor.axes) if given.shape is None else given.shape)
    return shapes
