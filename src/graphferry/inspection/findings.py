"""Take a model as far along the export's path as it goes, and keep what each stage says."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.exporter.cuts import types_at_cuts
from graphferry.exporter.loading import find_and_load
from graphferry.exporter.lowering.problems import Problem
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.selection import Selection
from graphferry.inspection.dry_run import CustomUse, dry_run
from graphferry.inspection.fates import Fates, with_names
from graphferry.inspection.weights import weights_of
from graphferry.ir.operator import Operator, Role
from graphferry.ir.passes.likely_outputs import likely_outputs
from graphferry.ir.passes.prune import as_dense, bound_value, output_variable
from graphferry.ir.program import Program
from graphferry.ir.report import PruneReport
from graphferry.ir.types import Dim, Type


class TypeCount(NamedTuple):
    type: str
    operators: int
    pruned: int | None


@dataclass
class Findings:
    file: Path
    source: Program
    tags: Sequence[str]  # for each of the file's graphs, as `--tag` takes them
    inputs: Mapping[str, Type]
    outputs: Mapping[str, Type]
    bound: Collection[str] = ()  # the variables that --bind fixes
    likely_outputs: Mapping[str, Type] = field(default_factory=dict)  # only where none are named
    pruned: Program | None = None
    fates: Fates | None = None  # if it was pruned
    custom_ops: Sequence[CustomUse] = ()
    unsupported: Sequence[Problem] = ()
    cuts: Sequence[str] = ()  # ways around all of those
    obstacle: str | None = None  # why it cannot be exported

    def ways_out(self, problem: Problem) -> str:
        """Return the problem's own, then the cuts, one to a line."""
        return "\n".join(filter(None, [problem.way_out, *self.cuts]))

    @property
    def tag(self) -> str | None:
        return ",".join(self.source.meta.get("tags", ())) or None

    @property
    def signatures(self) -> list[str]:
        return list(self.source.meta.get("signatures", ()))

    @property
    def signature(self) -> str | None:
        return self.source.meta.get("signature")

    @property
    def report(self) -> PruneReport | None:
        return None if self.pruned is None else self.pruned.report

    @functools.cached_property
    def operators(self) -> list[Operator]:
        """Those that pruning counts: a function's operators once, and no copies."""
        return [op for op in dict.fromkeys(self.source.operators()) if not op.is_core("copy")]

    @property
    def roles(self) -> dict[Role, int]:
        counts = Counter(op.role for op in self.operators)
        return {role: counts[role] for role in Role if role in counts}

    @property
    def operator_types(self) -> list[TypeCount]:
        """The commonest first."""
        counts = Counter(op.full_type for op in self.operators).most_common()
        if self.fates is None:
            return [TypeCount(name, count, None) for name, count in counts]
        pruned = Counter(op.full_type for op in self.operators if op not in self.fates.kept)
        return [TypeCount(name, count, pruned[name]) for name, count in counts]

    @functools.cached_property
    def weights(self) -> Mapping[str, Type]:
        return weights_of(self.source)

    @property
    def kept_weights(self) -> Mapping[str, Type] | None:
        if self.pruned is None:
            return None
        return {name: stored for name, stored in self.weights.items() if name in self.pruned}

    @functools.cached_property
    def size_names(self) -> set[str]:
        """Those that the model's author gave to unknown sizes, in its inputs or its signature's outputs."""
        ends = [variable for variable in self.source.variables() if variable.is_data]
        ends += [self.source[output.variable] for output in self.source.outputs]
        return {size for variable in ends for size in variable.shape or () if isinstance(size, str)}

    def named(self, found: Mapping[str, Type], declared: Mapping[str, Type]) -> dict[str, Type]:
        return {name: with_names(t, declared.get(name, t), self.size_names) for name, t in found.items()}


def examine(
    model: Path,
    *,
    inputs: Sequence[str] | None,
    outputs: Sequence[str] | None,
    signature: str | None,
    tag: str | None,
    bind: Mapping[str, Any],
    shapes: Mapping[str, Sequence[Dim]],
    portable: bool,
    op_libraries: Sequence[Path] = (),
    check: bool = True,
) -> Findings:
    """The options are those of `export`. Only an unreadable model or a wrong option is an error."""
    found, source = find_and_load(model, signature, tag)
    for name, value in bind.items():
        bound_value(source[source.canonical_name(name)], value)
    data = source.inputs or [variable.name for variable in source.variables() if variable.is_data]
    findings = Findings(
        file=model if found.unpacked else found.model.main_file,
        source=source,
        tags=found.model.tags(),
        bound=set(map(source.canonical_name, bind)),
        inputs={name: source[source.canonical_name(name)].type for name in as_dense(source, inputs or data)},
        outputs={
            name: source[output_variable(source, name)].type
            for name in as_dense(source, outputs or [output.name for output in source.outputs])
        },
    )
    if not findings.outputs:
        findings.likely_outputs = {name: source[name].type for name in likely_outputs(source)}
    selection = Selection.of(source, outputs, inputs, bind)
    try:
        findings.pruned = pruned = selection.pruned()
    except GraphferryError as error:
        findings.obstacle = str(error)
        return findings

    asked = Signature.asked(pruned, shapes, found=types_at_cuts(source, pruned, bind))
    result = dry_run(selection, asked, with_our_library(op_libraries), portable=portable, check=check)
    findings.inputs = findings.named(result.inputs, findings.inputs)
    findings.outputs = findings.named(result.outputs, findings.outputs)
    findings.fates = Fates(source, pruned, result.types)
    findings.obstacle = result.obstacle
    findings.custom_ops = result.custom_ops
    findings.unsupported = result.unsupported
    findings.cuts = result.cuts
    return findings
