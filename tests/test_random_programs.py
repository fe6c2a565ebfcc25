"""The tools that look for wrong answers in whole programs. test_rules.py replays the recorded ones."""

import os
import signal

import numpy as np
import pytest

import replay
from support import isolation
from support.draws import Draw
from support.random_programs import generator, reference
from support.random_programs.builder import Builder
from support.random_programs.program import Block, length, listing, parts, run
from support.recordings import IN_REPOSITORY, Recording, all_recordings


def depth(block):
    blocks = parts([step.arguments for step in block.steps], Block)
    return max((1 + depth(inner) for inner in blocks), default=0)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")  # The builder drops such a step.
def test_programs_keep_to_their_length_nest_and_give_the_values_that_they_were_built_with():
    programs = [generator.generate(Draw(0, number), channels_first=True)[0] for number in range(20)]
    assert max(map(depth, programs)) >= 2
    for program in programs:
        assert generator.FEWEST <= length(program.steps) <= generator.MOST
        results = run(program, reference.applier(0), [x.arrays[1] for x in program.parameters])
        for got, y in zip(results, program.results, strict=True):
            np.testing.assert_array_equal(got, y.arrays[1], strict=True)


def test_a_seed_gives_one_program():
    first, again, other = (listing(generator.generate(Draw(seed, 1), True)[0]) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("build", "is_kept"),
    [
        (lambda g, x: g.floor(x * 0.5 + x * 0.5), True),
        (lambda g, x: g.floor(x / 3.0 * 3.0), False),
        (lambda g, x: g.equal(y := g.tanh(x), g.max(y, [0], True)), True),
        (lambda g, x: g.tanh(x) > g.tanh(x), False),
        (lambda g, x: (x * 0.1 + 1000.0) - 1000.0, False),
    ],
)
def test_a_value_that_rounding_decides_is_not_kept(build, is_kept):
    g = Builder(Draw(0, 0), channels_first=True)
    x = g.fed([np.arange(-2, 3, dtype="float32")] * 2)
    assert (g.attempt(lambda g: build(g, x)) is not None) == is_kept
    assert bool(g.steps) == is_kept


def test_work_goes_on_after_a_crash_and_a_hang(monkeypatch):
    monkeypatch.setattr(isolation, "_CPU_SECONDS", 0.2)

    def work(item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        while item == "hang":
            pass
        return item * 2

    results = list(map(str, isolation.isolated(work, [1, "crash", 2, "hang"])))
    assert results == ["2", "It ends with SIGKILL", "4", "It hangs"]


def test_replay_tells_a_wrong_answer_from_a_refusal(tmp_path):
    recording = next(r for r in all_recordings(IN_REPOSITORY) if r.file.stem == "programs-pir")
    entries = recording.entries("")
    changes = {
        "right": {},
        "wrong": {"out1:0": entries["out1:0"] + 1},
        "refused": {"file:model.json": np.zeros(3, np.uint8)},
    }
    for outcome, changed in changes.items():
        file = tmp_path / f"{outcome}.npz"
        np.savez(file, **{f"draw/{key}": value for key, value in (entries | changed).items()})
        assert replay.replay(Recording(file, "draw"), tmp_path / outcome)[0] == outcome
