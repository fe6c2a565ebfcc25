"""`--cache-dir`: what is a hit, what must not be, and what a bad cache costs."""

import os
import random
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import numpy as np
import onnx
import pytest

from graphferry.plugin_loading import load_plugins
from graphferry.runtime import shelf
from graphferry.server import Client, Server, Settings
from graphferry.server.core.memory import Budget
from graphferry.server.repository import cache, cache_key
from graphferry.server.repository.exporting import Exporter, SelfContained
from graphferry.server.repository.layout import Layout
from graphferry.server.workers.pool import Pool
from support import toy_exports
from support.serving import adder, write_model
from support.toy_exports import exporters

pytestmark = pytest.mark.usefixtures("no_stray_registrations")


class Replicas:
    """Each `export` is that of a new server with the same cache."""

    def __init__(self, folder):
        self.folder, self.cache_dir, self.model = folder, folder / "cache", folder / "model"
        self.function = SelfContained(toy_exports.export, folder / "diary")
        write_model(self.model / "net.toy", adder(1))

    def exporter(self, path=None, pipeline=None, **settings):
        settings = Settings(path or self.model, in_process=True, **{"cache_dir": self.cache_dir} | settings)
        pool = Pool(settings, Budget(1 << 40))
        return Exporter(pool, self.function, pipeline, cache=cache.Cache.of(settings))

    def export(self, path=None, exporter=None, **options):
        """Return the outline and the files."""
        (place,) = Layout(path or self.model, "m").scan().values()
        out_dir = self.folder / f"out{os.urandom(8).hex()}"
        outline = (exporter or self.exporter(path, **options)).export(place.versions(None)[1], out_dir)
        return outline, {file.name: file.read_bytes() for file in out_dir.iterdir()}

    def hits(self, path=None, **options):
        before = exporters(self.folder / "diary")
        self.export(path, **options)
        return exporters(self.folder / "diary") == before

    def entries(self):
        return sorted(self.cache_dir.iterdir())


@pytest.fixture
def replicas(tmp_path, monkeypatch):
    (tmp_path / "ours.py").write_text("1")
    monkeypatch.setattr(cache_key, "_our_files", lambda: [("ours.py", tmp_path / "ours.py")])
    return Replicas(tmp_path)


def test_a_restart_exports_nothing(tmp_path):
    write_model(tmp_path / "add/net.toy", adder(3))
    convert = SelfContained(toy_exports.export, tmp_path / "diary")
    for in_process in (False, True):
        settings = Settings(
            tmp_path / "add", grpc_port=0, http_port=0, cache_dir=tmp_path / "cache", in_process=in_process
        )
        with Server(settings, convert=convert) as server, Client(server.grpc_address) as client:
            assert client.infer("add", {"x": np.zeros((1, 2), np.float32)})["y"].tolist() == [[3, 3]]
    assert len(exporters(tmp_path / "diary")) == 1


def test_a_hit_gives_the_same_files_and_outline_wherever_the_source_lies(replicas):
    model = onnx.load(replicas.model / "net.toy", format="protobuf")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(999, "f"), "unused"))
    onnx.save(model, replicas.model / "net.toy", "protobuf", save_as_external_data=True, location="w.bin")
    fresh = replicas.export()
    assert fresh[0].weight_files == [PurePosixPath("w.bin")]
    assert replicas.export(shutil.copytree(replicas.model, replicas.folder / "elsewhere")) == fresh
    assert len(exporters(replicas.folder / "diary")) == 1


@pytest.mark.parametrize("path", ["model", "model/net.toy", "model/net"])
@pytest.mark.parametrize("name", ["net.params", "params", "variables/data", "assets/.hidden", "deploy.yaml"])
def test_every_file_around_a_model_counts(replicas, path, name):
    path, file = replicas.folder / path, replicas.model / name
    replicas.export(path)
    file.parent.mkdir(exist_ok=True)
    file.write_text("a")
    assert not replicas.hits(path)
    assert replicas.hits(path)
    before = file.stat()
    file.write_text("b")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not replicas.hits(path)
    file.rename(file.with_name("renamed"))
    assert not replicas.hits(path)


def test_two_models_in_one_folder_are_told_apart(replicas):
    (replicas.model / "other.toy").touch()
    replicas.export(replicas.model / "net.toy")
    assert not replicas.hits(replicas.model / "other.toy")


def test_the_cache_may_lie_among_the_models_files(replicas):
    replicas.export(cache_dir=replicas.model / "cache")
    assert replicas.hits(cache_dir=replicas.model / "cache")


def test_all_code_that_exports_counts(replicas, monkeypatch):
    folder = replicas.folder
    monkeypatch.syspath_prepend(folder / "site")
    (folder / "site").mkdir()
    files = [folder / name for name in ("ours.py", "plugin.py", "ops.so", "site/toy_rules.py", "native.so")]
    for file in files:
        file.write_text("")
    monkeypatch.setattr(cache_key, "library_file", lambda: files[-1])
    monkeypatch.setattr(cache_key, "has_library", files[-1].exists)
    monkeypatch.setitem(sys.modules, "toy_rules", None)  # so that it is forgotten afterwards
    del sys.modules["toy_rules"]
    load_plugins(["toy_rules"])
    options = {"plugins": [str(files[1])], "op_libraries": [files[2]]}

    changes = [
        *(lambda file=file: file.write_text("2") for file in files),
        files[-1].unlink,
        (folder / "site/onnxruntime-99.0.dist-info").mkdir,
        lambda: monkeypatch.setattr(cache, "FORMAT", cache.FORMAT + 1),
        lambda: options.update(pipeline=replicas.function, path=replicas.model / "net.toy"),
        lambda: options.pop("pipeline"),
        lambda: options.pop("op_libraries"),
        lambda: options.pop("plugins"),
    ]
    replicas.export(**options)
    for change in changes:
        assert replicas.hits(**options)
        change()
        assert not replicas.hits(**options)


def test_our_files_are_all_of_the_package():
    names = {name for name, _ in cache_key._our_files()}
    assert {"exporter/pipeline.py", "exporter/tensorflow/definitions.binpb", "./scratch.py"} <= names
    assert not any("__pycache__" in name for name in names)


@pytest.mark.parametrize("changed", ["model/net.params", "ours.py"])
def test_nothing_is_kept_if_files_change_during_the_export(replicas, changed):
    def export(source, out_dir):
        (replicas.folder / changed).write_text("changed")
        toy_exports.export(replicas.folder / "diary", source, out_dir)

    replicas.function = SelfContained(export)
    replicas.export()
    assert not list(replicas.cache_dir.glob("*"))


def test_nothing_is_kept_if_a_plugin_imports_code_late(replicas, monkeypatch, caplog):
    (replicas.folder / "plugin.py").touch()
    exporter = replicas.exporter(plugins=[str(replicas.folder / "plugin.py")])
    late = type(sys)("late")
    late.__file__ = str(replicas.folder / "late.py")
    monkeypatch.setitem(sys.modules, "late", late)
    replicas.export(exporter=exporter)
    assert not list(replicas.cache_dir.glob("*"))
    assert "a plugin imports late only once it runs" in caplog.text


def test_nothing_is_kept_of_the_callers_own_function_or_rules(replicas, monkeypatch):
    exporter = replicas.exporter()
    with monkeypatch.context() as patch:
        patch.setattr("graphferry.server.repository.registrations.users_rules", ["tf.Mine"])
        replicas.export(exporter=exporter)
    replicas.function = lambda *paths: toy_exports.export(replicas.folder / "diary", *paths)
    replicas.export()
    assert not replicas.cache_dir.exists()


def test_no_damage_changes_the_result(replicas):
    fresh, exporter = replicas.export(), replicas.exporter()
    (entry,) = replicas.entries()
    sound = entry.read_bytes()
    rng = random.Random(0)
    for _ in range(150):
        damaged, at = bytearray(sound), rng.randrange(len(sound))
        if rng.random() < 0.2:
            del damaged[at:]
        else:
            damaged[at] ^= 1 << rng.randrange(8)
        entry.write_bytes(damaged)
        assert replicas.export(exporter=exporter) == fresh
        assert replicas.hits(exporter=exporter)


def test_an_entry_under_anothers_name_is_not_used(replicas):
    replicas.export()
    (first,) = replicas.entries()
    write_model(replicas.model / "net.toy", adder(2))
    fresh = replicas.export()
    (second,) = set(replicas.entries()) - {first}
    shutil.copy(first, second)
    assert replicas.export() == fresh


def test_an_entry_cannot_write_outside_its_folder(replicas):
    replicas.export()
    (entry,) = replicas.entries()
    with zipfile.ZipFile(entry) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {"../escaped": b""}
    members["entry.json"] = members["entry.json"].replace(
        b'"weight_files": [', b'"weight_files": ["../escaped"'
    )
    with zipfile.ZipFile(entry, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    assert not replicas.hits()
    assert not (replicas.folder / "escaped").exists()


def test_a_cache_that_cannot_be_written_only_logs(replicas, monkeypatch, caplog):
    def refuse(*_, **__):
        raise PermissionError("read-only")

    replicas.export()
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(shelf, "scratch_folder", refuse)
    assert replicas.hits()
    (replicas.model / "more").touch()
    assert not replicas.hits()
    assert "is not cached: read-only" in caplog.text


def test_replicas_may_fill_one_cache_at_once(replicas):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: replicas.export(), range(12)))
    assert all(result == results[0] for result in results)
    assert len(replicas.entries()) == 1


def test_the_entries_that_were_used_longest_ago_make_room(replicas):
    models = [write_model(replicas.folder / f"m{n}/net.toy", adder(n)).parent for n in range(3)]
    replicas.export(models[0])
    (first,) = replicas.entries()
    limit = first.stat().st_size * 5 // 2
    replicas.export(models[1])
    for entry in replicas.entries():
        os.utime(entry, (1, 1) if entry == first else (2, 2))
    (replicas.cache_dir / "not-ours.zip").write_bytes(bytes(limit))
    assert replicas.hits(models[0])

    replicas.export(models[2], cache_bytes=limit)
    assert (replicas.cache_dir / "not-ours.zip").exists()
    assert [replicas.hits(model, cache_bytes=1) for model in models] == [True, False, True]
    assert len(replicas.entries()) == 3
