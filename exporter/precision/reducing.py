"""Make a model's fp16 or int8 form, and run it beside the float32 one."""

from __future__ import annotations

import bisect
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
from onnx_ir import Node

from graphferry.errors import GraphferryError
from graphferry.exporter import example_inputs
from graphferry.exporter.lowering.signature import Signature, exported_types
from graphferry.exporter.precision import samples as user_samples
from graphferry.exporter.precision.accuracy import Accuracy, Answers, compare, worst
from graphferry.exporter.precision.samples import Feeds, Samples
from graphferry.exporter.rewrites import keep_precision
from graphferry.exporter.rewrites.crashes import guard_against_crashes
from graphferry.exporter.rewrites.matching import attribute, is_one_of, made_by, operands
from graphferry.exporter.rewrites.precision import int8
from graphferry.exporter.rewrites.precision.half_precision import use_half_precision
from graphferry.exporter.rewrites.precision.int8 import observing
from graphferry.exporter.stages import Stage
from graphferry.exporter.writing import folder
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.onnx.traits import RESHAPES
from graphferry.ir.types import Array, Kind
from graphferry.runtime.errors import Interrupted, RuntimeFailure
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner, interrupt_after
from graphferry.scratch import scratch_folder

MAX_ERROR = 0.1  # by default. Vectors with this relative error have a cosine of 0.995.
_MAX_SECONDS = 30  # of a run on made-up inputs, which might never end a loop


@dataclass(frozen=True)
class Reduction:
    """What the user has asked for."""

    precision: str
    samples: Samples | None
    max_error: float
    may_load: bool  # the model, if there are no samples
    progress: folder.Progress


def reduced(
    model: onnx_ir.Model,
    signature: Signature,
    last_stages: Sequence[Stage],
    libraries: Sequence[Path],
    asked: Reduction,
) -> tuple[onnx_ir.Model, Accuracy]:
    """`model` has been through the stages before that of precision. The result has been through all."""
    bench = _Bench(signature, last_stages, libraries, asked)
    if asked.precision == "fp16":
        bench.take_reference(bench.finished(model, keep_precision))
        return bench.measured(bench.finished(model, use_half_precision))
    keep_precision(model)
    bench.take_reference(bench.finished(model))
    layers = int8.candidates(model)
    if asked.samples is None:
        return _quantized(model, bench, layers, {})
    asked.progress("Calibrating", None)
    probe = observing.Probe(model, int8.values_to_observe(layers))
    seen = probe.observations(bench.observe(probe.model))
    return _within_max_error(model, bench, int8.worthwhile(layers, seen), seen, asked.max_error)


def _within_max_error(
    model: onnx_ir.Model, bench: _Bench, layers: list[Node], seen: observing.Observations, max_error: float
) -> tuple[onnx_ir.Model, Accuracy]:
    """Keep the noisiest layers in float32, as few as will do."""
    ranked = sorted(layers, key=lambda layer: int8.noise(layer, seen), reverse=True)

    @functools.cache
    def keeping(count: int) -> tuple[onnx_ir.Model, Accuracy]:
        result, accuracy = _quantized(model, bench, ranked[count:], seen)
        # Keeping one convolution may leave its neighbours too few to gain.
        kept = tuple(name for name in _names(ranked) if name not in (accuracy.quantized or ()))
        return result, replace(accuracy, kept_for_accuracy=kept)

    def is_enough(count: int) -> bool:
        _, accuracy = keeping(count)
        return not accuracy.problem and worst(accuracy.errors, accuracy.runs) <= max_error

    if not ranked or is_enough(0):
        return keeping(0)
    return keeping(bisect.bisect_left(range(len(ranked)), True, lo=1, key=is_enough))


def _quantized(
    model: onnx_ir.Model, bench: _Bench, layers: list[Node], seen: observing.Observations
) -> tuple[onnx_ir.Model, Accuracy]:
    chosen = int8.worthwhile(layers, seen)
    result, accuracy = bench.measured(bench.finished(model, lambda clone: int8.quantize(clone, chosen, seen)))
    return result, replace(accuracy, quantized=_names(chosen))


def _names(nodes: Sequence[Node]) -> tuple[str, ...]:
    return tuple(str(node.name) for node in nodes)


def _ids_of_any_row(model: onnx_ir.Model, feeds: Feeds) -> dict[str, Array]:
    """Made-up integers are 0 or 1, and a vocabulary's first tokens are mostly padding or untrained."""
    row_counts: dict[str, list[int]] = defaultdict(list)
    for node in model.graph.all_nodes():
        if is_one_of(node, "Gather") and (table := weight_of(node.inputs[0])) is not None:
            ids = operands(node)[1]
            while move := made_by(ids, "Cast", *RESHAPES):
                ids = operands(move)[0]
            row_counts[str(ids.name)].append(table.shape[attribute(node, "axis", 0)])
    random = np.random.default_rng(0)
    return {
        name: random.integers(
            max(1, min(np.iinfo(x.dtype).max, *row_counts[name])), size=x.shape, dtype=x.dtype
        )
        for name, x in feeds.items()
        if name in row_counts and x.dtype.kind in "iu"
    }


class _Bench:
    """Runs the forms of one model on the same inputs. Only one is loaded at a time."""

    def __init__(
        self, signature: Signature, last_stages: Sequence[Stage], libraries: Sequence[Path], asked: Reduction
    ) -> None:
        self._signature, self._last_stages, self._asked = signature, last_stages, asked
        self._options = Options(libraries=libraries, threads=1, has_arena=False)
        self._runs: list[tuple[str, Feeds]] = []
        self._expected: Answers = []
        self._problem: str | None = None

    def finished(self, model: onnx_ir.Model, *first: Stage) -> onnx_ir.Model:
        clone = model.clone()
        clone.meta.update(model.meta)
        for stage in (*first, *self._last_stages):
            stage(clone)
        self._signature.store_defaults(clone)
        return clone

    def take_reference(self, model: onnx_ir.Model) -> None:
        """A sample that does not run is an error. Made-up inputs that do not are only a reason to give."""
        self._asked.progress("Running it in float32", None)
        if self._asked.samples is not None:
            types, _ = exported_types(model)
            required = [name for name in types if name not in model.graph.initializers]
            self._runs = user_samples.read(self._asked.samples, types, required)
            self._expected = self._answers(model)
        elif not self._asked.may_load:
            self._problem = "--no-check keeps the model from being loaded"
        else:
            try:
                self._try_made_up_inputs(model)
            except GraphferryError as error:
                self._problem = str(error)

    def measured(self, model: onnx_ir.Model) -> tuple[onnx_ir.Model, Accuracy]:
        if self._problem:
            return model, Accuracy(problem=self._problem)
        self._asked.progress("Measuring the error", None)
        try:
            errors = compare(self._expected, self._answers(model))
        except GraphferryError as error:
            return model, Accuracy(problem=f"float32 runs, but {self._asked.precision} does not: {error}")
        return model, Accuracy(errors, len(self._runs), on_samples=self._asked.samples is not None)

    def observe(self, probe: onnx_ir.Model) -> list[Array]:
        """A probe is of the rules' own opset, which can express all that it computes."""
        guard_against_crashes(probe)
        self._signature.store_defaults(probe)
        return [answers[observing.OUTPUT] for answers in self._answers(probe)]

    def _try_made_up_inputs(self, model: onnx_ir.Model) -> None:
        types, _ = exported_types(model)
        types = {name: given for name, given in types.items() if name not in model.graph.initializers}
        for name, given in types.items():
            if given.kind not in (Kind.DENSE, Kind.STRING):
                raise GraphferryError(f"{name!r} is {given}, which cannot be made up")
        custom_ops = {node.op_type for node in model.graph.all_nodes() if node.domain}
        failures = []
        with self._opened(model) as run:
            for plain in example_inputs.generate(types, 0, custom_ops, flag="--samples"):
                feeds = plain | _ids_of_any_row(model, plain)
                try:
                    self._expected = [run(feeds)]
                except Interrupted:
                    raise GraphferryError(
                        f"a run on made-up inputs takes over {_MAX_SECONDS} seconds: give --samples"
                    ) from None
                except RuntimeFailure as error:
                    failures.append(error)
                else:
                    self._runs = [("made-up inputs", feeds)]
                    return
        raise GraphferryError(f"the model takes no made-up inputs, so give --samples: {failures[0]}")

    def _answers(self, model: onnx_ir.Model) -> Answers:
        answers = []
        with self._opened(model) as run:
            for label, feeds in self._runs:
                try:
                    answers.append(run(feeds))
                except RuntimeFailure as error:
                    raise GraphferryError(f"the model fails on {label}: {error}") from None
        return answers

    @contextlib.contextmanager
    def _opened(self, model: onnx_ir.Model) -> Iterator[Callable[[Feeds], dict[str, Any]]]:
        with scratch_folder() as scratch:
            try:
                path = folder.save(model, scratch)
            except OSError as error:
                raise GraphferryError(f"cannot write to {scratch}: {error.strerror or error}") from None
            runner = Runner(path, self._options)
            instance, names = runner.instance(strings_as_bytes=True), runner.output_names

            def run(feeds: Feeds) -> dict[str, Any]:
                is_limited = self._asked.samples is None
                with interrupt_after(_MAX_SECONDS) if is_limited else contextlib.nullcontext() as interrupt:
                    return dict(zip(names, instance.run(names, dict(feeds), interrupt), strict=True))

            yield run
