"""The cases with a known answer: from a framework, a zoo's predictor or an op's reference."""

import contextlib
import functools
import runpy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import graphferry
from gpu_steps import TESTS
from graphferry.custom_ops import with_our_library
from graphferry.custom_ops.catalog import OPS
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.onnx.runtime import input_types
from graphferry.runtime.errors import InputsRejected
from graphferry.runtime.options import CudaOptions, Device, Options
from graphferry.runtime.runner import Runner
from support.native_models import one_node_model
from support.op_suites import SUITES
from support.recordings import all_recordings, main_draws

DRAWS = 20  # of each op's random inputs
FRAMEWORKS = ["paddle", "tensorflow", "keras", "tflite"]


class NotExported(Exception):
    """The exporter refuses the case, as its recording allows."""


@dataclass
class Trial:
    """Where a case runs, and how far it has come."""

    device: Device
    folder: Path
    last_run: tuple[Path, Mapping[str, Any]] | None = None
    suspect: str = ""  # for a failure from here on, if it names no operator

    def open(self, model: bytes | Path, **cuda: Any) -> Runner:
        return Runner(
            model,
            Options(device=self.device, cuda=CudaOptions(**cuda), libraries=with_our_library(), threads=1),
        )

    def open_on_cpu(self, model: bytes | Path) -> Runner:
        return Trial("cpu", self.folder).open(model)


class Case(NamedTuple):
    group: str
    family: str  # whose cases test much the same
    member: str
    check: Callable[[Trial], None]  # which raises `AssertionError` for a wrong answer

    @property
    def name(self) -> str:
        return f"{self.group}/{self.family}/{self.member}"


def _replayed(runner: Runner, feeds: dict[str, Any]) -> list[Any]:
    """The graph is captured with other values, so that any which it keeps give a wrong answer."""
    others = {
        name: np.flip(x).copy() if isinstance(x, np.ndarray) and x.ndim else x for name, x in feeds.items()
    }
    for _ in range(3):
        with contextlib.suppress(InputsRejected):
            runner.run(None, others)
    return runner.run(None, feeds)


def _check_recording(recording: Any, with_graphs: bool, trial: Trial) -> None:
    try:
        path = graphferry.export(**recording.arguments(trial.folder), out_dir=trial.folder / "out").path
    except graphferry.GraphferryError as error:
        if recording.may_refuse and recording.may_refuse in str(error):
            raise NotExported from error
        raise
    runner = trial.open(path)
    inputs = input_types(runner)

    def run_model(feeds: dict[str, Any]) -> list[Any]:
        feeds = checked_feeds(feeds, inputs, required=inputs)
        trial.last_run = path, feeds
        return runner.run(None, feeds)

    recording.check(run_model)
    if with_graphs and (capturing := trial.open(path, captures_graphs=True)).captures_graphs:
        trial.last_run, trial.suspect = None, "(CUDA graphs)"
        recording.check(lambda feeds: _replayed(capturing, checked_feeds(feeds, inputs, required=inputs)))


def recordings() -> Iterator[Case]:
    for framework in FRAMEWORKS:
        draws = all_recordings(TESTS / framework / "recorded")
        main = set(main_draws(draws))
        for each in draws:
            yield Case(
                framework, each.file.stem, each.name, functools.partial(_check_recording, each, each in main)
            )


def op_model(op: str, drawn: Any) -> bytes:
    """It has no standard body, so only the op's kernel can run it."""
    return one_node_model(OPS[op], drawn.attributes, dtype=drawn.inputs[0].dtype).SerializeToString()


def op_feeds(op: str, inputs: list[Any]) -> dict[str, Any]:
    return dict(zip(OPS[op].inputs, inputs, strict=True))


def _check_op(suite: Any, drawn: Any, trial: Trial) -> None:
    outputs = trial.open(op_model(suite.op, drawn)).run(None, op_feeds(suite.op, drawn.inputs))
    suite.assert_equal(outputs, suite.expected(drawn), drawn.attributes)


def custom_ops() -> Iterator[Case]:
    for op, suite in SUITES.items():
        if suite.cuda:
            kinds = {"large": suite.large, "empty": suite.empty, "drawn": map(suite.drawn, range(DRAWS))}
            for kind, inputs in kinds.items():
                for number, drawn in enumerate(inputs):
                    yield Case("ops", op, f"{kind}-{number}", functools.partial(_check_op, suite, drawn))


@functools.cache
def _pipeline_tests(file: str) -> dict[str, Any]:
    """A process reads the file for itself, since forked ones would share their place in its archive."""
    return runpy.run_path(str(TESTS / "pipelines" / file))


def _check_pipeline(file: str, test: str, name: str, trial: Trial) -> None:
    function = _pipeline_tests(file)[test]
    with mock.patch.object(graphferry, "Session", functools.partial(graphferry.Session, device=trial.device)):
        function(name, trial.folder)


def pipelines() -> Iterator[Case]:
    """Their tests know how to judge them, so those run, with their sessions on the device."""
    for family in ("zoo", "ocr"):
        file = f"test_{family}_recordings.py"
        for test, function in _pipeline_tests.__wrapped__(file).items():
            for mark in getattr(function, "pytestmark", []):
                for name in mark.args[1] if mark.args[0] == "name" else ():
                    member = f"{test.removeprefix('test_')}-{name}" if family == "ocr" else name
                    yield Case(
                        "pipelines", family, member, functools.partial(_check_pipeline, file, test, name)
                    )
