"""Run a small model with and without the optimizer, to catch a fault that the table does not know."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.errors import Interrupted, OutOfMemory, RuntimeFailure
from graphferry.runtime.optimizer.blame import without_faulty_passes
from graphferry.runtime.optimizer.graph import DTYPES
from graphferry.runtime.optimizer.skeleton import blocks, read
from graphferry.runtime.options import EVERY_PASS, Options
from graphferry.runtime.runner import Runner, interrupt_after
from graphferry.samples.generate import concrete_shape

Feeds = Mapping[str, Any]

_MAX_MODEL_BYTES = 16 << 20
_MAX_INPUT_ELEMENTS = 1 << 20
_MAX_SECONDS = 1.0  # of one run
_TOLERANCE = 0.01  # of an output's largest magnitude: far more than a sound fusion's rounding
_NOISE_FLOOR = 1e-5  # a result that should be 0 is all rounding
_NUDGE = 1e-3  # of each input: more than rounding, even in float16
_FREE_SIZE = 32


@dataclass(frozen=True)
class Trial:
    """Inputs, and a model's answers for them without the optimizer."""

    feeds: Feeds
    expected: Sequence[Any]
    compares_values: bool  # and not only shapes

    def is_passed_by(self, runner: Runner) -> bool:
        try:
            answers = _run(runner, self.feeds)
        except (Interrupted, OutOfMemory):  # A busy machine says nothing about the optimizer.
            return True
        except RuntimeFailure:
            return False
        return _agree(self.expected, answers, self.compares_values)


def opens_and_passes(model: bytes | Path, options: Options, trial: Trial | None) -> bool:
    try:
        runner = Runner(model, options)
    except RuntimeFailure:
        return False
    return trial is None or trial.is_passed_by(runner)


def checked(runner: Runner, feeds: Feeds | None = None) -> Runner:
    """Return `runner`, or if the optimizer changes its answers, one that has the faulty passes off."""
    trial = failed_trial(runner, feeds)
    return runner if trial is None else Runner(runner.model, options_that_pass(runner, trial))


def options_that_pass(runner: Runner, trial: Trial) -> Options:
    return without_faulty_passes(runner.options, lambda tried: opens_and_passes(runner.model, tried, trial))


def failed_trial(runner: Runner, feeds: Feeds | None = None) -> Trial | None:
    """Return a trial that `runner` fails, on `feeds` or made-up ones. Large models are not tried."""
    outline = None if EVERY_PASS in runner.options.passes_off else _outline_if_small(runner.model)
    if outline is None:
        return None
    op_types = {node.op_type for graph in blocks(outline.graph) for node in graph.node}
    # Integer kernels round differently from the floats that they replace, and that is their purpose.
    compares_values = "DequantizeLinear" not in op_types
    with contextlib.suppress(RuntimeFailure):  # Without its answers, there is nothing to compare.
        cuda = replace(runner.options.cuda, captures_graphs=False)
        plain = Runner(runner.model, replace(runner.options, passes_off=[EVERY_PASS], cuda=cuda))
        trial = _first_that_runs(plain, _made_up(outline) if feeds is None else [feeds], compares_values)
        if trial and not trial.is_passed_by(runner) and _is_confirmed(trial, plain, runner):
            return trial
    return None


def _first_that_runs(plain: Runner, candidates: Iterable[Feeds], compares_values: bool) -> Trial | None:
    for feeds in candidates:
        if sum(np.size(x) for x in feeds.values() if isinstance(x, np.ndarray)) <= _MAX_INPUT_ELEMENTS:
            try:
                return Trial(feeds, _run(plain, feeds), compares_values)
            except Interrupted:
                return None
            except RuntimeFailure:
                continue
    return None


def _is_confirmed(trial: Trial, plain: Runner, optimized: Runner) -> bool:
    """A model that is random, or near a tie, differs from itself too when its inputs move a little."""
    random = np.random.default_rng(1)

    def nudged(x: Any) -> Any:
        if not isinstance(x, np.ndarray) or x.dtype.kind != "f":
            return x
        return np.asarray(x * random.uniform(1, 1 + _NUDGE, x.shape), x.dtype)

    feeds = {name: nudged(x) for name, x in trial.feeds.items()}
    second = Trial(feeds, _run(plain, feeds), trial.compares_values)
    is_stable = _agree(trial.expected, second.expected, trial.compares_values)
    return is_stable and not second.is_passed_by(optimized)


def _outline_if_small(model: bytes | Path) -> pb.Model | None:
    if (len(model) if isinstance(model, bytes) else model.stat().st_size) > _MAX_MODEL_BYTES:
        return None
    outline = read(model)
    elsewhere = [x for graph in blocks(outline.graph) for x in graph.initializer if x.external_data]
    return outline if 4 * sum(math.prod(x.dims) for x in elsewhere) <= _MAX_MODEL_BYTES else None


def _made_up(outline: pb.Model) -> Iterator[Feeds]:
    """Yield inputs of two rows, which show a wrong broadcast, and then of one, which more models take."""
    stored = {tensor.name for tensor in outline.graph.initializer}
    types = {x.name: x.type.tensor_type for x in outline.graph.input if x.name not in stored}
    if any(x.elem_type not in DTYPES for x in types.values()):
        return
    random = np.random.default_rng(0)
    for rows in (2, 1):
        feeds = {}
        for name, x in types.items():
            sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in x.shape.dim]
            shape = concrete_shape(sizes, rows=rows, size=_FREE_SIZE)
            if math.prod(shape) > _MAX_INPUT_ELEMENTS:
                return
            feeds[name] = made_up_input(np.dtype(DTYPES[x.elem_type][0]), shape, random)
        yield feeds


def made_up_input(dtype: np.dtype[Any], shape: Sequence[int], random: np.random.Generator) -> Any:
    """Integers, and floats that are few, may be sizes or divisors. A kernel can crash on those under 1."""
    if dtype.kind != "f":
        return np.ones(shape, dtype)
    signs = random.choice([-1, 1], shape) if math.prod(shape) > 8 else 1
    return np.asarray(signs * random.uniform(1, 2, shape), dtype)


def _run(runner: Runner, feeds: Feeds) -> list[Any]:
    with interrupt_after(_MAX_SECONDS) as interrupt:
        return runner.instance().run(runner.output_names, dict(feeds), interrupt)


def _agree(expected: Any, actual: Any, compares_values: bool) -> bool:
    if isinstance(expected, list):
        pairs = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(_agree(*pair, compares_values) for pair in pairs)
    if not isinstance(expected, np.ndarray):  # a map, or an optional that is empty
        return True
    if expected.shape != actual.shape or not compares_values:
        return bool(expected.shape == actual.shape)
    if "float" not in expected.dtype.name:
        return np.array_equal(expected, actual)
    # Kernels differ in what they make of a NaN, so only finite answers count.
    is_finite = np.isfinite(expected)
    wanted, got = expected[is_finite].astype(np.float64), actual[is_finite].astype(np.float64)
    return bool(np.all(np.abs(got - wanted) <= _TOLERANCE * np.abs(wanted).max(initial=0) + _NOISE_FLOOR))
