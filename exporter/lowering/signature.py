"""The names, shapes and layouts of an exported model's inputs and outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import onnx_ir

from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.lowering.sparse_shapes import checked_sparse_shapes
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import declare, stored_tensor
from graphferry.ir.onnx.emit.value import Value, type_of
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.program import Program, Reference, name_of, names_of
from graphferry.ir.types import Shape, Type, as_shape
from graphferry.runtime.output_names import names_for_callers

if TYPE_CHECKING:
    from graphferry.exporter.lowering.driver import Driver

T = TypeVar("T")


@dataclass(frozen=True)
class Signature:
    """A pruned program, and what the user wants changed at its edges, by the program's own names.

    In `rename` and `nchw`, an output goes by its `output_key`.
    """

    program: Program
    shapes: Mapping[str, Any] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    nchw: Collection[str] = ()
    found: Mapping[str, Type] = field(default_factory=dict)  # types of inputs that the program lacks
    driver: Callable[..., Driver] | None = None  # lowers it, in place of the usual one

    @classmethod
    def asked(
        cls,
        program: Program,
        shapes: Mapping[Any, Any] | None = None,
        rename: Mapping[Any, str] | None = None,
        nchw: Sequence[Reference] | None = None,
        found: Mapping[str, Type] | None = None,
    ) -> Signature:
        """Check the user's options. They may call an input or an output by its old name or its new one."""
        own = cls(program)._keys_by_name()
        new_names: dict[str, str] = {}
        for old, new in (rename or {}).items():
            new_names |= dict.fromkeys(_find(old, own, "a new name", "input or output"), new)
        renamed = cls(program, rename=new_names)
        _check_new_names([renamed._public(name) for name in program.inputs])
        _check_new_names([renamed.output_name(name) for name in dict(program.outputs)])

        either: dict[str, list[str]] = {}
        for key, new in new_names.items():
            either.setdefault(new, []).append(key)
        either |= own
        inputs = {name: key for name, keys in either.items() for key in keys if key in program.inputs}
        return cls(
            program,
            {_find(name, inputs, "a shape", "input"): shape for name, shape in (shapes or {}).items()},
            new_names,
            {key for name in names_of(nchw or ()) for key in _find(name, either, "NCHW", "input or output")},
            found or {},
        )

    def output_key(self, name: str) -> str:
        """Tell an output from an input of the same name."""
        return f"output:{name}" if name in self.program.inputs else name

    def output_name(self, name: str) -> str:
        return self.rename.get(self.output_key(name), name)

    def public_names(self) -> list[str]:
        inputs = [self._public(name) for name in self.program.inputs]
        return inputs + [self.output_name(output.name) for output in self.program.outputs]

    def _keys_by_name(self) -> dict[str, list[str]]:
        """A name that an input and an output share means both. `input:NAME` and `output:NAME` mean one."""
        keys = {name: [name] for name in self.program.inputs}
        for name in dict(self.program.outputs):
            key = self.output_key(name)
            keys[key] = [key]
            if key != name:
                keys[f"input:{name}"] = [name]
                keys[name] = [name, key]
        return keys

    def declare_inputs(self, op: Emitter) -> tuple[list[onnx_ir.Value], dict[str, Any]]:
        """Return the graph's inputs, and the value of each input variable."""
        types = {name: self.input_type(name) for name in self.program.inputs}
        given = {
            name: Value(op, declare(onnx_ir.Value(name=self._public(name)), t), t)
            for name, t in types.items()
        }
        values = {
            name: op.Transpose(x, perm=[0, *range(2, x.rank), 1]) if name in self.nchw else x
            for name, x in given.items()
        }
        return [x.handle for x in given.values()], values | checked_sparse_shapes(self.program, values)

    def store_defaults(self, model: onnx_ir.Model) -> None:
        """Give each optional input its initializer: last, so that no rewrite takes it for a constant."""
        for name, value in zip(self.program.inputs, model.graph.inputs, strict=True):
            default = self.program[name].meta.get("default")
            if default is None:
                continue
            if name in self.nchw:
                default = default.transpose(_channels_first(name, Type.of(default)))
            if not self.input_type(name).admits(default.shape):
                raise GraphferryError(
                    f"the default of {name!r} is {Type.of(default)}, so it needs that shape"
                )
            value.const_value = stored_tensor(default)
            model.graph.initializers.add(value)

    def name_outputs(self, values: Sequence[Any]) -> list[tuple[str, onnx_ir.Value, Type]]:
        named = []
        for (name, _), value in zip(self.program.outputs, values, strict=True):
            if not isinstance(value, Value):
                raise GraphferryError(
                    f"the output {name!r} is {'never set' if value is None else 'no real tensor'}"
                )
            key = self.output_key(name)
            if key in self.nchw:
                value = value.emitter.Transpose(value, perm=_channels_first(name, value.type))
            named.append((self.output_name(name), value.handle, value.type))
        return named

    def _public(self, name: str) -> str:
        return self.rename.get(name, name)

    def input_type(self, name: str) -> Type:
        declared, found = self.program[name].type, self.found.get(name, Type())
        if declared.dtype is None:
            declared = replace(declared, dtype=found.dtype)
        if declared.dtype is None:
            raise GraphferryError(f"the input {name!r} has no known dtype: start at another variable")
        given = as_shape(self.shapes[name]) if name in self.shapes else None
        if declared.shape is None and given is None:
            declared = replace(declared, shape=found.shape)
        if declared.shape is None:
            if given is None and name not in self.nchw:
                return declared
            declared = replace(declared, shape=(None,) * (4 if given is None else len(given)))
        shape: Shape = declared.shape or ()
        if name in self.nchw:
            order = _channels_first(name, declared)
            shape = tuple(shape[axis] for axis in order)
            if given and len(given) == len(shape) and given[1] != shape[1] == given[-1] is not None:
                given = tuple(given[axis] for axis in order)  # its last size is the number of channels
        if given is not None:
            if not (own := replace(declared, shape=shape)).admits(given):
                raise GraphferryError(
                    f"{name!r} is {own}, so it cannot have the shape {list(self.shapes[name])}"
                )
            shape = tuple(
                a if b is None or isinstance(a, int) else b for a, b in zip(shape, given, strict=True)
            )
        # A name of its own lets inference follow an unknown size; sharing one would claim that two are equal.
        named = (f"{self._public(name)}.{i}" if dim is None else dim for i, dim in enumerate(shape))
        return replace(declared, shape=tuple(named))


def exported_types(model: onnx_ir.Model) -> tuple[dict[str, Type], dict[str, Type]]:
    """Return the types of a model's inputs and of its outputs, by the names that callers use."""

    def declared(value: onnx_ir.Value) -> Type:
        if value.type is None:
            return type_of(value)
        return type_from_proto(onnx_ir.serde.serialize_value(value).type)

    graph = model.graph
    output_names = names_for_callers([str(value.name) for value in graph.outputs], model.metadata_props)
    inputs = {str(value.name): declared(value) for value in graph.inputs}
    outputs = {name: declared(value) for name, value in zip(output_names, graph.outputs, strict=True)}
    return inputs, outputs


def _find(reference: Reference, names: Mapping[str, T], given: str, kind: str) -> T:
    """TensorFlow's `a` and `a:0` are the same tensor."""
    name = name_of(reference)
    for spelling in (name, f"{name}:0", name.removesuffix(":0")):
        if spelling in names:
            return names[spelling]
    raise GraphferryError(f"{given} is given for {name!r}, which is no {kind}.{suggest(name, names)}")


def _check_new_names(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if not isinstance(name, str) or not name:
            raise GraphferryError(f"{name!r} cannot be the name of an input or an output")
        if count > 1:
            raise GraphferryError(f"after renaming, two inputs or outputs would be called {name!r}")


def _channels_first(name: str, value_type: Type) -> list[int]:
    rank = len(value_type.shape or ())
    if rank < 3:
        raise GraphferryError(
            f"{name!r} is {value_type}, so it cannot become NCHW: that takes a rank of 3 or more"
        )
    return [0, rank - 1, *range(1, rank - 1)]
