"""Export each signature of a model. One that is refused leaves its reason in the folder's index."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.advice import advice_on_refusal
from graphferry.exporter.cuts import shapes_at_cuts
from graphferry.exporter.formats.finding import Found
from graphferry.exporter.loading import reading
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.selection import Selection
from graphferry.exporter.writing import folder
from graphferry.exporter.writing.graphs import Graphs
from graphferry.ir.report import PruneReport
from graphferry.runtime.signature_index import Entry, SignatureIndex


@dataclass(frozen=True)
class Job:
    """How each signature is exported."""

    convert: Callable[..., onnx_ir.Model]  # takes a `Signature`, and `libraries`
    portable: bool
    libraries: Sequence[Path]
    check: bool
    progress: folder.Progress


@dataclass(frozen=True)
class Written:
    model: onnx_ir.Model  # that of `model.onnx`
    report: PruneReport | None  # likewise
    signatures: tuple[str, ...]  # those that were exported, with that of `model.onnx` first
    problems: Mapping[str, str]  # why each of the others was not


def refuse_options_for_one(**options: object) -> None:
    """Refuse the options that name parts of one signature."""
    if given := [name for name, value in options.items() if value]:
        raise GraphferryError(
            f"`{given[0]}` is for the export of one signature: leave it out, or `all_signatures`"
        )


def export_all(found: Found, index: SignatureIndex, tag: str | None, out_dir: Path, job: Job) -> Written:
    """Write a folder of format 2. `index` is the source's."""
    names = sorted(index.callable_names(), key=lambda name: name != index.default)
    entries = dict(index.entries)
    first = None
    with folder.staging(out_dir) as staged:
        graphs = Graphs(staged, job.libraries, job.progress)
        for name in names:
            try:
                if problem := entries[name].problem:
                    raise GraphferryError(problem)
                with reading(found):
                    program = found.model.read(signature=name, tag=tag)
                selection = Selection.of(program, None, None, None)
                pruned = selection.pruned()
                asked = Signature.asked(pruned, found=shapes_at_cuts(program, pruned, None))
                if name == names[0]:
                    with advice_on_refusal(selection, asked, portable=job.portable):
                        model = job.convert(asked, libraries=job.libraries)
                else:
                    model = job.convert(asked, libraries=job.libraries)
                entries[name] = Entry(entries[name].definition, graphs.add(model, load=job.check))
                first = first or (model, pruned.report)
            except GraphferryError as error:
                entries[name] = Entry(entries[name].definition, problem=str(error))
        problems = {name: problem for name in names if (problem := entries[name].problem)}
        if first is None:
            raise GraphferryError(problems[names[0]])
        graphs.finish(replace(index, entries=entries))
    return Written(*first, tuple(name for name in names if name not in problems), problems)
