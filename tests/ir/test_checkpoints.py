"""Checkpoints that a session saves and resumes from."""

import os
from dataclasses import replace

import numpy as np
import pytest

import graphferry
from graphferry import GraphferryError, ir
from graphferry.ir import nn, ops, optim
from support.programs import classifier, floats

BATCH = {"x": floats(4, 3)}


def small(width=2, activation=ops.relu, optimizer=None, metric=False):
    """It has no seed, so each has other weights, of which one is frozen."""
    with ir.Program() as program:
        y = nn.linear(ir.data("x", (None, 3)), width, name="y")
        program["linear/weight"].stop_gradient = True
        if metric:
            ops.relu(y * 2)
        (optimizer or optim.Adam(0.1)).minimize(ops.reduce_mean(activation(y)))
    return program


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def weights(program):
    return {v.name: v.numpy() for v in program.variables() if v.persistable}


def test_a_run_that_is_cut_short_and_started_again_ends_as_if_it_had_not_been(tmp_path):
    def train(until, seed=7, **options):
        model = classifier(seed=seed)
        session = graphferry.Session(model.program.finalize(), **options)
        first = session.steps
        while session.steps < until:
            session.run(model.batch | {"pixels": floats(16, 8, seed=session.steps)}, [])
        return first, weights(model.program)

    options = {"checkpoints": tmp_path, "checkpoint_every": 2, "keep_checkpoints": 2}
    (tmp_path / "notes.gfp").touch()
    assert train(7, **options)[0] == 0
    np.testing.assert_equal(train(11, seed=None, **options), (6, train(11)[1]))
    assert files(tmp_path) == ["notes.gfp", "step-000000008.gfp", "step-000000010.gfp"]


def test_the_rate_and_further_outputs_may_change_and_frozen_weights_are_restored(tmp_path):
    first, second = small(), small(optimizer=optim.Adam(optim.cosine_decay(0.5, 9)), metric=True)
    session = graphferry.Session(first, checkpoints=tmp_path / "new" / "folder")
    session.run(BATCH, [])
    path = session.save_checkpoint()
    assert graphferry.Session(second, checkpoints=path.parent).steps == 1
    np.testing.assert_equal(weights(second), weights(first))
    np.testing.assert_equal(weights(graphferry.load(path)), weights(first))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"width": 5}, r"'linear/weight' is float32\[3, 2\] there and float32\[3, 5\] here"),
        ({"optimizer": optim.SGD(0.1)}, "'sgd/step' is missing there"),
        ({"activation": ops.tanh}, r"operators differ, from Tanh .*test_checkpoints.py"),
    ],
)
def test_another_programs_checkpoint_is_refused_and_nothing_changes(tmp_path, other, message):
    path = graphferry.Session(small(), checkpoints=tmp_path).save_checkpoint()
    program = small(**other)
    before = weights(program)
    with pytest.raises(GraphferryError, match=f"{path.name}: it is another program's.*{message}"):
        graphferry.Session(program, checkpoints=tmp_path)
    np.testing.assert_equal(weights(program), before)


@pytest.mark.parametrize(("length", "message"), [(0, "no saved program"), (-1, "cut off")])
def test_a_damaged_checkpoint_is_named(tmp_path, length, message):
    path = graphferry.Session(small(), checkpoints=tmp_path).save_checkpoint()
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(GraphferryError, match=f"{path.name}.*{message}.*Remove that file"):
        graphferry.Session(small(), checkpoints=tmp_path)


def test_a_save_that_fails_leaves_the_earlier_checkpoint(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    session = graphferry.Session(small(), checkpoints=tmp_path, checkpoint_every=1, keep_checkpoints=1)
    session.run(BATCH, [])
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(GraphferryError, match="No space"):
        session.run(BATCH, [])
    assert files(tmp_path) == ["step-000000001.gfp"]


def test_wrong_options_are_refused_before_any_training(tmp_path):
    (tmp_path / "file").touch()
    for source, options, message in [
        (small(), {"checkpoint_every": 0}, "checkpoint_every"),
        (small(), {"keep_checkpoints": 1.5}, "keep_checkpoints"),
        (small(), {"checkpoints": tmp_path / "file"}, "cannot keep checkpoints"),
        (small().clone(for_test=True), {}, "call minimize first"),
        (tmp_path, {}, "not for an exported model"),
    ]:
        with pytest.raises(GraphferryError, match=message):
            graphferry.Session(source, **{"checkpoints": tmp_path} | options)
    with pytest.raises(GraphferryError, match="no folder for checkpoints"):
        graphferry.Session(small()).save_checkpoint()


def test_a_frameworks_settings_are_the_same_in_any_order(tmp_path):
    def with_settings(**settings):
        program = small()
        first, *others = program.main.operators
        program.rewrite([replace(first, attributes={"layers": [settings]}), *others])
        return program

    graphferry.Session(with_settings(b=np.float32(1), a=2), checkpoints=tmp_path).save_checkpoint()
    graphferry.Session(with_settings(b=np.float32(1), a=2), checkpoints=tmp_path)
    with pytest.raises(GraphferryError, match="operators differ"):
        graphferry.Session(with_settings(b=1.0, a=3), checkpoints=tmp_path)
