"""The names and shapes of an exported model's inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import onnx_ir

from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.graph import declare
from graphferry.exporter.lowering.value import Value
from graphferry.ir.program import Program
from graphferry.ir.types import Type, as_shape


@dataclass(frozen=True)
class Signature:
    program: Program
    shapes: Mapping[str, Any] = field(default_factory=dict)  # those that the user gave, by input

    def __post_init__(self) -> None:
        for name in self.shapes:
            if name not in self.program.inputs:
                raise GraphferryError(
                    f"a shape is given for {name!r}, which is no input.{suggest(name, self.program.inputs)}"
                )

    def public_names(self) -> list[str]:
        return [*self.program.inputs, *(output.name for output in self.program.outputs)]

    def declare_inputs(self, op: Emitter) -> tuple[list[onnx_ir.Value], dict[str, Any]]:
        """Return the graph's inputs, and the value of each input variable."""
        types = {name: self._input_type(name) for name in self.program.inputs}
        values = {name: Value(op, declare(onnx_ir.Value(name=name), t), t) for name, t in types.items()}
        return [value.handle for value in values.values()], values

    def name_outputs(self, values: Sequence[Any]) -> list[tuple[str, onnx_ir.Value, Type]]:
        named = []
        for (name, _), value in zip(self.program.outputs, values, strict=True):
            if not isinstance(value, Value):
                raise GraphferryError(
                    f"the output {name!r} is {'never set' if value is None else 'no real tensor'}"
                )
            named.append((name, value.handle, value.type))
        return named

    def _input_type(self, name: str) -> Type:
        declared = self.program[name].type
        shape = declared.shape
        if name in self.shapes:
            given = as_shape(self.shapes[name])
            if not declared.admits(given):
                raise GraphferryError(
                    f"{name!r} is {declared}, so it cannot have the shape {list(self.shapes[name])}"
                )
            shape = tuple(
                a if b is None or isinstance(a, int) else b
                for a, b in zip(shape or given, given, strict=True)
            )
        if declared.dtype is None:
            raise GraphferryError(f"the input {name!r} has no known dtype: start at another variable")
        if shape is None:
            return declared
        # A name of its own lets inference follow an unknown size; sharing one would claim that two are equal.
        return replace(
            declared, shape=tuple(f"{name}.{i}" if dim is None else dim for i, dim in enumerate(shape))
        )
