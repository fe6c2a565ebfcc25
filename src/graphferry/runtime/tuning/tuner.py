"""Decide whether a model runs with our kernels. Whatever goes wrong, the plain model is kept."""

import functools
import logging
import shutil
import time
from pathlib import Path

import numpy as np

from graphferry import runtime
from graphferry.errors import GraphferryError
from graphferry.runtime.errors import (
    Interrupted,
    is_out_of_memory,
    may_hide_lack_of_memory,
)
from graphferry.runtime.optimizer.trial import Feeds
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.shelf import Shelf
from graphferry.runtime.tuning import contest, limits, machine
from graphferry.runtime.tuning.matchers import MATCHERS
from graphferry.runtime.tuning.rewriting import open_rewritten, rewrite
from graphferry.runtime.tuning.survey import Survey
from graphferry.runtime.tuning.trial import Trial
from graphferry.runtime.tuning.verdicts import KeptVerdict, Verdict
from graphferry.scratch import scratch_folder

log = logging.getLogger(__name__)

_IMPORTED_NS = time.time_ns()


class Tuner:
    """One model's tuning. A tuned model is written into a folder, from which `open_rewritten` opens it."""

    def __init__(self, file: Path, options: Options, shelf: Shelf | None, facts: object = None) -> None:
        """`facts` say, for the cache, on what inputs the model is judged."""
        self._file, self._options, self._shelf, self._facts = file, options, shelf, facts

    @property
    def has_work(self) -> bool:
        """Whether the model has any operator that a matcher asks for, or is too large to be looked at."""
        if self._is_too_large:
            return True
        is_asked_for = any(not self._survey.op_types.isdisjoint(matcher.given) for matcher in MATCHERS)
        return is_asked_for and self._survey.size >= limits.MIN_BYTES

    def recall(self, folder: Path) -> Verdict | None:
        """Return the cache's verdict, which needs no plain model."""
        try:
            return self._kept.fetch(folder) if self._kept else None
        except Exception:  # Opening or tuning the plain model meets the same, and reports it.
            return None

    def decide(self, plain: Runner, folder: Path, feeds: Feeds | None = None) -> Verdict:
        """`feeds` are inputs that the model really gets."""
        try:
            if reason := self._obstacle(plain, folder):
                return Verdict(False, reason)
            return Trial(plain, self._survey, MATCHERS, folder).verdict(feeds)
        except Exception as error:
            return failed(error)

    def remember(self, verdict: Verdict, folder: Path) -> None:
        if verdict.is_lasting and self._kept:
            self._kept.store(verdict, folder)

    def _obstacle(self, plain: Runner, folder: Path) -> str | None:
        if self._is_too_large:
            return f"it is larger than {limits.MAX_BYTES >> 20} MiB"
        if self._survey.is_random:
            return "its answers are random, and so cannot be checked"
        if not {EVERY_PASS, "NchwcTransformer"}.isdisjoint(plain.options.passes_off):
            return "it has to run without the blocked layout"
        if shutil.disk_usage(folder).free < limits.DISK_FACTOR * self._survey.size:
            return "TMPDIR has no room to spare"
        return machine.obstacle()

    @property
    def _is_too_large(self) -> bool:
        return self._file.stat().st_size > limits.MAX_BYTES or self._survey.size > limits.MAX_BYTES

    @functools.cached_property
    def _survey(self) -> Survey:
        return Survey(self._file)

    @functools.cached_property
    def _kept(self) -> KeptVerdict | None:
        if self._shelf is None or self._is_too_large or not self.has_work:
            return None
        options = self._options
        code = [*options.libraries, *sorted(Path(runtime.__file__).parent.rglob("*.py"))]
        if any(file.stat().st_ctime_ns > _IMPORTED_NS for file in code):  # It may not be the code that runs.
            return None
        settings = [options.threads, options.merge_repeated_nodes, sorted(options.passes_off)]
        return KeptVerdict(
            self._shelf, [*self._survey.files, *code], [machine.description(), settings, self._facts]
        )


def failed(error: Exception) -> Verdict:
    if isinstance(error, Interrupted):
        return Verdict(False, f"a run takes more than {contest.MAX_RUN_SECONDS} s")
    if is_out_of_memory(error) or may_hide_lack_of_memory(error):
        return Verdict(False, "there is too little memory to tune it")
    if not isinstance(error, OSError):
        log.warning("a fault in tuning: %s", error, exc_info=not isinstance(error, GraphferryError))
    return Verdict(False, f"tuning failed: {error}")


def tune_again(file: Path, options: Options, folder: Path) -> None:
    """Write the same model as an earlier decision has, with no trial."""
    with scratch_folder(folder) as scratch:
        rewrite(file, options, MATCHERS, folder, scratch)


def tuned(plain: Runner, feeds: Feeds, shelf: Shelf | None) -> Runner:
    """Return the runner to use from now on, for a model in a file that is about to be run on `feeds`."""
    assert isinstance(plain.model, Path)
    shapes = {name: np.shape(x) for name, x in sorted(feeds.items()) if isinstance(x, np.ndarray)}
    runner, tuner = plain, Tuner(plain.model, plain.options, shelf, shapes)
    try:
        if plain.device != "cpu" or not tuner.has_work:
            return plain
        with scratch_folder() as folder:
            if (verdict := tuner.recall(folder)) is None:
                verdict = tuner.decide(plain, folder, feeds)
                tuner.remember(verdict, folder)
            if verdict.is_tuned:
                runner = open_rewritten(folder, plain.options)
    except Exception as error:
        verdict = failed(error)
    log.info("%s %s", plain.model, verdict)
    return runner
