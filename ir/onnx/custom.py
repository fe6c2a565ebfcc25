"""The types and standard bodies of our custom ops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx

from graphferry.custom_ops.declaration import DOMAIN, CustomOp
from graphferry.errors import GraphferryError, suggest
from graphferry.ir.types import Shape, Type, as_dtype


def typed_attributes(op: CustomOp, attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Return every attribute, defaults too: a kernel does not see a default that only its body states."""
    typed = dict(op.attributes)
    for name, value in attributes.items():
        if name not in typed:
            raise GraphferryError(f"{op.name} has no attribute {name!r}.{suggest(name, typed)}")
        wanted = type(typed[name])
        if isinstance(value, str | list | tuple) or (wanted is int and value != int(value)):
            raise GraphferryError(f"{op.name}'s `{name}` takes {wanted.__name__}, not {value!r:.80}")
        typed[name] = typed[name] if value is None else wanted(value)
    return typed


def infer(op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> list[Type]:
    try:
        shapes = op.output_shapes(*_shapes(op, inputs), **attributes)
    except ValueError as error:
        raise GraphferryError(f"{op.name} cannot take {', '.join(map(str, inputs))}: {error}") from None
    return [Type(as_dtype(dtype), shape) for dtype, shape in zip(op.outputs.values(), shapes, strict=True)]


def standard_body(
    op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]
) -> onnx.FunctionProto | str:
    """Return the op as a function of standard operators, or the reason why it has none."""
    body = op.standard_body(*_shapes(op, inputs), **attributes)
    if not isinstance(body, str):
        body.name, body.domain = op.name, DOMAIN
    return body


def _shapes(op: CustomOp, inputs: Sequence[Type]) -> list[Shape]:
    if len(inputs) != len(op.inputs):
        raise GraphferryError(f"{op.name} takes {len(op.inputs)} inputs: {', '.join(op.inputs)}")
    for (name, dtype), given in zip(op.inputs.items(), inputs, strict=True):
        if str(given.dtype) != dtype or given.shape is None:
            raise GraphferryError(f"{op.name}'s `{name}` must be {dtype} of a known rank, not {given}")
    return [given.shape or () for given in inputs]
