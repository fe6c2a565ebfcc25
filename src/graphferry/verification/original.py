"""Run an ONNX file as it is, in onnxruntime with the optimizer off. That stands for its framework."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.onnx import cutting
from graphferry.ir.program import Program
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.verification.frameworks import Arrays, Reference


class Original(Reference):
    def __init__(
        self, file: Path, source: Program, pruned: Program, bind: Mapping[str, Any], libraries: Sequence[Path]
    ) -> None:
        super().__init__(source, pruned, bind)
        self.name = "onnxruntime on the original"
        self._file = file
        self._options = Options(libraries=libraries, passes_off=[EVERY_PASS])

    def _run(
        self, runs: Sequence[Arrays], fetch: Sequence[str], *, enough: int, is_search: bool = False
    ) -> tuple[dict[int, Arrays], list[str]]:
        answers: dict[int, Arrays] = {}
        errors = []
        for number, given in enumerate(runs):
            feeds = {**given, **self._bound}
            runner, shown = self._open(feeds, fetch, is_search=is_search)
            try:
                results = runner.run(list(shown.values()), feeds)
            except RuntimeFailure as error:
                errors.append(str(error))
                continue
            answers[number] = {
                name: y for name, y in zip(shown, results, strict=True) if isinstance(y, np.ndarray)
            }
            if len(answers) == enough:
                break
        return answers, errors

    def _open(self, feeds: Arrays, fetch: Sequence[str], *, is_search: bool) -> tuple[Runner, dict[str, str]]:
        """Return the model, or the part that is asked for, and its name for each value that it shows."""
        is_whole = set(feeds) == set(self._source.inputs) and set(fetch) <= set(
            dict(self._source.outputs).values()
        )
        model: Path | bytes = self._file
        if not is_whole:
            known = cutting.values_of(self._file)
            if not is_search and (inner := {*feeds, *fetch} - known):
                raise GraphferryError(
                    f"{min(inner)!r} is inside a function, where onnxruntime cannot show it"
                )
            fetch = [name for name in dict.fromkeys(fetch) if name in known]
            model = cutting.cut(self._file, feeds, fetch)
        try:
            runner = Runner(model, self._options)
        except RuntimeFailure as error:
            raise GraphferryError(
                f"onnxruntime cannot load the original, so there is nothing to compare with: {error}"
            ) from None
        return runner, {y.name_in_file: y.name for y in runner.outputs if y.name_in_file in fetch}
