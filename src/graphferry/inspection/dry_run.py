"""Export a program to a folder that nobody keeps, to see what becomes of each operator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.exporter.advice import advice_on_refusal
from graphferry.exporter.lowering.problems import Problem, UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.pipeline import to_onnx
from graphferry.exporter.selection import Selection
from graphferry.exporter.writing import folder
from graphferry.ir.onnx.emit.control_flow import with_subgraphs
from graphferry.ir.onnx.emit.graph import GraphWriter, source_operator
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
    unsupported: Sequence[Problem] = ()
    cuts: Sequence[str] = ()
    obstacle: str | None = None


def dry_run(
    selection: Selection, signature: Signature, libraries: Sequence[Path], *, portable: bool, check: bool
) -> DryRun:
    """The options are those of `export`, and so is every step that can refuse a model."""
    program = signature.program
    writer = GraphWriter(signature.public_names())  # It keeps the nodes even if lowering fails.
    try:
        with advice_on_refusal(selection, signature, portable=portable):
            model = to_onnx(signature, portable=portable, for_speed=True, writer=writer, libraries=libraries)
    except GraphferryError as error:
        stopped = DryRun(
            {name: program[name].type for name in program.inputs},
            {name: program[variable].type for name, variable in program.outputs},
            _custom_uses(with_subgraphs(writer.nodes)),
            obstacle=str(error),
        )
        if not isinstance(error, UnsupportedOperators):
            return stopped
        count = len(error.operators)
        obstacle = f"{count} {'operator is' if count == 1 else 'operators are'} unsupported"
        return replace(stopped, unsupported=error.problems, cuts=error.cuts, obstacle=obstacle)
    inputs, outputs = map(_without_symbols, exported_types(model))
    converted = DryRun(inputs, outputs, _custom_uses(model.graph.all_nodes()))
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


def _without_symbols(types: Mapping[str, Type]) -> dict[str, Type]:
    """Names of unknown sizes are the export's own, not the user's."""
    return {name: value_type.without_symbols() for name, value_type in types.items()}
