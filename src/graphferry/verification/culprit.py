"""Find what makes an export differ from its framework: a pass of the optimizer, or an operator."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx_ir

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.exporter.lowering import Value
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.pipeline import to_onnx
from graphferry.exporter.writing import folder
from graphferry.ir.operator import CORE, Operator
from graphferry.ir.passes.loose_ends import from_inputs
from graphferry.ir.program import Program
from graphferry.ir.types import Array, Kind, Type
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.optimizer.blame import how_to_turn_off, without_faulty_passes
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.samples.file import Run
from graphferry.scratch import scratch_folder
from graphferry.verification import quantized
from graphferry.verification.comparison import Tolerance, compare, compared
from graphferry.verification.frameworks import Reference
from graphferry.verification.quantized import Steps

_MOST_SUSPECTS = 200  # that are run by themselves


def find_faulty_pass(runner: Runner, run: Run, tolerance: Tolerance) -> str | None:
    """Say so if the export gives the framework's answers with some of onnxruntime's optimizer off."""

    def agrees(options: Options) -> bool:
        try:
            comparisons = compare(run, Runner(runner.model, options), tolerance)
        except RuntimeFailure:
            return False
        return not any(output.problem for output in comparisons)

    if not agrees(replace(runner.options, passes_off=[EVERY_PASS])):
        return None
    passes = without_faulty_passes(runner.options, agrees).passes_off
    return f"The difference comes from onnxruntime's optimizer. To avoid it, {how_to_turn_off(passes)}"


def find_culprit(
    framework: Reference,
    pruned: Program,
    feeds: Mapping[str, Array],
    tolerance: Tolerance,
    options: Mapping[str, Any],
    steps: Steps,
) -> str:
    """Compare every value outside branches and loops, in order, with none of the export's rewrites."""
    read = {name for op in pruned.main.operators for name in op.reads()}
    read.update(output.variable for output in pruned.outputs)
    writers = {name: op for op in pruned.main.operators for name in op.outputs if name in read}
    hidden = {name for name, variable in pruned.outputs if name != variable}  # by an output of their name
    try:
        ours = _all_values(pruned, [name for name in writers if name not in hidden], feeds, options)
    except GraphferryError as error:
        return f"No operator can be named, because the export does not run: {error}"
    theirs = framework.intermediates(feeds, list(ours))
    measured = {
        name: theirs[name]
        for name in from_inputs(pruned)
        if name in theirs and theirs[name].dtype.kind == "f"
    }

    def problem_with(name: str, actual: Array) -> str | None:
        return _problem(theirs[name], actual, tolerance, quantized.allowance(steps, name, theirs[name]))

    suspects = (name for name in theirs if problem_with(name, ours[name]))
    for name in itertools.islice(suspects, _MOST_SUSPECTS):
        # It may only have magnified earlier rounding, so try it on the framework's own operands.
        operands = _nearest(measured, writers[name], writers)
        try:
            alone = _all_values(pruned, [name], {**feeds, **operands}, options)[name]
        except GraphferryError:  # It cannot be cut out, so the first result stands.
            alone = ours[name]
        if problem := problem_with(name, alone):
            return _describe_difference(name, problem, writers, theirs)
    if not theirs:
        return f"No operator can be named, because {framework.name} shows none of their results"
    return (
        f"No operator is at fault, among the {len(theirs)} results that {framework.name} shows. The "
        "difference is rounding that has added up, or comes from --precision, --opset or a rewrite"
    )


def _nearest(
    measured: Mapping[str, Array], operator: Operator, writers: Mapping[str, Operator]
) -> dict[str, Array]:
    """Return the operands that were measured, and for the others what they are computed from."""
    pending, seen = list(operator.reads()), set[str]()
    while pending:
        name = pending.pop()
        if name not in seen and name not in measured and name in writers:
            pending += writers[name].reads()
        seen.add(name)
    return {name: x for name, x in measured.items() if name in seen}


def _problem(expected: Array, actual: Array, tolerance: Tolerance, allowance: float) -> str | None:
    # Rounding grows with the values, and those inside a model can be far larger than its outputs.
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1) if expected.dtype.kind == "f" else 1
    actual = np.reshape(actual, expected.shape) if np.size(actual) == expected.size == 1 else actual
    return compared("", expected, actual, tolerance._replace(atol=tolerance.atol * scale + allowance)).problem


def _describe_difference(
    name: str, problem: str, writers: Mapping[str, Operator], checked: Mapping[str, Array]
) -> str:
    operator = writers[name]
    while operator.only_passes_on and operator.inputs[0] in writers:
        operator = writers[operator.inputs[0]]
    unchecked = [
        writers[n].full_type
        for n in operator.inputs
        if n in writers and n not in checked and writers[n].dialect != CORE
    ]
    lines = [
        f"The first operator that differs is {operator.full_type} ({operator.label}): {name!r} {problem}"
    ]
    if operator.blocks:
        lines.append(f"It holds: {', '.join(sorted(_inner_types(operator)))}")
    if unchecked:
        lines.append(f"Its inputs from {', '.join(dict.fromkeys(unchecked))} could not be compared")
    return "\n".join(lines)


def _inner_types(operator: Operator) -> set[str]:
    return {inner.full_type for block in operator.blocks for inner in block.walk() if inner.dialect != CORE}


class _TensorsOnly(Signature):
    """Leaves out the results that are no real tensors: lists, and complex values."""

    def name_outputs(self, values: Sequence[Any]) -> list[tuple[str, onnx_ir.Value, Type]]:
        pairs = zip(self.program.outputs, values, strict=True)
        tensors = ((name, x) for (name, _), x in pairs if isinstance(x, Value))
        return [(name, x.handle, x.type) for name, x in tensors if x.type.kind in (Kind.DENSE, Kind.STRING)]


def _all_values(
    pruned: Program, names: Sequence[str], feeds: Mapping[str, Array], options: Mapping[str, Any]
) -> dict[str, Array]:
    """Compute `names`. Any variable may be among `feeds`."""
    part = pruned.prune(names, [name for name in feeds if name in pruned])
    shapes = {name: feeds[name].shape for name in part.inputs if part[name].shape is None}
    libraries = with_our_library(options.get("op_libraries", ()))
    model = to_onnx(_TensorsOnly(part, shapes), portable=bool(options.get("portable")), libraries=libraries)
    with scratch_folder() as directory:
        runner = Runner(folder.save(model, directory), Options(libraries=libraries))
        taken = {value.name: feeds[value.name] for value in runner.inputs}
        return dict(zip(runner.output_names, runner.run(None, taken), strict=True))
