"""Whether a tuned model gives the plain one's answers, and whether it is faster."""

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphferry.runtime.optimizer.trial import Feeds
from graphferry.runtime.runner import Runner, interrupt_after

# Of an output's largest magnitude. Winograd's rounding is about 1e-5 of that, and a wrong kernel's far more.
TOLERANCE = 2e-4
QUANTIZED_TOLERANCE = 5e-2  # Another last digit moves a value to the next of 256 steps, and so on from there.
INNER_TOLERANCE = 1e-2  # No caller sees these values, and the root of a sigmoid near 0 has few right digits.
_NOISE_FLOOR = 1e-6  # a result that should be 0 is all rounding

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


def differing(expected: Mapping[str, Any], actual: Mapping[str, Any], tolerance: float) -> list[str]:
    return [name for name in expected if not _agree(expected[name], actual[name], tolerance)]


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


def _agree(expected: Any, actual: Any, tolerance: float) -> bool:
    if isinstance(expected, dict):  # as ZipMap makes
        return list(expected) == list(actual) and _agree([*expected.values()], [*actual.values()], tolerance)
    if isinstance(expected, list):
        pairs = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(_agree(*pair, tolerance) for pair in pairs)
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape or "float" not in expected.dtype.name:
        return np.array_equal(expected, actual)
    if expected.dtype.itemsize == 2:  # Its own last digit is worth more.
        tolerance = max(tolerance, 2**-9 if expected.dtype == np.float16 else 2**-6)
    expected, actual = expected.astype(np.float32), actual.astype(np.float32)
    largest = np.abs(expected).max(initial=0, where=np.isfinite(expected))
    return np.allclose(actual, expected, rtol=0, atol=tolerance * largest + _NOISE_FLOOR, equal_nan=True)
