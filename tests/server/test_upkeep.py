"""Faults that pass, folders that are not models, and what a killed server leaves."""

import errno
import json
import shutil
import tempfile
import threading
from contextlib import contextmanager

import pytest

from graphferry import GraphferryError
from graphferry.server import Server, Settings
from graphferry.server.core.memory import Budget
from graphferry.server.repository.building import Builder
from graphferry.server.repository.catalog import Entry
from graphferry.server.repository.configured import Configurer
from graphferry.server.repository.exporting import Exporter
from graphferry.server.repository.layout import Layout
from graphferry.server.repository.load import Loader
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.storage import Unreachable
from graphferry.server.repository.versions import Versions
from graphferry.server.repository.workspace import Workspace
from graphferry.server.workers.pool import Pool
from support.serving import adder, http_call, write_model

CLUTTER = ["__MACOSX", "__pycache__", "@eaDir", "lost+found", "#recycle", "$RECYCLE.BIN", ".git"]
FULL = OSError(errno.ENOSPC, "No space left on device")


class PolledModel:
    """A model whose export fails with `fault`, and which a test polls by hand."""

    def __init__(self, folder, fault):
        self.folder, self.fault = folder, fault
        self.polls, self.tried_at = 0, []
        settings = Settings(folder, threads=1, in_process=True)
        pool = Pool(settings, Budget(1 << 40))
        self.workspace = Workspace()
        preparer = Preparer(Exporter(pool, self.export), self.workspace, will_reopen=False)
        loader = Loader(settings, pool, 1 << 40)
        builder = Builder(
            preparer, loader, None, Configurer(settings, Budget(1 << 40)), None, threading.Event()
        )
        self.versions = Versions("m", builder, lambda servable, _: servable.close(), None)
        self.place = Entry(Layout(folder, "m").scan()["m"])

    def export(self, source, out_dir):
        self.tried_at.append(self.polls)
        if self.fault:
            try:
                raise self.fault
            except Exception:  # as the exporter rewords what goes wrong
                raise GraphferryError("cannot export") from None
        write_model(out_dir / "model.onnx", adder(1))

    def poll(self, count):
        for _ in range(count):
            if self.versions.poll(self.place):
                self.versions.update(self.place, 1)
                self.versions.log_new_problems()
            self.polls += 1


@contextmanager
def polled(folder, fault):
    (folder / "net.toy").write_text("1")
    model = PolledModel(folder, fault)
    try:
        yield model
    finally:
        model.versions.unload()
        model.workspace.close()


@pytest.mark.parametrize(
    "fault",
    [
        FULL,
        OSError(errno.EMFILE, "Too many open files"),
        OSError(errno.ESTALE, "Stale file handle"),
        MemoryError(),
        RuntimeError("Exception during initialization: std::bad_alloc"),
        Unreachable("cannot download"),
    ],
    ids=repr,
)
def test_a_passing_fault_is_tried_again_ever_less_often(fault, tmp_path, caplog):
    with polled(tmp_path, fault) as model:
        model.poll(100)
        assert model.tried_at == [1, 2, 4, 8, 16, 32, 64, 96]
        assert caplog.text.count("cannot load model") == 1
        model.fault = None
        model.poll(100)
        assert model.tried_at[8:] == [128]
        assert "1" in model.versions.served
        assert not model.versions.problems


@pytest.mark.parametrize("fault", [ValueError("bad"), FileNotFoundError(errno.ENOENT, "No such file")])
def test_broken_files_are_tried_once(fault, tmp_path):
    with polled(tmp_path, fault) as model:
        model.poll(50)
        assert model.tried_at == [1]


def test_new_files_do_not_wait_for_the_next_try(tmp_path):
    with polled(tmp_path, FULL) as model:
        model.poll(20)
        (tmp_path / "net.toy").write_text("22")
        model.poll(2)
        assert model.tried_at[-2:] == [16, 21]


def test_no_room_for_a_scratch_folder_passes_too(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise FULL

    with polled(tmp_path, None) as model:
        with monkeypatch.context() as patch:
            patch.setattr("pathlib.Path.mkdir", fail)
            model.poll(3)
        assert model.versions.load_counts == {"success": 0, "failure": 2}
        model.poll(2)
        assert model.versions.load_counts == {"success": 1, "failure": 2}


@pytest.mark.parametrize(("version", "name"), [("add/1", "add"), ("1", "top"), (".", "top")])
def test_clutter_is_neither_a_model_nor_a_change(version, name, tmp_path):
    top = tmp_path / "top"
    (top / version).mkdir(parents=True)
    (top / version / "net.toy").write_text("1")

    def listing():
        places = Layout(top, None).scan()
        return {
            name: {n: v.fingerprint() for n, v in at.versions(None).items()} for name, at in places.items()
        }

    clean = listing()
    for folder in {top, top / version, top / version.partition("/")[0]}:
        for each in CLUTTER:
            (folder / each / "2").mkdir(parents=True)
            (folder / each / "2/model.onnx").write_bytes(b"\0\5\x16\7")
        for each in (".DS_Store", "._model.onnx", "Thumbs.db"):
            (folder / each).write_bytes(b"\0\5\x16\7")
    assert list(clean) == [name]
    assert listing() == clean


def test_a_server_starts_by_clearing_what_a_dead_one_left(tmp_path, monkeypatch):
    model = write_model(tmp_path / "add.onnx", adder(1))
    left = tmp_path / "system/graphferry-scratch-0123"
    (left / "files").mkdir(parents=True)
    (left / "lock").touch()
    shutil.copy(model, left / "files")
    monkeypatch.setattr(tempfile, "tempdir", str(left.parent))
    with Server(Settings(model, grpc_port=0, http_port=0)):
        assert not left.exists()


def test_health_routes_answer_in_json(tmp_path):
    write_model(tmp_path / "add/1/model.onnx", adder(1))
    (tmp_path / "broken").mkdir()
    answers = {
        "health/live": (200, {"live": True}),
        "health/ready": (400, {"ready": False}),
        "models/add/ready": (200, {"name": "add", "ready": True}),
        "models/add/versions/2/ready": (400, {"name": "add", "ready": False}),
        "models/broken/ready": (400, {"name": "broken", "ready": False}),
    }
    with Server(Settings(tmp_path, grpc_port=0, http_port=0)) as server:
        for route, expected in answers.items():
            status, body = http_call(server.http_address, f"/v2/{route}")
            assert (status, json.loads(body)) == expected
