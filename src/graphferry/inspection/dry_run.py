"""Export a program to a folder that nobody keeps, to see what becomes of each operator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.exporter.advice import advice_on_refusal
from graphferry.exporter.lowering.driver import Driver
from graphferry.exporter.lowering.problems import Problem, UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.pipeline import to_onnx
from graphferry.exporter.selection import Selection
from graphferry.exporter.writing import folder
from graphferry.ir.onnx.emit.control_flow import with_subgraphs
from graphferry.ir.onnx.emit.graph import GraphWriter, source_operator
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.operator import Operator
from graphferry.ir.types import Type
from graphferry.scratch import scratch_folder


class CustomUse(NamedTuple):
    """An operator of the pruned program that becomes a custom op."""

    name: str
    operator: Operator
    has_standard_body: bool


@dataclass(frozen=True)
class DryRun:
    inputs: Mapping[str, Type]
    outputs: Mapping[str, Type]
    custom_ops: Sequence[CustomUse]
    types: Mapping[str, Type]  # of the pruned program's variables, as far as lowering went
    unsupported: Sequence[Problem] = ()
    cuts: Sequence[str] = ()
    obstacle: str | None = None


class _Onlooker:
    """Makes the driver, and so has its values even if lowering fails."""

    def __init__(self) -> None:
        self._driver: Driver | None = None

    def __call__(self, *arguments: Any) -> Driver:
        self._driver = Driver(*arguments)
        return self._driver

    def types(self) -> dict[str, Type]:
        values = self._driver.values if self._driver else {}
        return {name: x.type.without_value() for name, x in values.items() if isinstance(x, Value)}


def dry_run(
    selection: Selection, signature: Signature, libraries: Sequence[Path], *, portable: bool, check: bool
) -> DryRun:
    """The options are those of `export`, and so is every step that can refuse a model."""
    program = signature.program
    writer = GraphWriter(signature.public_names())  # It keeps the nodes even if lowering fails.
    onlooker = _Onlooker()
    watched = replace(signature, driver=onlooker)
    try:
        with advice_on_refusal(selection, signature, portable=portable):
            model = to_onnx(watched, portable=portable, for_speed=True, writer=writer, libraries=libraries)
    except GraphferryError as error:
        stopped = DryRun(
            {name: program[name].type for name in program.inputs},
            {name: program[variable].type for name, variable in program.outputs},
            _custom_uses(with_subgraphs(writer.nodes)),
            onlooker.types(),
            obstacle=str(error),
        )
        if not isinstance(error, UnsupportedOperators):
            return stopped
        count = len(error.operators)
        obstacle = f"{count} {'operator is' if count == 1 else 'operators are'} unsupported"
        return replace(stopped, unsupported=error.problems, cuts=error.cuts, obstacle=obstacle)
    inputs, outputs = exported_types(model)
    converted = DryRun(inputs, outputs, _custom_uses(model.graph.all_nodes()), onlooker.types())
    try:
        with scratch_folder() as scratch:
            folder.write(model, scratch, libraries, load=check)
    except GraphferryError as error:
        return replace(converted, obstacle=str(error))
    return converted


def _custom_uses(nodes: Iterable[onnx_ir.Node]) -> list[CustomUse]:
    uses = []
    for node in nodes:
        operator = source_operator(node)
        if node.domain and node.op_type in OPS and operator is not None:
            uses.append(CustomUse(node.op_type, operator, has_standard_body=bool(node.overload)))
    return list(dict.fromkeys(uses))
