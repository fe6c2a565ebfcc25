"""Operands that are written as Python lists, with variables or names of sizes among their numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.building import builder, scopes
from graphferry.ir.building.builder import single
from graphferry.ir.onnx.schemas import Schema
from graphferry.ir.types import DType, Kind, as_array, as_dtype
from graphferry.ir.variable import Variable

_INT64 = as_dtype("int64")
_INDEX_TYPES = {"tensor(int32)", "tensor(int64)"}
# The operands that are vectors of sizes or of axes, by ONNX's names for them.
_VECTORS = frozenset(
    "K axes block_shape ends image_shape output_shape pads repeats shape size sizes starts steps".split()
)
_OTHER_VECTORS = frozenset({("ConstantOfShape", "input"), ("Split", "split")})


def is_eager(operands: Sequence[Any]) -> bool:
    """Given only arrays, outside any program, a function runs at once."""
    return scopes.current().program is None and not list(variables_in(operands))


def variables_in(operand: Any) -> Iterator[Variable]:
    if isinstance(operand, Variable):
        yield operand
    elif isinstance(operand, list | tuple):
        for item in operand:
            yield from variables_in(item)


def with_lists_packed(schema: Schema, operands: Sequence[Any]) -> list[Any]:
    """Make one variable of each list that holds any. One size or axis stands for a vector of it."""
    formals, packed = schema.native.inputs, list(operands)
    for position, operand in enumerate(operands):
        name = formals[min(position, len(formals) - 1)].name
        constraint = schema.input_constraint(position)
        is_index = _INDEX_TYPES.issuperset(schema.allowed.get(constraint, [constraint]))
        if operand is not None and is_index and (name in _VECTORS or (schema.name, name) in _OTHER_VECTORS):
            packed[position] = size_vector(operand, beside=operands)
        elif isinstance(operand, list | tuple) and list(variables_in(operand)):
            packed[position] = stacked(operand)
    return packed


def size_vector(sizes: Any, beside: Sequence[Any] = ()) -> Any:
    """Join numbers, names of sizes, and integer scalars and vectors. With only numbers, give an array.

    A name is measured on the first variable `beside` that has it, or else on the first such input.
    """
    items = list(sizes) if isinstance(sizes, list | tuple) else [sizes]
    if any(item is None for item in items):
        raise GraphferryError(
            f"{sizes!r:.120} has a size with no name: use ir.ops.shape(x)[axis] for it, or -1"
        )
    variables = list(variables_in([*beside, *items]))
    if not any(isinstance(item, Variable | str) for item in items) and not list(variables_in(items)):
        return _numbers(sizes)
    with builder.program_of(variables):
        vectors = [_vector(item, variables) for item in items]
        return vectors[0] if len(vectors) == 1 else single("Concat", *vectors, axis=0)


def _numbers(sizes: Any) -> Any:
    return np.atleast_1d(as_array(sizes, _INT64))


def _vector(item: Any, measurable: Sequence[Variable]) -> Any:
    if isinstance(item, str):
        return _measured(item, measurable)
    if not isinstance(item, Variable):
        return _numbers(item)
    if item.dtype.kind not in "iu" or len(item.shape or ()) > 1:
        raise GraphferryError(f"sizes are integers or vectors of them, but {item.name!r} is {item.type}")
    item = item if item.dtype == _INT64 else single("Cast", item, to=_INT64)
    return single("Unsqueeze", item, [0]) if item.shape == () else item


def _measured(size: str, first: Sequence[Variable]) -> Variable:
    inputs = [x for x in scopes.default_program().variables() if x.is_data]
    candidates = [x for x in (*first, *inputs) if x.kind in (Kind.DENSE, Kind.STRING)]
    for x in candidates:
        if x.shape and size in x.shape:
            axis = x.shape.index(size)
            return single("Shape", x, start=axis, end=axis + 1)
    known = {dim for x in candidates for dim in x.shape or () if isinstance(dim, str)}
    raise GraphferryError(f"no dense input has a size named {size!r}.{suggest(size, known)}")


def stacked(items: Sequence[Any], axis: int = 0, name: str | None = None) -> Variable:
    """Join the items along a new axis. Numbers and lists take the dtype of the first variable."""
    variables = list(variables_in(items))
    with builder.program_of(variables):
        dtype = variables[0].dtype if variables else None
        parts = [single("Unsqueeze", _as_variable(item, dtype), [axis]) for item in items]
        return builder.apply("Concat", parts, {"axis": axis}, name=name)[0]


def _as_variable(item: Any, dtype: DType | None) -> Variable:
    if isinstance(item, Variable):
        return item
    return stacked(item) if list(variables_in(item)) else builder.constant(item, dtype)
