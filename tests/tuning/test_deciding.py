"""When `Session` takes a tuned model, and when it keeps the plain one."""

import logging
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, Session
from graphferry.runtime.options import has_nvidia_driver
from graphferry.runtime.tuning import contest, limits, machine, tuner
from graphferry.runtime.tuning.graph import BLOCKED
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.survey import Survey
from support.onnx_models import answers, floats
from support.programs import classifier
from support.tuning import CHANNELS, CONV, PICTURE, force, nudged, picture, saved, scaling

pytestmark = pytest.mark.skipif(bool(machine.obstacle()), reason="no model is tuned on this machine")

FEEDS = {"x": picture()}


@pytest.fixture(autouse=True)
def forced(monkeypatch, caplog):
    force(monkeypatch.setattr, nudged)
    caplog.set_level(logging.INFO, "graphferry")
    for name in ("TUNING", "CACHE_DIR", "CACHE_BYTES"):
        monkeypatch.delenv(f"GRAPHFERRY_{name}", raising=False)


@pytest.fixture
def file(tmp_path):
    return saved(tmp_path / "model.onnx")


def is_tuned(file, session=None, feeds=FEEDS, **options):
    (actual,) = (session or Session(file, threads=1, **options)).run(feeds)
    (plain,) = answers(file, feeds)
    np.testing.assert_allclose(actual, plain, atol=1e-2)
    return not np.array_equal(actual, plain)


def test_the_first_run_decides_for_all(file, caplog):
    session = Session(file, threads=1)
    assert is_tuned(file, session)
    assert is_tuned(file, session, {"x": picture(rows=3, size=9)})
    (line,) = caplog.messages
    assert line.endswith(
        f"runs with graphferry's {machine.instruction_set()} kernels, in 0.50 of its time (1 scaled)"
    )


def test_it_can_be_switched_off(file, monkeypatch):
    assert not is_tuned(file, tuning=False)
    monkeypatch.setenv("GRAPHFERRY_TUNING", " Off")
    assert not is_tuned(file)
    assert is_tuned(file, tuning=True)
    monkeypatch.setenv("GRAPHFERRY_TUNING", "never")
    with pytest.raises(GraphferryError, match="GRAPHFERRY_TUNING is 1 or 0"):
        Session(file)


def test_a_program_is_tuned_until_it_changes(file):
    program = graphferry.load(file)
    session = Session(program, threads=1)
    assert is_tuned(file, session)
    program.set_weight("w", program["w"].numpy())
    assert not is_tuned(file, session)


def test_a_training_step_is_never_tuned(monkeypatch):
    monkeypatch.setattr(tuner, "Tuner", None)
    model = classifier()
    Session(model.program).run(model.batch, [model.loss])
    assert model.program["adam/step"].numpy() == 1


def test_feeds_are_checked_again_when_they_change(file):
    session = Session(file, tuning=False)
    (expected,) = session.run(FEEDS)
    for _ in range(2):
        np.testing.assert_array_equal(session.run({"x": np.float64(FEEDS["x"])})[0], expected)
        with pytest.raises(GraphferryError, match="but was fed"):
            session.run({"x": FEEDS["x"][:, 1:]})


def test_the_device(file):
    with pytest.raises(GraphferryError, match="one of auto, cpu, cuda"):
        Session(file, device="gpu")
    if not has_nvidia_driver():
        assert is_tuned(file, device="auto")
        with pytest.raises(GraphferryError, match="CUDA is not available"):
            Session(file, device="cuda")


def raising(error):
    @matcher(BLOCKED + "Conv")
    def broken(edit, conv):
        raise error

    return broken


@matcher(BLOCKED + "Conv")
def unknown_op(edit, conv):
    edit.replace(conv.output, edit.add("graphferry.tuned.Unknown", conv.inputs))


OBSTACLES = {
    "would change 'y' by more than rounding": (tuner, "MATCHERS", [scaling(1.001)]),
    "would change 'y' by more": (tuner, "MATCHERS", [scaling(np.nan)]),
    "would take 1.00 of its time": (contest, "time_ratio", lambda *_: 1.0),
    "have no place": (tuner, "MATCHERS", [matcher("Sin")(lambda *_: None)]),
    "tuning failed: a bug": (tuner, "MATCHERS", [raising(IndexError("a bug"))]),
    "tuning failed: there is no kernel": (tuner, "MATCHERS", [unknown_op]),
    "too little memory": (tuner, "MATCHERS", [raising(MemoryError())]),
    "too little memory to": (tuner, "MATCHERS", [raising(RuntimeError("can't start new thread"))]),
    "not been tried with onnxruntime": (machine, "KNOWN_VERSIONS", ()),
    "a CPU with AVX2": (machine, "usable_blocks", list),
    "do not know onnxruntime's layout": (machine, "block_width", lambda: None),
    "TMPDIR has no room": (shutil, "disk_usage", lambda _: SimpleNamespace(free=1000)),
    "larger than": (limits, "MAX_BYTES", 1000),
    "too short to gain": (limits, "MIN_RUN_SECONDS", 1000),
}


@pytest.mark.parametrize("words", OBSTACLES)
def test_the_plain_model_is_kept(file, monkeypatch, caplog, words):
    monkeypatch.setattr(*OBSTACLES[words])
    assert not is_tuned(file)
    assert "keeps onnxruntime's kernels" in caplog.messages[-1]
    assert words in caplog.messages[-1]


def test_a_model_with_nothing_to_match_is_left_alone(tmp_path, caplog):
    file = saved(tmp_path / "m.onnx", f"net ({PICTURE} x) => ({PICTURE} y) {{ y = Neg(x) }}")
    assert not is_tuned(file)
    assert not caplog.messages


def test_zeros_do_not_hide_a_wrong_kernel(file, monkeypatch):
    monkeypatch.setattr(tuner, "MATCHERS", [scaling(2)])
    session = Session(file, threads=1)
    session.run({"x": 0 * picture()})
    assert not is_tuned(file, session)


@pytest.mark.parametrize(("factor", "words"), [(1.003, "runs with"), (1.03, "would change 'scores'")])
def test_a_detector_that_finds_nothing_is_checked_before_its_threshold(
    tmp_path, monkeypatch, caplog, factor, words
):
    text = f"""net ({PICTURE} x) => (int64[4, ?] found) <float threshold = {{1e6}}> {{
        scores = {CONV} (x, w)  above = Greater(scores, threshold)  found = NonZero(above)
    }}"""
    monkeypatch.setattr(tuner, "MATCHERS", [scaling(factor)])
    assert Session(saved(tmp_path / "m.onnx", text)).run(FEEDS)[0].shape == (4, 0)
    assert words in caplog.text


@pytest.mark.parametrize(
    ("theirs", "ours", "is_taken"), [(4e-4, 6e-4, True), (1e-4, 6e-4, False), (0.1, 0.1, False)]
)
def test_a_model_that_magnifies_rounding_gets_some_room(file, monkeypatch, theirs, ours, is_taken):
    def with_their_rounding(runner, feeds):
        is_unoptimized = runner.model == file and "all" in runner.options.passes_off
        return {name: x * (1 + theirs * is_unoptimized) for name, x in real(runner, feeds).items()}

    real = contest.answers
    monkeypatch.setattr(contest, "answers", with_their_rounding)
    monkeypatch.setattr(tuner, "MATCHERS", [scaling(1 + ours)])
    (actual,) = Session(file, threads=1).run(FEEDS)
    assert np.array_equal(actual, answers(file, FEEDS)[0]) != is_taken


def test_a_race_ends_early_only_with_a_clear_win(monkeypatch):
    monkeypatch.undo()
    times = {"plain": iter([9, 4, 9, 9] * 3), "tuned": iter([9, 5, 9, 3] * 3)}
    monkeypatch.setattr(contest, "seconds_per_run", lambda runner, _: next(times[runner]))
    assert contest.time_ratio("plain", "tuned", {}) == 3 / 4
    assert len(list(times["plain"])) == 8


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("[N, 3, 48, W]", [(1, 3, 48, 224), (1, 3, 48, 256), (1, 3, 48, 32)]),
        ("[N, C, H, W]", [(1, 3, 224, 224), (1, 224, 224, 3), (1, 3, 256, 256)]),
        ("[N, T]", [(1, 64), (1, 32), (1, 1)]),
        ("[2, 5]", [(2, 5)]),
        ("[100000, 100000]", []),
    ],
)
def test_made_up_sizes(tmp_path, declared, expected):
    file = saved(tmp_path / "m.onnx", f"net (float{declared} x) => (float{declared} y) {{ y = Neg(x) }}")
    assert [feeds["x"].shape for feeds in Survey(file).made_up_inputs()][:3] == expected


@pytest.fixture
def decisions(tmp_path, monkeypatch):
    """Turn the cache on, and list each race."""
    races = []
    monkeypatch.setenv("GRAPHFERRY_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(contest, "time_ratio", lambda *_: races.append(0.5) or 0.5)
    return races


def test_the_cache_is_keyed_by_what_the_verdict_depends_on(file, tmp_path, monkeypatch, decisions):
    assert is_tuned(file)
    assert is_tuned(shutil.copy(file, tmp_path / "copy.onnx"))
    assert len(decisions) == 1
    assert is_tuned(saved(file, w=2 * floats(CHANNELS, CHANNELS, 3, 3)))
    assert len(decisions) == 2
    monkeypatch.setattr(machine, "description", lambda: ["another CPU"])
    assert is_tuned(file)
    assert len(decisions) == 3
    monkeypatch.setattr(tuner, "_IMPORTED_NS", 0)  # as after an upgrade in place
    assert is_tuned(file)
    assert len(decisions) == 4


def test_a_damaged_entry_is_made_again(file, tmp_path, decisions):
    assert is_tuned(file)
    (entry,) = (tmp_path / "cache").glob("*.zip")
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= 1
    entry.write_bytes(data)
    assert is_tuned(file)
    assert is_tuned(file)
    assert len(decisions) == 2


def test_a_lost_race_is_cached_and_a_lack_of_memory_is_not(file, monkeypatch, decisions):
    for change in [(tuner, "MATCHERS", [raising(MemoryError())]), (contest, "time_ratio", lambda *_: 2.0)]:
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            assert not is_tuned(file)
    assert not is_tuned(file)
    assert not decisions
