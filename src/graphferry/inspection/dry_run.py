"""Lower a program, only to see what becomes of each operator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import lower
from graphferry.exporter.lowering.problems import Problem, UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.stages import stages
from graphferry.ir.onnx.emit.control_flow import with_subgraphs
from graphferry.ir.onnx.emit.graph import GraphWriter, source_operator
from graphferry.ir.operator import Operator
from graphferry.ir.types import Type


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
    obstacle: str | None = None


def dry_run(signature: Signature, *, portable: bool) -> DryRun:
    program = signature.program
    writer = GraphWriter(signature.public_names())  # It keeps the nodes even if lowering fails.
    try:
        model = lower(signature, find_dialect, portable=portable, writer=writer)
        for stage in stages(portable=portable):
            stage(model)
    except GraphferryError as error:
        stopped = DryRun(
            {name: program[name].type for name in program.inputs},
            {name: program[variable].type for name, variable in program.outputs},
            _custom_uses(with_subgraphs(writer.nodes)),
            obstacle=str(error),
        )
        if not isinstance(error, UnsupportedOperators):
            return stopped
        count = len({operator for problem in error.problems for operator in problem.operators})
        obstacle = f"{count} {'operator is' if count == 1 else 'operators are'} unsupported"
        return replace(stopped, unsupported=error.problems, obstacle=obstacle)
    inputs, outputs = map(_without_symbols, exported_types(model))
    return DryRun(inputs, outputs, _custom_uses(model.graph.all_nodes()))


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
