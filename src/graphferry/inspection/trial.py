"""Lower a program, only to see what becomes of each operator."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import onnx
import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.fusions import FUSIONS
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.problems import Problem, UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.simplify import simplify
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.operator import Operator
from graphferry.ir.types import Type


class CustomUse(NamedTuple):
    """An operator of the pruned program that becomes a custom op."""

    name: str
    operator: Operator
    has_standard_body: bool


@dataclass(frozen=True)
class Trial:
    inputs: Mapping[str, Type]
    outputs: Mapping[str, Type]
    custom_ops: Sequence[CustomUse]
    unsupported: Sequence[Problem] = ()
    obstacle: str | None = None


def lower_on_trial(signature: Signature, *, portable: bool) -> Trial:
    program, writer = signature.program, _Witness(signature.public_names())
    try:
        model = lower(signature, find_dialect, FUSIONS, portable=portable, writer=writer)
    except GraphferryError as error:
        stopped = Trial(
            {name: program[name].type for name in program.inputs},
            {name: program[variable].type for name, variable in program.outputs},
            list(dict.fromkeys(writer.uses.values())),
            obstacle=str(error),
        )
        if not isinstance(error, UnsupportedOperators):
            return stopped
        count = len({operator for problem in error.problems for operator in problem.operators})
        obstacle = f"{count} {'operator is' if count == 1 else 'operators are'} unsupported"
        return replace(stopped, unsupported=error.problems, obstacle=obstacle)
    simplify(model)
    uses = (writer.uses[node] for node in model.graph.all_nodes() if node in writer.uses)
    return Trial(_types(model.graph.inputs), _types(model.graph.outputs), list(dict.fromkeys(uses)))


def _types(values: Sequence[onnx_ir.Value]) -> dict[str, Type]:
    """Names of unknown sizes are left out: they are the export's own, not the user's."""
    types = (type_from_proto(onnx_ir.serde.serialize_value(value).type) for value in values)
    return {
        str(value.name): replace(
            t, shape=t.shape and tuple(n if isinstance(n, int) else None for n in t.shape)
        )
        for value, t in zip(values, types, strict=True)
    }


class _Witness(GraphWriter):
    """Notes which operator each custom node comes from."""

    def __init__(self, public_names: Sequence[str]) -> None:
        super().__init__(public_names)
        self.uses: dict[onnx_ir.Node | None, CustomUse] = {}
        self._operators: list[Operator] = []  # those being lowered, the innermost last

    @contextlib.contextmanager
    def on_behalf_of(self, operator: Operator) -> Iterator[None]:
        self._operators.append(operator)
        try:
            with super().on_behalf_of(operator):
                yield
        finally:
            self._operators.pop()

    def custom_node(
        self,
        op_type: str,
        inputs: Sequence[onnx_ir.Value],
        attributes: Mapping[str, Any],
        types: Sequence[Type],
        body: onnx.FunctionProto | str,
        inline: bool,
    ) -> Sequence[onnx_ir.Value]:
        outputs = super().custom_node(op_type, inputs, attributes, types, body, inline)
        if not inline:
            has_body = not isinstance(body, str)
            self.uses[outputs[0].producer()] = CustomUse(op_type, self._operators[-1], has_body)
        return outputs
