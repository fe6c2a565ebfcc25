"""Variables and hash tables. A variable is one weight, and a table two: its keys and its values."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.exporter.tflite.reading.model_file import Step, Tensor
from graphferry.exporter.tflite.reading.scope import Scope
from graphferry.exporter.tflite.reading.writer import Writer
from graphferry.ir.operator import CORE
from graphferry.ir.types import Type


class Resources:
    def __init__(self, writer: Writer) -> None:
        self.is_loading = False  # whether the operators that come are those that run once
        self.used: set[str] = set()  # by a call
        self.changed: set[str] = set()
        self._writer = writer
        self._by_key: dict[Hashable, Sequence[str]] = {}
        self._computed_at_loading: set[str] = set()

    def declare_variable(self, step: Step, scope: Scope) -> None:
        name = step.options.get("shared_name", "")
        key = step.options.get("container", ""), name
        scope.handles[_only(step, step.outputs)] = self._weights(key, [name or "variable"])

    def declare_table(self, step: Step, scope: Scope, attributes: Mapping[str, Any]) -> None:
        name = str(attributes.get("shared_name") or f"table_{attributes.get('table_id', 0)}")
        scope.handles[_only(step, step.outputs)] = self._weights(name, [f"{name}/keys", f"{name}/values"])

    def _weights(self, key: Hashable, names: Sequence[str]) -> Sequence[str]:
        if key not in self._by_key:
            self._by_key[key] = [self._writer.weight(name, Type(), None) for name in names]
        return self._by_key[key]

    def behind(self, scope: Scope, handle: Tensor | None, parts: int) -> Sequence[str]:
        """Return the weights that an operator reads."""
        names = scope.handle(handle, parts)
        self.used.update(() if self.is_loading else names)
        return names

    def read(self, step: Step, scope: Scope) -> None:
        (weight,), y = self.behind(scope, _only(step, step.inputs), 1), _only(step, step.outputs)
        self._note_type(weight, y.type)
        value = scope.new_stored(y)
        self._writer.add(CORE, "copy", [weight], [value])
        scope.take(y, value)

    def assign(self, step: Step, scope: Scope, parts: int) -> None:
        given = [x for x in step.inputs[1:] if x]
        if len(given) != parts:
            raise Damaged(f"a {step.type} has {len(step.inputs)} operands")
        for weight, x in zip(self.behind(scope, step.inputs[0], parts), given, strict=True):
            value = scope.stored(x)
            self._note_type(weight, x.type)
            if self.is_loading and value in self._writer.constants:
                variable, first = self._writer.program[weight], self._writer.constants[value]
                variable.type, variable.weight = Type(first.dtype, first.shape), first
            else:
                self._writer.add(CORE, "copy", [value], [weight])
                (self._computed_at_loading if self.is_loading else self.changed).add(weight)

    def _note_type(self, weight: str, value_type: Type) -> None:
        variable = self._writer.program[weight]
        if variable.type.dtype is None:
            variable.type = value_type
        elif variable.type.dtype != value_type.dtype:
            raise Damaged(f"the variable {weight!r} is both {variable.type} and {value_type}")
        elif variable.shape and value_type.shape and len(variable.shape) == len(value_type.shape):
            pairs = enumerate(zip(variable.shape, value_type.shape, strict=True))
            free = {*variable.meta.get("free_axes", ()), *(axis for axis, (a, b) in pairs if a != b)}
            variable.meta |= {"free_axes": tuple(sorted(free))} if free else {}

    def refuse_lost_changes(self) -> None:
        """What computes a first value runs in each call, and would undo the changes of the calls before."""
        if lost := self._computed_at_loading & self.changed:
            raise GraphferryError(
                f"it computes the first value of the variable {min(lost)!r}, which calls then change. "
                "Give that variable a constant to start from"
            )


def _only(step: Step, tensors: Sequence[Tensor | None]) -> Tensor:
    if len(tensors) != 1 or tensors[0] is None:
        raise Damaged(f"a {step.type} has {len(step.inputs)} operands and {len(step.outputs)} results")
    return tensors[0]
