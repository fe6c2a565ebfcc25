"""Where a version is exported and read, and how long its files last."""

import os
import resource
import shutil
import tempfile
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import onnx
import psutil
import pytest

import graphferry
from graphferry import GraphferryError, custom_ops, ir
from graphferry.custom_ops import catalog
from graphferry.exporter import pipeline
from graphferry.exporter.lowering import rules
from graphferry.server import Client, Server, Settings
from graphferry.server.repository import registrations
from graphferry.server.repository.exporting import SelfContained
from graphferry.server.repository.load import Loader
from support import toy_exports
from support.serving import adder, http_call, http_status, metric, wait_until, write_model
from support.toy_exports import exporters

pytestmark = pytest.mark.usefixtures("no_stray_registrations")


@pytest.fixture
def system_tmp(tmp_path, monkeypatch):
    (tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "system"))
    return tmp_path / "system"


@pytest.fixture
def prepared(monkeypatch):
    """What each load was given, by the model's name."""
    seen, load = {}, Loader.load

    def spy(loader, name, version, files, *rest):
        seen[name] = files
        return load(loader, name, version, files, *rest)

    monkeypatch.setattr(Loader, "load", spy)
    return seen


def start(path, convert=None, **settings):
    return Server(Settings(path, grpc_port=0, http_port=0, poll_seconds=0.02, **settings), convert=convert)


def amount_added(server, name):
    with Client(server.grpc_address) as client:
        return client.infer(name, {"x": np.zeros((1, 2), np.float32)})["y"][0, 0]


def kill_workers():
    """Those of the newest server, which this process runs."""
    children = psutil.Process().children()
    fork_servers = [child for child in children if "fork_server" in " ".join(child.cmdline())]
    workers = max(fork_servers, key=psutil.Process.create_time).children()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()
    wait_until(lambda: not any(worker.is_running() for worker in workers))


def arrive(folder, graph, file_name="net.toy"):
    """Make a version appear at once."""
    hidden = folder.with_name(f".{folder.name}")
    write_model(hidden / file_name, graph)
    hidden.rename(folder)


def test_a_versions_copy_lasts_as_long_as_it_runs(tmp_path, system_tmp, prepared):
    original = write_model(tmp_path / "repo/add/1/model.onnx", adder(1))
    contents = original.read_bytes()
    with start(tmp_path / "repo") as server:
        first = prepared["add"]
        original.write_bytes(b"corrupt")
        wait_until(lambda: metric(server, "graphferry_loads_total", outcome="failure"))
        assert first.model_file.read_bytes() == contents
        kill_workers()
        assert amount_added(server, "add") == 1

        arrive(tmp_path / "repo/add/2", adder(2), "model.onnx")
        wait_until(lambda: not first.model_file.exists())
        assert amount_added(server, "add") == 2

        shutil.rmtree(*system_tmp.glob("graphferry*"))  # as a system's cleaner would
        kill_workers()
        assert amount_added(server, "add") == 2
    assert not list(system_tmp.iterdir())


@pytest.mark.parametrize("trouble", ["cannot be written", "is nearly full"])
def test_an_onnx_file_needs_no_tmpdir(trouble, tmp_path, monkeypatch, prepared):
    original = write_model(tmp_path / "add.onnx", adder(1))
    if trouble == "cannot be written":
        monkeypatch.setattr(tempfile, "tempdir", str(original))
    else:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=original.stat().st_size))
    with Server(Settings(original, grpc_port=0, http_port=0, poll_seconds=0)) as server:
        assert amount_added(server, "add") == 1
        assert prepared["add"].model_file == original
        write_model(original, adder(2))
        kill_workers()
        with pytest.raises(GraphferryError, match=r"UNAVAILABLE: .* cannot be opened again"):
            amount_added(server, "add")


def test_an_export_that_tmpdir_cannot_spare_room_for_is_made_again(tmp_path, system_tmp, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    write_model(tmp_path / "add/net.toy", adder(1))
    with start(tmp_path / "add", SelfContained(toy_exports.export, tmp_path / "diary")) as server:
        assert not list(system_tmp.rglob("*.onnx"))
        kill_workers()
        assert amount_added(server, "add") == 1
        assert not list(system_tmp.rglob("*.onnx"))
    assert len(exporters(tmp_path / "diary")) == 2


def test_in_process_nothing_is_copied_or_kept(tmp_path, system_tmp, prepared):
    original = write_model(tmp_path / "repo/plain/1/model.onnx", adder(1))
    write_model(tmp_path / "repo/toy/1/net.toy", adder(2))
    with start(tmp_path / "repo", SelfContained(toy_exports.export, tmp_path / "diary"), in_process=True):
        assert prepared["plain"].model_file == original
        assert not list(system_tmp.rglob("*.onnx"))
    assert exporters(tmp_path / "diary") == [os.getpid()]


def test_the_copies_share_one_descriptor(tmp_path, system_tmp):
    for number in range(5):
        write_model(tmp_path / f"repo/add{number}/1/model.onnx", adder(number))
    with start(tmp_path / "repo", workers=1):
        assert len(list(system_tmp.rglob("model.onnx"))) == 5
        assert sum(file.path.startswith(str(system_tmp)) for file in psutil.Process().open_files()) == 1


def test_one_child_exports_a_burst_and_then_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.server.repository.turns.PATIENCE_S", [0])  # however busy the machine is
    for name in "abc":
        write_model(tmp_path / f"repo/{name}/1/net.toy", adder(1))
    with start(tmp_path / "repo", SelfContained(toy_exports.export, tmp_path / "diary")):
        (child,) = set(exporters(tmp_path / "diary"))
        assert child != os.getpid()
        wait_until(lambda: not psutil.pid_exists(child))


def test_a_crash_refuses_a_version_and_a_passing_fault_does_not(tmp_path, caplog):
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    write_model(tmp_path / "repo/add/1/net.toy", adder(1))
    diary = tmp_path / "diary"
    faults = {2: "SIGSEGV", 3: "SIGKILL", 4: "bad model", 5: "full", 6: "memory"}
    with start(tmp_path / "repo", SelfContained(toy_exports.export, diary)) as server:
        for version, fault in faults.items():
            diary.with_suffix(".fault").write_text(fault)
            arrive(tmp_path / f"repo/add/{version}", adder(version))
            if version in (2, 4):
                wait_until(lambda: f"cannot load model 'add' version {version}" in caplog.text)  # noqa: B023
                assert amount_added(server, "add") == version - 1
            else:
                wait_until(lambda: amount_added(server, "add") == version)  # noqa: B023
        assert http_status(server.http_address, "/v2/health/ready") == 200
    assert "version 2: the process that was exporting it died of SIGSEGV" in caplog.text
    assert len(exporters(diary)) == 1 + len(faults) + 4  # all but the bad model are tried twice


def test_an_endless_export_ends_once_nobody_wants_it(tmp_path, caplog):
    write_model(tmp_path / "repo/add/1/net.toy", adder(1))
    diary, fault = tmp_path / "diary", tmp_path / "diary.fault"

    def endless(version):
        fault.write_text("endless")
        arrive(tmp_path / f"repo/add/{version}", adder(0))
        wait_until(lambda: not fault.exists())
        return exporters(diary)[-1]

    with start(tmp_path / "repo", SelfContained(toy_exports.export, diary), model_control=True) as server:
        children = [endless(2)]
        write_model(tmp_path / "repo/add/2/net.toy", adder(2))
        wait_until(lambda: amount_added(server, "add") == 2)
        assert "version 2: its files changed while it was loading" in caplog.text

        children.append(endless(3))
        assert http_call(server.http_address, "/v2/repository/models/add/unload", {})[0] == 200
        wait_until(lambda: not any(map(psutil.pid_exists, children)))


def test_an_export_that_crashes_in_its_check_leaves_the_trial_to_the_load(tmp_path, caplog):
    write_model(tmp_path / "add/net.toy", adder(1))
    convert = SelfContained(toy_exports.export_whose_check_crashes, tmp_path / "diary")
    with start(tmp_path / "add", convert) as server:
        assert amount_added(server, "add") == 1
    assert "again without its check, since the process that was exporting it died of SIGSEGV" in caplog.text


def test_our_export_runs_here_only_if_the_caller_has_rules_of_its_own(tmp_path, monkeypatch):
    with ir.Program() as program:
        ir.ops.identity(ir.data("x", ("batch", 2)) + 4.0, name="y")
    program.prune(outputs=["y"]).save(tmp_path / "four/net.gfp")
    here, find_model = [], pipeline.find_model

    def spy(*arguments):
        here.append(arguments)
        return find_model(*arguments)

    monkeypatch.setattr(pipeline, "find_model", spy)
    for own in ([], ["tf.Mine"]):
        monkeypatch.setattr(registrations, "users_rules", own)
        with start(tmp_path / "four", graphferry.export) as server:
            assert amount_added(server, "four") == 4
        assert len(here) == len(own)


def test_a_rule_of_the_callers_counts_as_its_own_and_a_plugins_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "users_rules", registrations.users_rules)
    (tmp_path / "plugin.py").write_text(
        "from graphferry.exporter.lowering.rules import Dialect\nDialect('toy').rule('A')(lambda op, x: x)"
    )
    known = registrations.Registrations([str(tmp_path / "plugin.py")])
    assert not known.has_own
    rules.Dialect("toy").rule("B")(lambda op, x: x)
    assert known.has_own


def test_any_other_function_runs_in_the_callers_process(tmp_path):
    write_model(tmp_path / "add/net.toy", adder(1))
    with start(tmp_path / "add", lambda *paths: toy_exports.export(tmp_path / "diary", *paths)) as server:
        assert amount_added(server, "add") == 1
    assert exporters(tmp_path / "diary") == [os.getpid()]


@pytest.mark.skipif(not custom_ops.has_library(), reason="installed without the library")
def test_only_a_model_that_uses_the_callers_kernel_needs_its_process(tmp_path, monkeypatch, prepared):
    rows = "float32[rows, 2]"
    op = custom_ops.CustomOp(
        "AddPid", {"x": rows}, {"y": rows}, domain="mine", row_axis="rows", python=lambda x: x + os.getpid()
    )
    monkeypatch.setitem(catalog.OPS, op.name, op)
    header = '<ir_version: 10, opset_import: ["": 21, "mine": 1]>'
    graph = "g (float[N, 2] x) => (float[N, 2] y) { y = mine.AddPid(x) }"
    file = write_model(tmp_path / "repo/own/1/model.onnx", adder(0))
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), file)
    write_model(tmp_path / "repo/plain/1/model.onnx", adder(1))
    with start(tmp_path / "repo") as server:
        assert amount_added(server, "own") == os.getpid()
    assert prepared["own"].needs_this_process
    assert prepared["own"].outline.why_not_batchable is None
    assert not prepared["plain"].needs_this_process
