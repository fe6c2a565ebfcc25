"""Run an exported model, or any program, in this process."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from graphferry.custom_ops import with_our_library
from graphferry.errors import GraphferryError, suggest
from graphferry.exporter.barriers import listed_passes
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.onnx.reading.signatures import refuse_later_format
from graphferry.exporter.pipeline import to_onnx
from graphferry.exporter.run_failures import NodeSources
from graphferry.exporter.writing import folder
from graphferry.ir.checkpoints import Checkpoints
from graphferry.ir.feeds import checked_array, checked_feeds
from graphferry.ir.onnx.runtime import input_types
from graphferry.ir.operator import Operator, Role
from graphferry.ir.passes.step import Step, plan_step
from graphferry.ir.program import Program, Reference, name_of, names_of
from graphferry.ir.types import Array, Kind, Type
from graphferry.runtime.errors import InputsRejected, RuntimeFailure
from graphferry.runtime.optimizer.trial import checked
from graphferry.runtime.options import EVERY_PASS, CudaOptions, Device, Options
from graphferry.runtime.runner import Runner
from graphferry.runtime.shelf import DEFAULT_BYTES, Shelf
from graphferry.runtime.tuning.tuner import tuned
from graphferry.scratch import scratch_folder

_MAX_THREADS = 1024
_OUR_FOLDER = f"{Path(__file__).parent}{os.sep}"  # whose pipelines build operators too
_ON, _OFF = ("", "1", "true", "t", "yes", "y", "on"), ("0", "false", "f", "no", "n", "off")

_Tune = Callable[[Runner, Mapping[str, Array]], Runner]


class Session:
    """Runs `source`, an exported folder or a program, through onnxruntime.

    A program runs whole, so a run of one that has an optimizer is a training step and changes its weights.
    `threads` is the most that one run uses; by default, onnxruntime chooses. `device` is "cpu", "cuda",
    "cuda:1" for another card than the first, or "auto" for CUDA where that works.

    On a CPU, the first run puts graphferry's own kernels into a model that does not train, as the server
    does, if they give the same answers sooner. `tuning=False` prevents that, and so by default does
    GRAPHFERRY_TUNING=0.

    With `checkpoints`, a folder, training resumes from the newest one there. The program is saved after every
    `checkpoint_every` steps, and the `keep_checkpoints` newest files stay.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Program,
        *,
        op_libraries: Sequence[str | os.PathLike[str]] = (),
        threads: int | None = None,
        device: str = "cpu",
        tuning: bool | None = None,
        checkpoints: str | os.PathLike[str] | None = None,
        checkpoint_every: int = 1000,
        keep_checkpoints: int = 3,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and 1 <= threads <= _MAX_THREADS):
            raise GraphferryError(f"`threads` must be from 1 to {_MAX_THREADS}, not {threads!r}")
        options = replace(_on(device), libraries=with_our_library(op_libraries), threads=threads)
        may_tune = _is_tuning_on() if tuning is None else tuning
        tune = partial(tuned, shelf=_shelf()) if may_tune else _as_it_is
        self._source: _ProgramRuns | _ExportedRuns
        if isinstance(source, Program):
            saver = (
                None
                if checkpoints is None
                else Checkpoints(source, Path(checkpoints), checkpoint_every, keep_checkpoints)
            )
            self._source = _ProgramRuns(source, options, tune, saver)
        elif checkpoints is not None:
            raise GraphferryError("checkpoints are for a program that trains, not for an exported model")
        else:
            self._source = _ExportedRuns(Path(source), options, tune)

    @property
    def steps(self) -> int:
        """The number of runs that changed weights, with those before the checkpoint that it resumed from."""
        return self._source.steps if isinstance(self._source, _ProgramRuns) else 0

    def save_checkpoint(self) -> Path:
        """Save a checkpoint now, as after the last step, and return its file."""
        path = self._source.save_checkpoint() if isinstance(self._source, _ProgramRuns) else None
        if path is None:
            raise GraphferryError("this session has no folder for checkpoints: pass `checkpoints=`")
        return path

    def run(self, feeds: Mapping[Any, Any], fetch: Sequence[Reference] | None = None) -> list[Any]:
        """Return an array for each of `fetch`, by default the outputs. Variables or their names both do."""
        named = {name_of(reference): value for reference, value in feeds.items()}
        return self._source.run(named, None if fetch is None else names_of(fetch))


def _on(device: str) -> Options:
    if device in get_args(Device):
        return Options(device=cast(Device, device))
    if card := re.fullmatch("cuda:([0-9]{1,3})", str(device)):
        return Options(device="cuda", cuda=CudaOptions(card=int(card[1])))
    raise GraphferryError(f"`device` is one of {', '.join(get_args(Device))} or cuda:N, not {device!r}")


class _ExportedRuns:
    def __init__(self, path: Path, options: Options, tune: _Tune) -> None:
        file = path / folder.MODEL_FILE if path.is_dir() else path
        if not file.is_file():
            raise GraphferryError(
                f"{file} does not exist: export the model first, or pass graphferry.load(path)"
            )
        self._file, self._written = file, _last_written(file)
        refuse_later_format(file)
        try:
            self._runner = Runner(file, options)
        except RuntimeFailure as error:
            raise GraphferryError(f"cannot load {file}: {error}") from None
        self._inputs = input_types(self._runner)
        self._required = [value.name for value in self._runner.inputs]
        self._outputs = self._runner.output_names
        self._tune = tune
        self._ready_layout: object = None  # of the last feeds that needed no conversion
        self._is_tried = False
        self._lock = threading.Lock()

    def run(self, feeds: Mapping[str, Any], fetch: Sequence[str] | None) -> list[Any]:
        for name in fetch or ():
            if name not in self._outputs:
                raise GraphferryError(f"the model has no output {name!r}.{suggest(name, self._outputs)}")
        arrays = self._checked(feeds)
        if not self._is_tried:
            self._try(arrays)
        return self._runner.run(self._outputs if fetch is None else fetch, arrays) if fetch != [] else []

    def _checked(self, feeds: Mapping[str, Any]) -> Mapping[str, Array]:
        """Runs mostly repeat their dtypes and shapes, and a small model would feel the checks."""
        layout = [(name, x.dtype, x.shape) if type(x) is np.ndarray else None for name, x in feeds.items()]
        if layout == self._ready_layout:
            return feeds
        arrays = checked_feeds(feeds, self._inputs, required=self._required)
        if None not in layout and all(arrays[name] is x for name, x in feeds.items()):
            self._ready_layout = layout
        return arrays

    def _try(self, arrays: Mapping[str, Array]) -> None:
        """The trial and the tuning open the file again, so that must still be the one that was loaded."""
        with self._lock:
            if not self._is_tried and _last_written(self._file) == self._written:
                fastest = self._tune(checked(self._runner, arrays), arrays)
                if _last_written(self._file) == self._written:
                    self._runner = fastest
            self._is_tried = True


def _as_it_is(runner: Runner, feeds: Mapping[str, Array]) -> Runner:
    return runner


def _is_tuning_on() -> bool:
    """The server's variable, with the words that its flags take."""
    word = os.environ.get("GRAPHFERRY_TUNING", "").strip().lower()
    if word not in (*_ON, *_OFF):
        raise GraphferryError(f"GRAPHFERRY_TUNING is 1 or 0, not {word!r}")
    return word in _ON


def _shelf() -> Shelf | None:
    folder, size = (
        os.environ.get("GRAPHFERRY_CACHE_DIR"),
        os.environ.get("GRAPHFERRY_CACHE_BYTES", "").strip(),
    )
    if folder and size and not size.isdecimal():
        raise GraphferryError(f"GRAPHFERRY_CACHE_BYTES is a number, not {size!r}")
    return Shelf(Path(folder).absolute(), int(size or DEFAULT_BYTES)) if folder else None


def _last_written(file: Path) -> int | None:
    try:
        return file.stat().st_ctime_ns
    except OSError:
        return None


@dataclass
class _Compiled:
    step: Step
    inputs: Mapping[str, Type]  # all that may be fed
    options: Options
    runner: Runner | None = None  # until the first run, and where there is nothing to compute
    sources: NodeSources | None = None

    def feeds(self, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return {name: arrays[name] for name in self.step.program.inputs if name in arrays}

    def run(self, arrays: Mapping[str, Array]) -> list[Any]:
        try:
            return self.runner.run(None, self.feeds(arrays)) if self.runner else []
        except RuntimeFailure as failure:
            operator = self._culprit(failure, self.feeds(arrays))
            if operator is None:
                raise
            raise type(failure)(
                f"{failure}\n  in {operator.type}, which was built at {operator.meta['location']}"
            ) from None

    def _culprit(self, failure: RuntimeFailure, feeds: Mapping[str, Array]) -> Operator | None:
        """Return the innermost operator that failed and that the user's own code built."""
        failed = self.sources.failed(failure) if self.sources else []
        is_built = any("location" in operator.meta for operator in self.step.program.main.walk())
        if is_built and failed and failed[-1] is None and isinstance(failure, InputsRejected):
            failed = self._failed_without_optimizer(feeds) or failed
        located = (op for op in reversed(failed) if op and "location" in op.meta)
        return next((op for op in located if not op.meta["location"].startswith(_OUR_FOLDER)), None)

    def _failed_without_optimizer(self, feeds: Mapping[str, Array]) -> list[Operator | None]:
        """The node that failed was fused from others. Run again, with each on its own."""
        options = replace(self.options, passes_off=[EVERY_PASS])
        runner, sources = _load(self.step.program, options, _as_it_is, feeds)
        try:
            runner.run(None, feeds)
        except RuntimeFailure as failure:
            return sources.failed(failure)
        return []


class _ProgramRuns:
    def __init__(
        self, program: Program, options: Options, tune: _Tune, checkpoints: Checkpoints | None
    ) -> None:
        self._program = program
        self._options = options
        self._tune = tune
        self._version = -1
        self._compiled: dict[Hashable, _Compiled] = {}
        self._checkpoints = checkpoints
        self.steps = checkpoints.resume() if checkpoints else 0

    def run(self, feeds: Mapping[str, Any], fetch: Sequence[str] | None) -> list[Any]:
        program = self._program
        with program.lock:
            compiled = self._compile(fetch, _unchecked_types(program, feeds))
            step = compiled.step
            required = [name for name in step.fed if "default" not in program[name].meta]
            missing = [name for name in step.for_training_only if name in required and name not in feeds]
            if missing:
                raise GraphferryError(
                    f"each run of this program is a training step, which needs {missing[0]!r}. "
                    "For predictions, run program.prune(outputs) or program.clone(for_test=True)"
                )
            arrays = checked_feeds(feeds, compiled.inputs, required=required)
            if compiled.runner is None and step.program.outputs:
                tune = _as_it_is if step.state else self._tune
                compiled.runner, compiled.sources = _load(
                    step.program, self._options, tune, compiled.feeds(arrays)
                )
            if step.state:  # Steps take turns, or one's update would be lost.
                results = compiled.run(arrays | {name: program[name].numpy() for name in step.state})
                step.store(program, results)
                self.steps += 1
                if self._checkpoints and self.steps % self._checkpoints.every == 0:
                    self._checkpoints.save(self.steps)
                return results[: step.fetch_count]
        return compiled.run(arrays)

    def save_checkpoint(self) -> Path | None:
        with self._program.lock:
            return self._checkpoints.save(self.steps) if self._checkpoints else None

    def _compile(self, fetch: Sequence[str] | None, retyped: Mapping[str, Type]) -> _Compiled:
        program, key = self._program, (None if fetch is None else tuple(fetch), *retyped.items())
        if self._version != program.version:
            if self._compiled:  # A program that keeps changing would spend its time on being tuned.
                self._tune = _as_it_is
            self._version, self._compiled = program.version, {}
        if key not in self._compiled:
            step = plan_step(program, fetch)
            if self._options.device != "cpu":
                step.look_up_rows_on_cpu()
            if any(operator.role is Role.BACKWARD for operator in program.main.operators):
                retyped = {}  # Gradients hold only for the sizes that they were built for.
            for name in retyped.keys() & step.fed:
                step.program[name].type = retyped[name]
            inputs = {v.name: retyped.get(v.name, v.type) for v in program.variables() if v.is_data}
            self._compiled[key] = _Compiled(step, inputs, self._options)
        return self._compiled[key]


def _unchecked_types(program: Program, feeds: Mapping[str, Any]) -> dict[str, Type]:
    """Return a type for each input without `need_check_feed`, with only the sizes that its feed keeps to."""
    types = {}
    for x in (program[name] for name in feeds if name in program):
        is_tensor = x.kind in (Kind.DENSE, Kind.STRING) and x.type.dtype is not None
        if x.is_data and not x.need_check_feed and is_tensor and x.shape:
            fed = checked_array(x.name, feeds[x.name], replace(x.type, shape=(None,) * x.rank))
            kept = (dim if dim == size else None for dim, size in zip(x.shape, fed.shape, strict=True))
            types[x.name] = replace(x.type, shape=tuple(kept))
    return types


def _load(
    program: Program, options: Options, tune: _Tune, feeds: Mapping[str, Array]
) -> tuple[Runner, NodeSources]:
    try:
        model = to_onnx(Signature(program), portable=False, libraries=options.libraries)
        options = replace(options, passes_off=[*options.passes_off, *listed_passes(model)], is_guarded=True)
        with scratch_folder() as directory:
            return tune(Runner(folder.save(model, directory), options), feeds), NodeSources(model)
    except GraphferryError as error:
        raise GraphferryError(f"cannot run the program: {error}") from None
