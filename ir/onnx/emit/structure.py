"""Flatten what a branch or a loop carries into ONNX values, and put it together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Composite, Value
from graphferry.ir.types import STRING, Kind, Type

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

Results = Sequence[Any]  # each a Value, a Composite or None


class _Expanded(NamedTuple):
    """A composite whose parts have been asked for, which may have added nodes."""

    constructor: Callable[..., Composite]
    parts: Results


class _CompositeType(NamedTuple):
    constructor: Callable[..., Composite]
    parts: Sequence[Structure]


Structure = Type | _CompositeType | None  # the type of one result; None where no path sets it


def is_empty_array(value: Any) -> bool:
    return isinstance(value, Value) and value.is_empty_array


def expand(values: Results) -> list[Any]:
    """Ask each composite for its parts. Call this in the graph that computes them."""
    return [_Expanded(type(v), expand(v.parts())) if isinstance(v, Composite) else v for v in values]


def merged_structure(first: Any, second: Any) -> Structure:
    """Return the type of a result that may be either of two expanded values."""
    given = [value for value in (first, second) if value is not None]
    if not given:
        return None
    if all(isinstance(value, Value) for value in given):
        informative = [value for value in given if not value.is_empty_array] or given
        merged: Type = informative[0].type.without_value().merged(informative[-1].type)
        return merged
    if not all(isinstance(value, _Expanded) and value.constructor is given[0].constructor for value in given):
        raise Unsupported("has a result that is a list, or is of two kinds")
    parts = [merged_structure(a, b) for a, b in zip(given[0].parts, given[-1].parts, strict=True)]
    return _CompositeType(given[0].constructor, parts)


def flat_types(structures: Sequence[Structure]) -> list[Type]:
    types = []
    for structure in structures:
        if isinstance(structure, _CompositeType):
            types += flat_types(structure.parts)
        elif structure is not None:
            types.append(structure)
    return types


def flat_values(op: Emitter, values: Results, structures: Sequence[Structure]) -> list[Value]:
    """Return a value for each of `flat_types`, with a placeholder for any that is not set."""
    flat = []
    for value, structure in zip(values, structures, strict=True):
        if isinstance(structure, _CompositeType):
            parts = [None] * len(structure.parts) if value is None else value.parts
            flat += flat_values(op, parts, structure.parts)
        elif structure is not None:
            flat.append(_placeholder(op, structure) if value is None else value)
    return flat


def rebuild(structures: Sequence[Structure], values: Iterator[Value]) -> list[Any]:
    """The inverse of `flat_values`."""
    rebuilt: list[Any] = []
    for structure in structures:
        if isinstance(structure, _CompositeType):
            rebuilt.append(structure.constructor(*rebuild(structure.parts, values)))
        elif structure is None:
            rebuilt.append(None)
        else:
            rebuilt.append(next(values))
    return rebuilt


def _placeholder(op: Emitter, wanted: Type) -> Value:
    if wanted.kind is Kind.TENSOR_ARRAY:
        return op.SequenceEmpty(dtype=wanted.dtype)
    shape = [dim if isinstance(dim, int) else 1 for dim in wanted.shape or ()]
    return op.Expand(op.constant("" if wanted.dtype == STRING else 0, wanted.dtype), shape)
