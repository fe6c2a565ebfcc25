"""Hold the feeds of an included program to the types of its inputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.building import builder
from graphferry.ir.building.builder import single
from graphferry.ir.feeds import checked_array
from graphferry.ir.program import Program, name_of
from graphferry.ir.types import Kind, Type
from graphferry.ir.variable import Variable


def checked_feeds(source: Program, part: Program, feeds: Mapping[Any, Any]) -> dict[str, Variable]:
    """Return the feeds of the inputs of `part`, which was pruned from `source` and may need fewer."""
    inputs = [variable.name for variable in source.variables() if variable.is_data]
    given: dict[str, Variable] = {}
    for spelling, value in _dense(source, feeds):
        name = source.canonical_name(spelling)
        if name not in inputs:
            hints = f"{suggest(spelling, inputs)} The inputs are: {', '.join(inputs)}"
            raise GraphferryError(f"{spelling!r} is not an input.{hints}")
        if name in given:
            raise GraphferryError(f"the input {name!r} is fed twice")
        given[name] = _checked(source[name], value)
    for name in part.inputs:
        if name not in given and "default" not in part[name].meta:
            raise GraphferryError(f"the input {name!r}, {part[name].type}, is not fed")
    return {name: given[name] for name in part.inputs if name in given}


def _dense(source: Program, feeds: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """A sparse or ragged feed stands for its components."""
    for reference, value in feeds.items():
        name = name_of(reference)
        if name not in source or "components" not in source[name].meta:
            yield name, value
            continue
        declared = source[name]
        layout = declared.kind, declared.type.lod_level
        if not isinstance(value, Variable) or (value.kind, value.type.lod_level) != layout:
            components = ", ".join(declared.meta["components"])
            raise GraphferryError(f"the input {name!r} is {declared.type}: feed the like, or {components}")
        for own, other in zip(declared.meta["components"], value.meta["components"], strict=True):
            yield own, value.program[other]


def _checked(declared: Variable, given: Any) -> Variable:
    if isinstance(given, Variable):
        value = given
    else:
        value = builder.constant(checked_array(declared.name, given, declared.type))
    dtype_fits = declared.type.dtype is None or value.dtype == declared.dtype
    shape_fits = value.shape is None or declared.type.admits(value.shape)
    if not (dtype_fits and shape_fits and _is_tensor(value.type) == _is_tensor(declared.type)):
        raise GraphferryError(f"the input {declared.name!r} is {declared.type}, but was fed {value.type}")
    return value


def narrowed(feed: Variable, declared: Type) -> Variable:
    """Give a feed the rank and the fixed sizes of its input, by operators that fail if it has others."""
    if declared.shape is None or not _is_tensor(declared):
        return feed
    if feed.shape is None:
        sizes = single("Reshape", single("Shape", feed), [len(declared.shape)], allowzero=1)
        feed = single("Reshape", feed, sizes, allowzero=1)
    for axis, size in enumerate(declared.shape):
        if isinstance(size, int) and (feed.shape is None or feed.shape[axis] != size):
            feed = single("Split", feed, [size], axis=axis)  # A Reshape would take 2 x 6 for 3 x 4.
    return feed


def _is_tensor(value_type: Type) -> bool:
    return value_type.kind in (Kind.DENSE, Kind.STRING)
