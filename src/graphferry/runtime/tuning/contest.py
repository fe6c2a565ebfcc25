"""Whether a tuned model gives the plain one's answers, and whether it is faster."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphferry.runtime.optimizer.trial import Feeds
from graphferry.runtime.runner import Runner, interrupt_after

_NOISE_FLOOR = 1e-6  # a result that should be 0 is all rounding
_LAST_DIGITS = {"float16": 2**-9, "bfloat16": 2**-6}

MAX_RUN_SECONDS = 5
MAX_RATIO = 1.0  # of the times
_RACE_SECONDS = 3  # after which no further round begins
_TURN_SECONDS = 0.005
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 12
_CLEAR_WIN = 0.95


def answers(runner: Runner, feeds: Feeds) -> dict[str, Any]:
    with interrupt_after(MAX_RUN_SECONDS) as interrupt:
        results = runner.instance(strings_as_bytes=True).run(runner.output_names, dict(feeds), interrupt)
    return dict(zip(runner.output_names, results, strict=True))


def timed_answers(runner: Runner, feeds: Feeds) -> tuple[dict[str, Any], float]:
    start = time.thread_time()
    return answers(runner, feeds), time.thread_time() - start


def errors(
    expected: Mapping[str, Any], actual: Mapping[str, Any], floor: float = _NOISE_FLOOR
) -> dict[str, float]:
    """Return each value's largest error beyond `floor`, over its magnitude. Only floats may differ."""
    return {name: _error(expected[name], actual[name], floor) for name in expected}


def seconds_per_run(runner: Runner, feeds: Feeds) -> float:
    """Count this thread's CPU time, which has a share in each operator and none in others' work."""
    instance, names, given = runner.instance(strings_as_bytes=True), runner.output_names, dict(feeds)
    with interrupt_after(MAX_RUN_SECONDS) as interrupt:
        start, runs = time.thread_time(), 0
        while not runs or time.thread_time() - start < _TURN_SECONDS:
            instance.run(names, given, interrupt)
            runs += 1
        return (time.thread_time() - start) / runs


def time_ratio(plain: Runner, tuned: Runner, feeds: Feeds) -> float:
    """Return the tuned model's least time over the plain one's. A close race has more rounds."""
    least = {plain: math.inf, tuned: math.inf}
    deadline = time.monotonic() + _RACE_SECONDS
    for rounds in range(1, _MOST_ROUNDS + 1):
        for runner in least:
            least[runner] = min(least[runner], seconds_per_run(runner, feeds))
        ratio = least[tuned] / least[plain]
        if rounds >= _FEWEST_ROUNDS and (ratio < _CLEAR_WIN or time.monotonic() > deadline):
            break
    return ratio


def _error(expected: Any, actual: Any, floor: float) -> float:
    if isinstance(expected, dict):  # as ZipMap makes
        return _error([*expected.values()], [actual.get(key, math.nan) for key in expected], floor)
    if isinstance(expected, list):
        if len(expected) != len(actual):
            return math.inf
        return max((_error(*pair, floor) for pair in zip(expected, actual, strict=True)), default=0)
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape or "float" not in expected.dtype.name:
        return 0 if np.array_equal(expected, actual) else math.inf
    last_digits = _LAST_DIGITS.get(expected.dtype.name, 0)
    expected, actual = expected.astype(np.float64), actual.astype(np.float64)
    is_finite = np.isfinite(expected) & np.isfinite(actual)
    if not np.array_equal(expected[~is_finite], actual[~is_finite], equal_nan=True):
        return math.inf
    largest = float(np.abs(expected[is_finite]).max(initial=0))
    excess = (
        float(np.abs(actual[is_finite] - expected[is_finite]).max(initial=0)) - floor - last_digits * largest
    )
    return max(excess, 0) / max(largest, floor)
