"""Every recorded case, as it is prepared for a GPU, and on the real CUDA provider.

copies/ lists the cases that copy between host and device in the middle of a run, with their Memcpy nodes.
"""

import contextlib
import difflib
import os
import re
import runpy
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import graphferry
from graphferry import custom_ops
from graphferry.exporter.keras.reading import hdf5, hdf5_listing
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.onnx.runtime import input_types
from graphferry.runtime import sessions
from graphferry.runtime.cuda import graphs, session
from graphferry.runtime.cuda.preparing import prepare
from graphferry.runtime.errors import Interrupted, RuntimeFailure
from graphferry.runtime.optimizer import skeleton
from graphferry.runtime.options import Options
from graphferry.runtime.runner import Runner, interrupt_after
from support.cuda_stand_in import native_ops
from support.exports import kept_export
from support.isolation import isolated
from support.native_build import need
from support.recordings import all_recordings, main_draws

TESTS = Path(__file__).parents[1]
COPIES = Path(__file__).with_name("copies")
FRAMEWORKS = ["paddle", "tensorflow", "keras", "tflite"]
ZOO_TEST = "test_zoo_recordings.py", "test_a_batch_of_unlike_pictures_gets_the_predictors_answer_to_each"
PIPELINES = [
    (*ZOO_TEST, "paddlex_crop"),
    (*ZOO_TEST, "paddledetection_masks"),
    ("test_ocr_recordings.py", "test_ocr", "PaddleX"),
]
# docs/gpu.md states this limit: cuDNN refuses a request with no rows in a batch norm or LRN.
REFUSED_BY_CUDNN = {"convolution-of_no_images-1"}
PATIENCE_S = 0.1  # for a run on the GPU, where a loop may wait in vain for a value


def open_on_gpu(path, scratch):
    """Return a runner, what was prepared for it, and the Memcpy nodes that the provider added to that."""
    prepared, saved, make_settings = [], scratch / "optimized.onnx", sessions._settings

    def noted(*arguments):
        prepared.append(prepare(*arguments))
        return prepared[-1]

    def saving(*arguments):
        settings = make_settings(*arguments)
        if prepared and not saved.exists():  # The first session has the whole model.
            settings.optimized_model_filepath = str(saved)
        return settings

    with mock.patch.object(session, "prepare", noted), mock.patch.object(sessions, "_settings", saving):
        runner = Runner(path, Options(device="cuda", libraries=custom_ops.with_our_library(), threads=1))
    nodes = (node for graph in skeleton.blocks(skeleton.read(saved).graph) for node in graph.node)
    return runner, prepared[-1], sum(node.op_type.startswith("Memcpy") for node in nodes)


def run(runner, feeds, interrupt=None):
    feeds = checked_feeds(feeds, input_types(runner), required=[])
    return runner.instance().run(runner.output_names, feeds, interrupt)


def on_cpu(prepared, options):
    """Return a function of the feeds that runs a prepared model, and the checks of its inputs."""
    options = replace(options, device="cpu")
    model = Runner(graphs.serialized(prepared.model), options)
    checks = prepared.input_checks and Runner(graphs.serialized(prepared.input_checks), options)

    def run_model(feeds):
        if checks:
            run(checks, {name: feeds[name] for name in input_types(checks) if name in feeds})
        return run(model, feeds)

    return run_model


def check_run_on_gpu(gpu, runner, feeds, expected):
    """What comes back from the device is zeros, and whatever follows from those may fail."""
    before = gpu.counts()
    try:
        with (
            mock.patch.dict(os.environ, replace(gpu, downloads_zeros=True).environment),
            interrupt_after(PATIENCE_S) as interrupt,
        ):
            results = run(runner, feeds, interrupt)
    except Interrupted:
        pass
    except RuntimeFailure:
        if not (gpu.counts() - before).downloads:
            raise
    else:
        assert all(x.dtype in (y.dtype, object) for x, y in zip(results, expected, strict=True))


def copies_of(gpu, recording):
    """Check a case, and return its number of Memcpy nodes."""
    if not (path := kept_export(recording)):
        return 0
    misuses = gpu.counts().misuses
    with tempfile.TemporaryDirectory() as scratch:
        runner, prepared, copies = open_on_gpu(path, Path(scratch))
    recording.check(on_cpu(prepared, runner.options))
    for feeds, expected in recording.runs():
        refusal = pytest.raises(RuntimeFailure, match="CUDNN_STATUS_BAD_PARAM")
        with refusal if str(recording) in REFUSED_BY_CUDNN else contextlib.nullcontext():
            check_run_on_gpu(gpu, runner, feeds, expected)
    assert gpu.counts().misuses == misuses
    return copies


def check_cases(gpu, recordings):
    """Return the number of Memcpy nodes of each case that has some."""

    def outcome_of(recording):
        try:
            return copies_of(gpu, recording)
        except (Exception, pytest.fail.Exception) as error:
            return repr(error)[:500]

    hdf5.list_in_a_child = hdf5_listing.answer  # A child for each file would take most of the time.
    native_ops.redirect()
    outcomes = dict(zip(map(str, recordings), isolated(outcome_of, recordings), strict=True))
    failures = [f"{name}: {outcome}" for name, outcome in outcomes.items() if not isinstance(outcome, int)]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    return {name: copies for name, copies in outcomes.items() if copies}


def cases_of(framework):
    return main_draws(all_recordings(TESTS / framework / "recorded"))


@pytest.mark.on_gpu
def test_a_sample_of_the_cases_runs_on_the_provider(gpu):
    check_cases(gpu, [case for framework in FRAMEWORKS for case in cases_of(framework)][::100])


@pytest.mark.slow
@pytest.mark.on_gpu
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_case_runs_on_the_provider_with_the_copies_that_are_listed(framework, gpu, tmp_path):
    copies = check_cases(gpu, cases_of(framework))
    need("CUDA" in custom_ops.describe_library(), "our library with its CUDA kernels, which the list assumes")
    listed, found = COPIES / f"{framework}.txt", tmp_path / f"{framework}.txt"
    found.write_text("".join(f"{name} {count}\n" for name, count in copies.items()))
    changes = difflib.unified_diff(listed.read_text().splitlines(), found.read_text().splitlines(), n=0)
    if lines := [line for line in changes if re.match(r"[-+]\w", line)]:
        pytest.fail(
            "\n".join([*lines, f"If that is better, or cannot be helped: cp {found} {listed}"]), pytrace=False
        )


@pytest.mark.slow
@pytest.mark.on_gpu
@pytest.mark.parametrize(("file", "test", "name"), PIPELINES, ids=[name for *_, name in PIPELINES])
def test_a_pipeline_runs_on_the_provider(file, test, name, gpu, tmp_path):
    """Its own test judges the answers of the prepared model, which takes the place of that test's session."""

    def open_session(folder):
        runner, prepared, _ = open_on_gpu(folder / "model.onnx", tmp_path)

        def run_on_both(feeds):
            answers = on_cpu(prepared, runner.options)(feeds)
            check_run_on_gpu(gpu, runner, feeds, answers)
            return answers

        return SimpleNamespace(run=run_on_both)

    native_ops.redirect()
    with mock.patch.object(graphferry, "Session", open_session):
        runpy.run_path(str(TESTS / "pipelines" / file))[test](name, tmp_path)
    assert gpu.counts().launches and not gpu.counts().misuses
