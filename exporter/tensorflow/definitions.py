"""What TensorFlow's registry says of each operator: its arguments, and its attributes' defaults."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow import tensors
from graphferry.ir import weights
from graphferry.protos import tensorflow as messages

MAX_PORTS = 100_000  # of one argument
_LARGEST_ATTRIBUTE = 1 << 20  # bytes of a tensor


class Port(NamedTuple):
    """One input or output of a node."""

    argument: str
    dtype: str | None
    is_ref: bool = False  # a TensorFlow 1 variable itself, not its value


@dataclass(frozen=True)
class Definition:
    inputs: Sequence[messages.OpDef.ArgDef]
    outputs: Sequence[messages.OpDef.ArgDef]
    defaults: Mapping[str, Any]
    attribute_types: Mapping[str, str]

    @classmethod
    def of(cls, op: messages.OpDef) -> Definition:
        defaults = {a.name: attribute_value(a.default_value) for a in op.attr if a.HasField("default_value")}
        return cls(tuple(op.input_arg), tuple(op.output_arg), defaults, {a.name: a.type for a in op.attr})

    @functools.cached_property
    def implied(self) -> frozenset[str]:
        """The attributes that only repeat the inputs' dtypes and counts."""
        return frozenset(n for a in self.inputs for n in (a.type_attr, a.number_attr, a.type_list_attr) if n)

    def ports(self, arguments: Sequence[messages.OpDef.ArgDef], attributes: Mapping[str, Any]) -> list[Port]:
        """Spell out `inputs` or `outputs`, some of which are lists, for a node with these attributes."""

        def attribute(name: str, kind: type) -> Any:
            value = attributes.get(name, self.defaults.get(name))
            return value if isinstance(value, kind) else None

        ports = []
        for argument in arguments:
            if argument.type_list_attr:
                dtypes = attribute(argument.type_list_attr, list) or []
            else:
                count = (attribute(argument.number_attr, int) or 0) if argument.number_attr else 1
                if count > MAX_PORTS:
                    raise GraphferryError(
                        f"a node has {count} tensors in one argument; the limit is {MAX_PORTS}"
                    )
                fixed = argument.type and tensors.dtype_name(argument.type)
                dtypes = [fixed or attribute(argument.type_attr, str)] * count
            ports += [
                Port(argument.name, dtype if isinstance(dtype, str) else None, argument.is_ref)
                for dtype in dtypes
            ]
        return ports


@functools.cache
def _registry() -> dict[str, messages.OpDef]:
    folder = files("graphferry.exporter.tensorflow")
    tables = ((folder / name).read_bytes() for name in ("definitions.binpb", "text_definitions.binpb"))
    return {op.name: op for table in tables for op in messages.OpList.FromString(table).op}


@functools.lru_cache(maxsize=2048)
def definition(op_type: str) -> Definition | None:
    """Return None for an operator that neither TensorFlow nor tensorflow-text has."""
    return Definition.of(_registry()[op_type]) if op_type in _registry() else None


def attribute_value(attribute: messages.AttrValue) -> Any:
    """Return plain data: a dtype or a function goes by its name, and a shape is a tuple or None."""
    kind = attribute.WhichOneof("value")
    if kind == "list":
        return [_plain(field.name, item) for field, items in attribute.list.ListFields() for item in items]
    return None if kind is None else _plain(kind, getattr(attribute, kind))


def _plain(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return tensors.text(value)
        case "type":
            return tensors.dtype_name(value)
        case "shape":
            return tensors.shape_of(value)
        case "func":
            return value.name
        case "tensor":
            try:
                is_small = tensors.implied_bytes(value) <= _LARGEST_ATTRIBUTE
                return weights.read(tensors.value_of(value)) if is_small else None
            except GraphferryError:  # A rule that wants it will say that it is missing.
                return None
    return value
