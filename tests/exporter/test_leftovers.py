"""What a killed export leaves behind, and what the next one must leave alone."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pytest

import graphferry
from graphferry import scratch
from graphferry.exporter.writing import folder
from support.programs import floats, run
from support.tensorflow_files import node, placeholder, write_graph

X = floats(3)
STOPS_AS_IT_CHECKS = """
import sys, graphferry
def progress(stage, share):
    if stage.startswith("Checking"):
        print(flush=True)
        sys.stdin.read()
graphferry.export(sys.argv[1], sys.argv[2], progress=progress)
"""


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "graph").mkdir()
    return write_graph(tmp_path / "graph", placeholder("x", 3), node("y", "Neg", "x"))


@pytest.fixture
def system(tmp_path, monkeypatch):
    """The system's place for temporary files."""
    (tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "system"))
    return tmp_path / "system"


def test_an_export_is_left_alone_while_it_lives_and_cleared_once_it_is_killed(graph, system, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", graph.parent)
    (models := tmp_path / "models").mkdir()
    command = [sys.executable, "-c", STOPS_AS_IT_CHECKS, archive, models / "m" / "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(system)}, **pipes) as other:
        assert other.stdout.readline() == b"\n"
        graphferry.export(graph, models / "m" / "1")
        assert len(list(models.glob(".graphferry-*/*/model.onnx"))) == 1
        other.kill()
    graphferry.export(graph, models / "m" / "1")
    assert sorted(path.name for path in models.rglob("*")) == ["1", "m", "model.onnx"]
    assert not list(system.iterdir())


def test_an_archive_that_a_killed_export_unpacked_is_cleared(graph, system, tmp_path):
    with scratch.scratch_folder() as living:
        (living / "weights").write_bytes(b"1")
        shutil.copytree(living.parent, f"{living.parent}0")  # as it would be left, with nobody's lock
        graphferry.export(graph, tmp_path / "out")
        assert list(system.iterdir()) == [living.parent]
        assert (living / "weights").exists()
    assert not list(system.iterdir())


def test_only_scratch_folders_are_cleared(graph, tmp_path):
    own = [tmp_path / "out" / ".graphferry-scratch-notes" / "files" / "a", tmp_path / "else" / "files" / "b"]
    for file in own:
        file.parent.mkdir(parents=True)
        file.touch()
    (tmp_path / "else" / "lock").touch()
    (tmp_path / "out" / ".graphferry-scratch-link").symlink_to(tmp_path / "else")
    (unlocked := tmp_path / "out" / ".graphferry-scratch-0").mkdir()  # killed before it made its lock
    graphferry.export(graph, tmp_path / "out")
    assert all(file.exists() for file in own)
    assert not unlocked.exists()


def test_a_folder_that_is_cleared_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    def late(descriptor, *, wait):
        monkeypatch.undo()
        scratch.clear_abandoned(tmp_path)
        assert not list(tmp_path.iterdir())
        return scratch.lock(descriptor, wait=wait)

    monkeypatch.setattr(scratch, "lock", late)
    with scratch.scratch_folder(tmp_path) as lent:
        scratch.clear_abandoned(tmp_path)
        assert lent.is_dir()


def test_weights_that_never_got_their_model_are_cleared(graph, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "model.0123abcd.data").touch()
    graphferry.export(graph, tmp_path / "out")
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["model.onnx"]
    np.testing.assert_array_equal(run(tmp_path / "out", {"x:0": X})[0], -X)


def test_exports_that_finish_together_leave_one_model_with_its_weights(tmp_path):
    def export(name):
        with folder.staging(tmp_path) as staged:
            (staged / f"model.{name}.data").touch()
            (staged / "model.onnx").write_text(name)
            together.wait()

    together = threading.Barrier(4)
    for attempt in range(20):
        threads = [threading.Thread(target=export, args=[f"{attempt:04}{i:04}"]) for i in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        name = (tmp_path / "model.onnx").read_text()
        assert sorted(file.name for file in tmp_path.iterdir()) == [f"model.{name}.data", "model.onnx"]
