"""Export each signature of a model. One that is refused leaves its reason in the folder's index."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.advice import advice_on_refusal
from graphferry.exporter.cuts import types_at_cuts
from graphferry.exporter.formats.finding import Found
from graphferry.exporter.formats.format import Call
from graphferry.exporter.loading import reading
from graphferry.exporter.lowering.lenient import lenient
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.precision.accuracy import Accuracy
from graphferry.exporter.rewrites.constants import pieces
from graphferry.exporter.selection import Selection
from graphferry.exporter.signatures.likeness import likeness
from graphferry.exporter.signatures.state import conflicts
from graphferry.exporter.writing import folder
from graphferry.exporter.writing.graphs import Graphs
from graphferry.ir.program import Program
from graphferry.ir.report import PruneReport
from graphferry.runtime.errors import is_out_of_memory
from graphferry.runtime.signature_index import Entry, SignatureIndex


@dataclass(frozen=True)
class Job:
    """How each signature is exported."""

    # Both take a `Signature`, and `libraries`.
    convert: Callable[..., tuple[onnx_ir.Model, Accuracy | None]]
    convert_unmeasured: Callable[..., onnx_ir.Model]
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
    accuracy: Mapping[str, Accuracy]  # by signature, unless they are in float32


def refuse_options_for_one(**options: object) -> None:
    """Refuse the options that name parts of one signature."""
    if given := [name for name, value in options.items() if value]:
        raise GraphferryError(
            f"`{given[0]}` is for the export of one signature: leave it out, or `all_signatures`"
        )


def export_all(found: Found, index: SignatureIndex, tag: str | None, out_dir: Path, job: Job) -> Written:
    """Write a folder of format 2. `index` is the source's."""
    index.check_size()
    export = _Export(found, index, job)
    export.read(tag)
    with folder.staging(out_dir) as staged:
        return export.write(Graphs(staged, job.libraries, job.progress))


class _Export:
    def __init__(self, found: Found, index: SignatureIndex, job: Job) -> None:
        self._found, self._index, self._job = found, index, job
        self._names = sorted(index.callable_names(), key=lambda name: name != index.default)
        self._entries = dict(index.entries)
        self._calls: dict[str, Call] = {}
        self._pruned: dict[str, Program] = {}
        self._accuracy: dict[str, Accuracy] = {}
        self._first_refusal: str | None = None  # of the first signature, with the paths that it names

    def read(self, tag: str | None) -> None:
        for name in self._without_problems():
            with self._as_problem_of(name):
                with reading(self._found):
                    call = self._found.model.read_call(name, tag)
                self._pruned[name] = Selection.of(call.program, None, None, None).pruned()
                self._calls[name] = call
        for name, problem in conflicts(self._calls, self._pruned, self._index.default).items():
            self._refuse(name, problem)

    def write(self, graphs: Graphs) -> Written:
        for name, *equals in self._groups():
            with self._as_problem_of(name):
                self._write_signature(name, graphs)
            if self._entries[name].problem:
                _refuse_damaged_weights(self._pruned[name])
            for equal in equals:
                if name in self._accuracy:
                    self._accuracy[equal] = self._accuracy[name]
                self._entries[equal] = replace(
                    self._entries[name], definition=self._entries[equal].definition
                )
        exported = self._without_problems()
        if not exported:
            raise GraphferryError(self._why_none())
        model = graphs.finish(replace(self._index, entries=self._entries))
        problems = {name: problem for name in self._names if (problem := self._entries[name].problem)}
        return Written(model, self._pruned[exported[0]].report, tuple(exported), problems, self._accuracy)

    def _groups(self) -> list[list[str]]:
        """Return the signatures that are left to export. Those of a group share a graph."""
        names = self._without_problems()
        if len(names) == 1:
            return [names]
        groups: dict[Hashable, list[str]] = collections.defaultdict(list)
        for name in names:
            call = self._calls[name]
            key = self._index.entries[name].file or (likeness(self._pruned[name]), call.takes_other_shapes)
            groups[key].append(name)
        return list(groups.values())

    def _write_signature(self, name: str, graphs: Graphs) -> None:
        job, source, pruned = self._job, self._calls[name].program, self._pruned[name]
        job.progress("Converting", None)
        asked = Signature.asked(pruned, found=types_at_cuts(source, pruned, None))
        with contextlib.ExitStack() as advice:
            if name == self._index.default:  # Advice takes many more conversions.
                selection = Selection.of(source, None, None, None)
                advice.enter_context(advice_on_refusal(selection, asked, portable=job.portable))
            model, accuracy = job.convert(asked, libraries=job.libraries)
        file = graphs.add(model, load=job.check)
        if accuracy:
            self._accuracy[name] = accuracy
        lenient_file = None
        # A lenient graph is not tried, so it would keep a fault of the optimizer that the trial has found.
        if file not in graphs.mended:
            with _refusal_to(lambda problem: None):  # Calls then need the declared shapes.
                lenient_file = self._write_lenient(name, model, graphs)
        self._entries[name] = Entry(self._entries[name].definition, file, lenient_file)

    def _write_lenient(self, name: str, strict: onnx_ir.Model, graphs: Graphs) -> str | None:
        call = self._calls[name]
        if call.lenient is not None:
            asked = Signature(Selection.of(call.lenient, None, None, None).pruned())
        elif call.takes_other_shapes:
            asked = lenient(self._pruned[name], strict)
        else:
            return None
        self._job.progress("Converting for other shapes", None)
        return graphs.add(self._job.convert_unmeasured(asked, libraries=self._job.libraries), load=False)

    def _without_problems(self) -> list[str]:
        return [name for name in self._names if not self._entries[name].problem]

    def _as_problem_of(self, name: str) -> contextlib.AbstractContextManager[None]:
        return _refusal_to(functools.partial(self._refuse, name))

    def _refuse(self, name: str, problem: str) -> None:
        """A server's callers will read the problem, so it does not say where the model lies."""
        if name == self._names[0]:
            self._first_refusal = problem
        main_file = self._found.model.main_file
        for place in (main_file.absolute().parent, main_file.parent, self._found.path):
            if place.name:
                problem = problem.replace(f"{place}{os.sep}", "")
        self._entries[name] = Entry(self._entries[name].definition, problem=problem)

    def _why_none(self) -> str:
        first = self._names[0]
        problem = self._first_refusal or str(self._entries[first].problem)
        if first == self._index.default:
            return problem
        return f"none of its signatures can be exported. The first, {first!r}: {problem}"


@contextlib.contextmanager
def _refusal_to(take: Callable[[str], None]) -> Iterator[None]:
    """A lack of memory is no fault of a signature's, so it ends the export, which may be tried again."""
    try:
        yield
    except GraphferryError as error:
        if is_out_of_memory(error):
            raise
        take(str(error))


def _refuse_damaged_weights(pruned: Program) -> None:
    """Damage is an error of the whole model, or a server would put it in the place of a sound version."""
    for variable in pruned.variables():
        if variable.weight is not None:
            collections.deque(pieces(variable.weight), maxlen=0)
