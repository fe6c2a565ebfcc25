"""Export a model, run its own framework beside the export, and find where they part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.custom_ops import with_our_library
from graphferry.exporter.loading import find_and_load
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.pipeline import ExportError, export
from graphferry.ir.types import Array
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.samples.file import Run
from graphferry.scratch import scratch_folder
from graphferry.verification import inputs as example_inputs
from graphferry.verification.comparison import Comparison, Tolerance, compare
from graphferry.verification.culprit import find_culprit, find_faulty_pass
from graphferry.verification.frameworks import Framework

__all__ = ["Tolerance", "Verdict", "verify"]


@dataclass(frozen=True)
class Verdict:
    framework: str  # with its version
    runs: Sequence[Run]  # the framework's answers, by the exported names and in the exported layouts
    comparisons: Sequence[Sequence[Comparison]]  # for each run, one for each output
    culprit: str | None  # None if all agree


def verify(
    model: Path,
    out_dir: Path,
    *,
    python: str,
    data: Sequence[Path],
    seed: int,
    tolerance: Tolerance,
    **options: Any,
) -> Verdict:
    """`options` are those of `export`, which writes to `out_dir`. `python` has the model's framework."""
    found, source = find_and_load(model, options.pop("signature", None), options.pop("tag", None))
    job = found.model.reference_job(source)
    try:
        exported = export(source, out_dir, **options)
    except ExportError as error:
        raise ExportError(model, error.reason) from None
    pruned = source.prune(options.get("outputs"), options.get("inputs"), options.get("bind"))
    signature = Signature.asked(pruned, *(options.get(key) for key in ("shapes", "rename", "nchw")))
    # Not a Session, whose trial would hide a fault of the optimizer that other runtimes still have.
    runner = Runner(exported.path, Options(libraries=with_our_library(options.get("op_libraries", ()))))

    def for_framework(feeds: Mapping[str, Array]) -> dict[str, Array]:
        pairs = zip(pruned.inputs, feeds.values(), strict=True)
        return {name: np.moveaxis(x, 1, -1) if name in signature.nchw else x for name, x in pairs}

    def as_exported(answers: Mapping[str, Array]) -> dict[str, Array]:
        return {
            signature.output_name(name): np.moveaxis(answers[name], -1, 1)
            if signature.output_key(name) in signature.nchw
            else answers[name]
            for name, _ in pruned.outputs
        }

    candidates = (
        example_inputs.read(data, exported.inputs) if data else example_inputs.generate(exported.inputs, seed)
    )
    with scratch_folder() as scratch:
        framework = Framework(job, source, pruned, options.get("bind") or {}, python, scratch)
        answers = framework.outputs([for_framework(feeds) for feeds in candidates], all_must_run=bool(data))
        runs = [Run(candidates[number], as_exported(outputs)) for number, outputs in answers.items()]
        comparisons = [compare(run, runner, tolerance) for run in runs]
        failed = [run for run, row in zip(runs, comparisons, strict=True) if any(c.problem for c in row)]
        culprit = None
        if failed:
            culprit = find_faulty_pass(runner, failed[0], tolerance)
        if failed and not culprit:
            culprit = find_culprit(framework, pruned, for_framework(failed[0].inputs), tolerance, options)
    return Verdict(framework.name, runs, comparisons, culprit)
