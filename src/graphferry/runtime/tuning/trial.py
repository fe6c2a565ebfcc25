"""Put our kernels into a model, and judge the result by its answers and its time."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.runtime.errors import (
    Interrupted,
    OutOfMemory,
    RuntimeFailure,
)
from graphferry.runtime.optimizer.trial import Feeds, made_up_input
from graphferry.runtime.options import EVERY_PASS
from graphferry.runtime.runner import Runner
from graphferry.runtime.tuning import contest, limits, machine
from graphferry.runtime.tuning.matcher import Matcher
from graphferry.runtime.tuning.rewriting import open_rewritten, open_witnessed, rewrite
from graphferry.runtime.tuning.survey import MAX_INPUT_ELEMENTS, Survey
from graphferry.runtime.tuning.verdicts import Verdict
from graphferry.scratch import scratch_folder

# Of an output's largest magnitude. Winograd's rounding is about 1e-5 of that, and a wrong kernel's far more.
_TOLERANCE = 2e-4
_SENSITIVE_TOLERANCE = 2e-3
_QUANTIZED_TOLERANCE = (
    5e-2  # Another last digit moves a value to the next of 256 steps, and so on from there.
)
# No caller sees the values inside, and the root of a sigmoid near 0 has few right digits.
_INNER_TOLERANCE, _INNER_FLOOR = 1e-2, 1e-3

_DRAWS = 3  # of made-up inputs, for a model that meets a tie
_FEW_ELEMENTS = 64  # An input with no more may hold sizes or scales.


class Trial:
    def __init__(self, plain: Runner, survey: Survey, matchers: Sequence[Matcher], folder: Path) -> None:
        self._plain, self._survey, self._matchers, self._folder = plain, survey, matchers, folder
        self._tolerance = _QUANTIZED_TOLERANCE if survey.is_quantized else _TOLERANCE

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
            rewritten = rewrite(plain.model, plain.options, self._matchers, folder, scratch)
            if not rewritten.changes:
                return Verdict(False, "ours have no place in it", is_lasting=True)
            inside = self._differing_inside(rewritten.witnesses, feeds, scratch)
        tuned = open_rewritten(folder, plain.options)
        if _tensors(tuned) != _tensors(plain):
            return Verdict(False, "ours would change its signature", is_lasting=True)

        wrong = inside or self._differing_outputs(tuned, feeds, expected)
        if rewritten.witnesses and not inside and feeds is not given:
            # All agrees up to the steps. So two boxes may have tied, and other made-up inputs settle that.
            for other in (_redrawn(feeds, seed) for seed in range(1, _DRAWS)):
                if wrong:
                    wrong = self._differing_outputs(tuned, other, contest.answers(plain, other))
        # A caller's blank page runs only the first stage of OCR.
        if not wrong and feeds is given and self._survey.pictures and (page := self._first_that_runs(None)):
            wrong = self._differing_outputs(tuned, *page[:2])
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
        tolerance = max(self._tolerance, _INNER_TOLERANCE)
        return [
            name for name, error in contest.errors(before, after, _INNER_FLOOR).items() if error > tolerance
        ]

    def _differing_outputs(self, tuned: Runner, feeds: Feeds, expected: Mapping[str, Any]) -> list[str]:
        errors = contest.errors(expected, contest.answers(tuned, feeds))
        wrong = [name for name, error in errors.items() if error > self._tolerance]
        if not wrong or max(errors.values()) > _SENSITIVE_TOLERANCE:
            return wrong
        # Some models magnify any rounding, and then onnxruntime's own optimizer moves their answers as far.
        unoptimized = Runner(self._plain.model, replace(self._plain.options, passes_off=[EVERY_PASS]))
        theirs = contest.errors(expected, contest.answers(unoptimized, feeds))
        return [name for name in wrong if not errors[name] <= 2 * theirs[name] < math.inf]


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
