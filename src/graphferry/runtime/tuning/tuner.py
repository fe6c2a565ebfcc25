"""Decide whether a model runs with our kernels. Whatever goes wrong, the plain model is kept."""

import functools
import itertools
import logging
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry import runtime
from graphferry.errors import GraphferryError
from graphferry.runtime.errors import (
    Interrupted,
    OutOfMemory,
    RuntimeFailure,
    is_out_of_memory,
    may_hide_lack_of_memory,
)
from graphferry.runtime.optimizer.trial import Feeds, made_up_input
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.shelf import Shelf
from graphferry.runtime.tuning import contest, limits, machine
from graphferry.runtime.tuning.matchers import MATCHERS
from graphferry.runtime.tuning.rewriting import open_rewritten, open_witnessed, rewrite
from graphferry.runtime.tuning.survey import MAX_INPUT_ELEMENTS, Survey
from graphferry.runtime.tuning.verdicts import KeptVerdict, Verdict
from graphferry.scratch import scratch_folder

log = logging.getLogger(__name__)

_IMPORTED_NS = time.time_ns()
_DRAWS = 3  # of made-up inputs, for a model that meets a tie
_FEW_ELEMENTS = 64  # An input with no more may hold sizes or scales.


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
            return _Trial(plain, self._survey, folder).verdict(feeds)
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


class _Trial:
    def __init__(self, plain: Runner, survey: Survey, folder: Path) -> None:
        self._plain, self._survey, self._folder = plain, survey, folder
        self._tolerance = contest.QUANTIZED_TOLERANCE if survey.is_quantized else contest.TOLERANCE

    def verdict(self, given: Feeds | None) -> Verdict:
        plain, folder = self._plain, self._folder
        found = self._first_that_runs(given)
        if found is None:
            return Verdict(False, "it takes none of the inputs that can be made up to check it")
        feeds, expected, seconds = found
        is_quick = seconds < 10 * limits.MIN_RUN_SECONDS  # A first run is slow.
        if is_quick and contest.seconds_per_run(plain, feeds) < limits.MIN_RUN_SECONDS:
            return Verdict(False, "a run is too short to gain", is_lasting=True)

        with scratch_folder(folder) as scratch:
            rewritten = rewrite(plain.model, plain.options, MATCHERS, folder, scratch)
            if not rewritten.changes:
                return Verdict(False, "ours have no place in it", is_lasting=True)
            inside = self._differing_inside(rewritten.witnesses, feeds, scratch)
        tuned = open_rewritten(folder, plain.options)
        if _tensors(tuned) != _tensors(plain):
            return Verdict(False, "ours would change its signature", is_lasting=True)

        # If all agrees up to the steps, as it does where two boxes tie, other made-up inputs may settle it.
        draws = _DRAWS if rewritten.witnesses and feeds is not given else 1
        wrong = inside or self._differing_outputs(tuned, feeds, expected, draws)
        if (
            not wrong and feeds is given and self._survey.pictures
        ):  # A blank page runs only OCR's first stage.
            other = self._first_that_runs(None)
            wrong = self._differing_outputs(tuned, *other[:2], draws=1) if other else []
        if wrong:
            return Verdict(False, f"ours would change {wrong[0]!r} by more than rounding", is_lasting=True)

        ratio = contest.time_ratio(plain, tuned, feeds)
        if ratio >= contest.MAX_RATIO:
            return Verdict(False, f"ours would take {ratio:.2f} of its time", is_lasting=True)
        places = ", ".join(f"{count} {name}" for name, count in rewritten.changes.items())
        detail = f"graphferry's {machine.instruction_set()} kernels, in {ratio:.2f} of its time ({places})"
        return Verdict(True, detail, is_lasting=True, passes_off=list(plain.options.passes_off))

    def _first_that_runs(self, given: Feeds | None) -> tuple[Feeds, Mapping[str, Any], float] | None:
        """Return inputs, the plain model's answers for them, and the time that those took."""
        is_usable = given is not None and sum(map(_size, given.values())) <= MAX_INPUT_ELEMENTS
        real = [_telling(given)] if given is not None and is_usable else []
        for feeds in itertools.chain(real, self._survey.made_up_inputs()):
            try:
                return feeds, *contest.timed_answers(self._plain, feeds)
            except (Interrupted, OutOfMemory):
                if not any(feeds is each for each in real):  # which may be far larger than made-up ones
                    raise
            except RuntimeFailure:
                continue
        return None

    def _differing_inside(self, witnesses: frozenset[str], feeds: Feeds, scratch: Path) -> list[str]:
        if not witnesses:
            return []
        before, after = (
            contest.answers(open_witnessed(folder, witnesses, self._plain.options), feeds)
            for folder in (scratch, self._folder)
        )
        return contest.differing(before, after, max(self._tolerance, contest.INNER_TOLERANCE))

    def _differing_outputs(
        self, tuned: Runner, feeds: Feeds, expected: Mapping[str, Any], draws: int
    ) -> list[str]:
        wrong = contest.differing(expected, contest.answers(tuned, feeds), self._tolerance)
        for seed in range(1, draws):
            if wrong:
                other = _redrawn(feeds, seed)
                answers = (contest.answers(runner, other) for runner in (self._plain, tuned))
                wrong = contest.differing(next(answers), next(answers), self._tolerance)
        return wrong


def _size(feed: Any) -> int:
    return feed.size if isinstance(feed, np.ndarray) else 0


def _is_signal(feed: Any) -> bool:
    return _size(feed) > _FEW_ELEMENTS and feed.dtype.kind == "f"


def _redrawn(feeds: Feeds, seed: int) -> Feeds:
    random = np.random.default_rng(seed)
    return {
        name: made_up_input(x.dtype, x.shape, random) if _is_signal(x) else x for name, x in feeds.items()
    }


def _telling(feeds: Feeds) -> Feeds:
    """People warm a model up on zeros, for which a wrong kernel may well give the right answer."""
    signals = list(filter(_is_signal, feeds.values()))
    return _redrawn(feeds, 0) if signals and all(x.min() == x.max() for x in signals) else feeds


def _tensors(runner: Runner) -> list[Any]:
    """What callers are told of a model. The names of open sizes do not count."""
    return [
        [(x.name, x.type, [size if isinstance(size, int) else None for size in x.shape]) for x in side]
        for side in runner.interface
    ]
