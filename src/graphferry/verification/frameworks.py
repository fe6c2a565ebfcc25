"""Run a model in its own framework, in another Python."""

from __future__ import annotations

import abc
import itertools
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.format import ReferenceJob
from graphferry.ir.passes.prune import bound_value
from graphferry.ir.program import Program
from graphferry.ir.types import Array
from graphferry.verification.runners import exchange

Arrays = Mapping[str, Array]
_RUNS = 2  # of generated inputs


class Reference(abc.ABC):
    """What an export is compared with."""

    def __init__(self, source: Program, pruned: Program, bind: Mapping[str, Any]) -> None:
        self.name = "its framework"
        self._source = source
        self._pruned = pruned
        self._bound = {
            name: bound_value(source[source.canonical_name(name)], value) for name, value in bind.items()
        }

    def outputs(self, runs: Sequence[Arrays], *, all_must_run: bool) -> dict[int, Arrays]:
        """Return the outputs of each run, by its number. Of generated runs, the first few that it accepts."""
        signature = dict(self._source.outputs)
        own = {name: self._own(signature.get(name, name)) for name, _ in self._pruned.outputs}
        answers, errors = self._run(runs, list(own.values()), enough=len(runs) if all_must_run else _RUNS)
        if not answers or (all_must_run and errors):
            hint = (
                "" if all_must_run else "\nIf it needs other inputs, give their --shape, or your own --data"
            )
            raise GraphferryError(f"{self.name} cannot run the model: {errors[0]}{hint}")
        return {number: {name: found[own[name]] for name in own} for number, found in answers.items()}

    def intermediates(self, feeds: Arrays, names: Sequence[str]) -> Arrays:
        """Return those of these variables that the framework can show."""
        answers, _ = self._run([feeds], [self._own(name) for name in names], enough=1, is_search=True)
        return {
            name: found[self._own(name)]
            for found in answers.values()
            for name in names
            if self._own(name) in found
        }

    def _own(self, name: str) -> str:
        """Return the framework's name for a variable."""
        name = self._source.canonical_name(name)
        return next((own for own, ours in self._source.meta.get("aliases", {}).items() if ours == name), name)

    @abc.abstractmethod
    def _run(
        self, runs: Sequence[Arrays], fetch: Sequence[str], *, enough: int, is_search: bool = False
    ) -> tuple[dict[int, Arrays], list[str]]:
        """Try the runs until `enough` have answered. Return the answers, by number, and the errors."""


class Framework(Reference):
    def __init__(
        self,
        job: ReferenceJob,
        source: Program,
        pruned: Program,
        bind: Mapping[str, Any],
        python: str,
        scratch: Path,
    ) -> None:
        super().__init__(source, pruned, bind)
        self._job = job
        self._python = python
        self._scratch = scratch
        if job.weights is not None:
            exchange.write(scratch / "weights.npz", job.weights)

    def _run(
        self, runs: Sequence[Arrays], fetch: Sequence[str], *, enough: int, is_search: bool = False
    ) -> tuple[dict[int, Arrays], list[str]]:
        folder = self._scratch
        for number, feeds in enumerate(runs):
            exchange.write(
                folder / f"in{number}.npz", {self._own(n): x for n, x in {**feeds, **self._bound}.items()}
            )
        job = {
            **self._job.arguments,
            "fetch": list(dict.fromkeys(fetch)),
            "runs": len(runs),
            "enough": enough,
            "is_search": is_search,
        }
        (folder / "job.json").write_text(json.dumps(job, default=lambda path: str(path.absolute())))
        script = Path(exchange.__file__).with_name(self._job.runner)
        environment = {**self._job.environment, **os.environ}
        package = self._job.package
        try:
            done = subprocess.run(
                [self._python, script, folder],
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise GraphferryError(f"cannot run {self._python}: {error.strerror}") from None
        if f"No module named '{package}'" in done.stderr or "No module named 'numpy'" in done.stderr:
            raise GraphferryError(
                f"{self._python} cannot import {package}: name a Python that can, with --python"
            )
        if done.returncode:
            said = f"{_last_words(done)}\n{self._job.hint}".strip()
            raise GraphferryError(f"{package} cannot load the model:\n{said}")
        report = json.loads((folder / "report.json").read_text())
        self.name = report["framework"]
        answers: dict[int, Arrays] = {n: exchange.read(folder / f"out{n}.npz") for n in report["done"]}
        return answers, report["errors"]


def _last_words(done: subprocess.CompletedProcess[str]) -> str:
    """Return a runner's last error, without its traceback."""
    last = done.stderr.rpartition("Traceback (most recent call last):\n")[2]
    said = "\n".join(itertools.dropwhile(lambda line: line.startswith(" "), last.splitlines())).strip()
    return said[-1500:] or f"it ended with status {done.returncode}, and said nothing"
