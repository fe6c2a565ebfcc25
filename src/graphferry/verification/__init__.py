"""Export a model, run its own framework beside the export, and find where they part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError
from graphferry.exporter import example_inputs
from graphferry.exporter.formats.format import ReferenceJob
from graphferry.exporter.loading import find_and_load
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.onnx.format import OnnxModel
from graphferry.exporter.pipeline import ExportError, export
from graphferry.exporter.writing.folder import refuse_to_replace
from graphferry.ir.types import Array, Kind
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner
from graphferry.samples.file import Run
from graphferry.scratch import scratch_folder
from graphferry.verification import quantized
from graphferry.verification.comparison import Comparison, Tolerance, compare
from graphferry.verification.culprit import find_culprit, find_faulty_pass
from graphferry.verification.frameworks import Framework, Reference
from graphferry.verification.original import Original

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
    keep_in: Path | None = None,
    **options: Any,
) -> Verdict:
    """`options` are those of `export`, which writes to `out_dir`. `python` has the model's framework.

    `keep_in` is where the caller will move the export.
    """
    found, source = find_and_load(model, options.pop("signature", None), options.pop("tag", None))
    if keep_in is not None:
        refuse_to_replace(found.model.main_file, keep_in)
    original: Path | ReferenceJob
    if isinstance(found.model, OnnxModel):
        original = found.model.file_of(source.meta.get("signature"))
    else:
        original = found.model.reference_job(source)
    try:
        exported = export(source, out_dir, **options)
    except ExportError as error:
        raise ExportError(model, error.reason) from None
    pruned = source.prune(options.get("outputs"), options.get("inputs"), options.get("bind"))
    signature = Signature.asked(pruned, *(options.get(key) for key in ("shapes", "rename", "nchw")))
    # Not a Session, whose trial would hide a fault of the optimizer that other runtimes still have.
    libraries = with_our_library(options.get("op_libraries", ()))
    runner = Runner(exported.path, Options(libraries=libraries))
    for name, value_type in (*exported.inputs.items(), *exported.outputs.items()):
        if value_type.kind not in (Kind.DENSE, Kind.STRING):
            raise GraphferryError(
                f"{name!r} is {value_type}, but only tensors are compared: choose --inputs or --outputs"
            )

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

    defaults = {
        public: pruned[name].meta["default"]
        for name, public in zip(pruned.inputs, exported.inputs, strict=True)
        if "default" in pruned[name].meta and name not in signature.nchw
    }
    if data:
        candidates = example_inputs.read(data, exported.inputs, defaults)
    else:
        generated = example_inputs.generate(exported.inputs, seed, exported.custom_ops)
        candidates = [feeds | defaults for feeds in generated]
    with scratch_folder() as scratch:
        bind = options.get("bind") or {}
        framework: Reference
        if isinstance(original, Path):
            framework = Original(original, source, pruned, bind, libraries)
        else:
            framework = Framework(original, source, pruned, bind, python, scratch)
        answers = framework.outputs([for_framework(feeds) for feeds in candidates], all_must_run=bool(data))
        runs = [Run(candidates[number], as_exported(outputs)) for number, outputs in answers.items()]
        comparisons = [compare(run, runner, tolerance) for run in runs]
        failed = [run for run, row in zip(runs, comparisons, strict=True) if any(c.problem for c in row)]
        steps = {} if isinstance(original, Path) else original.steps
        culprit = None
        if failed:
            culprit = find_faulty_pass(runner, failed[0], tolerance)
        if failed and not culprit:
            feeds = for_framework(failed[0].inputs)
            culprit = find_culprit(framework, pruned, feeds, tolerance, options, steps)
        if culprit and any(name in pruned for name in steps):
            culprit += f"\n{quantized.advice(runs, comparisons)}"
    return Verdict(framework.name, runs, comparisons, culprit)
