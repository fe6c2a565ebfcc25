"""`graphferry.Session`."""

import numpy as np
import psutil
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry import session as session_module
from support.programs import classifier, floats, run
from support.recordings import recording
from support.serving import wait_until

PIXELS, LABEL = floats(4, 8), np.zeros(4, "int64")


@pytest.mark.parametrize(
    ("feeds", "fetch", "message"),
    [
        ({"pixels": PIXELS}, ["loss"], r"the input 'label', int64\[batch\], is not fed"),
        ({"pixels": PIXELS}, ["logits"], "a training step, which needs 'label'.*prune"),
        ({"pixel": PIXELS, "label": LABEL}, ["loss"], "'pixel' is not an input. Did you mean 'pixels'"),
        ({"pixels": PIXELS.T, "label": LABEL}, ["loss"], r"float32\[batch, 8\], but was fed float32\[8, 4\]"),
        ({"pixels": PIXELS, "label": LABEL * 1.0}, ["loss"], r"int64\[batch\], but was fed float64\[4\]"),
        ({"pixels": PIXELS, "label": [0.5] * 4}, ["loss"], "does not fit int64"),
        ({"pixels": PIXELS, "label": LABEL[:1]}, ["loss"], "'batch' is 4 in 'pixels' but 1 in 'label'"),
        ({"pixels": PIXELS, "label": LABEL + 5}, ["loss"], "range"),
        ({"pixels": PIXELS, "label": LABEL}, ["los"], "Did you mean 'loss'"),
        ({"pixels": PIXELS, "label": LABEL}, None, "say what to fetch"),
    ],
)
def test_a_refused_run_changes_no_weight(feeds, fetch, message):
    program = classifier().program
    with pytest.raises(GraphferryError, match=message):
        run(program, feeds, fetch)
    assert program["adam/step"].numpy() == 0


def test_it_compiles_once_for_each_version_and_fetch_list(monkeypatch):
    compiled, to_onnx = [], session_module.to_onnx
    monkeypatch.setattr(session_module, "to_onnx", lambda *a, **k: compiled.append(1) or to_onnx(*a, **k))
    model = classifier()
    session = graphferry.Session(model.program)
    for fetch in ([model.loss], ["loss"], [model.logits], [model.loss]):
        session.run(model.batch, fetch)
    assert len(compiled) == 2
    model.program.set_weight("linear/bias", [0, 0, 99])
    assert session.run(model.batch, [model.logits])[0].argmax(1).tolist() == [2] * 16
    assert len(compiled) == 3


def test_results_are_the_callers_own():
    with ir.Program() as program:
        x, total = ir.data("x", (2,)), ir.parameter("total", np.zeros(2, "float32"))
        ir.assign(total, x)
    session, fed = graphferry.Session(program), np.ones(2, "float32")
    for array in (*session.run({x: fed}, [total, x]), fed):
        array[:] = 7
    assert total.numpy().tolist() == [1, 1]


@pytest.mark.parametrize("dialect", ["legacy", "pir"])
def test_it_runs_an_imported_program(dialect, tmp_path):
    recorded = recording("convolution", dialect, "conv2d-1")
    recorded.check(graphferry.Session(graphferry.load(recorded.unpack(tmp_path))).run)


def test_exported_folders_are_checked_too(tmp_path):
    with pytest.raises(GraphferryError, match=r"model\.onnx does not exist"):
        graphferry.Session(tmp_path)
    graphferry.export(classifier().program, tmp_path, outputs=["logits"])
    with pytest.raises(GraphferryError, match="no output 'logit'"):
        run(tmp_path, {"pixels": PIXELS}, ["logit"])
    with pytest.raises(GraphferryError, match=r"float32\[batch, 8\], but was fed"):
        run(tmp_path, {"pixels": PIXELS[0]})


def test_threads_limits_the_threads_that_a_session_starts(tmp_path):
    with ir.Program() as program:
        y = -ir.data("x", (2,))
    graphferry.export(program, tmp_path, outputs=[y])

    def assert_starts(count, threads):
        before = {thread.id for thread in psutil.Process().threads()}
        session = graphferry.Session(tmp_path, threads=threads)
        assert session.run({"x": [1.0, 2.0]})[0].tolist() == [-1, -2]
        # The threads of the first run's trial may still be ending.
        wait_until(lambda: len({thread.id for thread in psutil.Process().threads()} - before) == count)

    assert_starts(0, threads=1)  # the caller's thread is one of them
    assert_starts(3, threads=4)
    with pytest.raises(graphferry.GraphferryError, match="`threads` must be from 1"):
        graphferry.Session(tmp_path, threads=0)
