"""Workers that crash, hang or are killed."""

import os
import signal
from contextlib import closing

import numpy as np
import psutil
import pytest

from graphferry import Client, GraphferryError
from graphferry.server import Server, Settings
from graphferry.server.core.memory import Budget
from graphferry.server.repository.registrations import Registrations
from graphferry.server.workers import crashes, pool, running
from support.misbehaving import ABORT, CRASH, EXIT, HANG, WAIT, fail_once, obedient
from support.serving import COUNTER, FOREVER, adder, http_call, metric, serve, wait_until, write_model

DIVIDE = "divide (int64[N] a, int64[N] b) => (int64[N] y) { y = Div(a, b) }"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    names = ["a", "b", "c", "d"]
    with obedient(tmp_path_factory.mktemp("workers"), names, "--workers=1", "--threads=1") as models:
        yield models


def deaths(models, **labels):
    return metric(models.server, "graphferry_worker_deaths_total", **labels)


def queue_behind_the_gate(models, model, values):
    with models.gate_shut():
        models.send(model, WAIT)
        wait_until(models.waiting)
        calls = [models.send(model, value) for value in values]
        wait_until(lambda: metric(models.server, "graphferry_queued_calls", model=model) == len(calls) + 1)
    return calls


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_crash_fails_only_its_own_call_and_moves_the_model_apart(models):
    assert len({models.pid(name) for name in "abcd"}) == 1
    values = [CRASH if n in (3, 11) else n for n in range(16)]
    calls = queue_behind_the_gate(models, "a", values)
    for value, call in zip(values, calls, strict=True):
        if value == CRASH:
            with pytest.raises(GraphferryError, match=r"INTERNAL.*crashed on these inputs.*SIGSEGV"):
                call.result()
        else:
            assert call.result()["y"] == 2 * value
    assert max(call.result()["rows"] for call in calls if not call.exception()) > 1
    assert deaths(models, model="a", cause="SIGSEGV") >= 4
    assert "died of SIGSEGV while it ran model 'a' version 1; it held 'a', 'b', 'c', 'd'" in models.server.log

    neighbours = models.pid("b")
    with pytest.raises(GraphferryError, match="crashed"):
        models.call("a", CRASH)
    assert models.pid("b") == neighbours != models.pid("a")


def test_a_call_that_ran_beside_another_models_crash_is_not_blamed(tmp_path):
    with obedient(tmp_path, "ab", "--workers=1") as models:
        with models.gate_shut():
            bystander = models.send("b", WAIT)
            wait_until(models.waiting)
            culprit = models.send("a", CRASH)
            wait_until(lambda: deaths(models, model="a"))
        assert bystander.result()["y"] == 2 * WAIT
        with pytest.raises(GraphferryError, match="crashed on these inputs"):
            culprit.result()


@pytest.mark.parametrize(("value", "how"), [(ABORT, "died of SIGABRT"), (EXIT, "exited")])
def test_other_ways_to_die(models, value, how):
    with pytest.raises(GraphferryError, match=f"crashed on these inputs: the worker process {how}"):
        models.call("a", value)
    assert models.call("a", 4)["y"] == 8


@pytest.mark.parametrize("victim", ["worker", "fork server"])
def test_a_kill_from_outside_fails_no_call(models, victim):
    before = deaths(models, model="c", cause="SIGKILL")
    with models.gate_shut():
        call = models.send("c", WAIT)
        for kills in range(2):  # twice, which would convict a crash
            wait_until(lambda kills=kills: len(models.waiting()) > kills)
            worker = psutil.Process(models.waiting()[-1])
            (worker if victim == "worker" else worker.parent()).kill()
            wait_until(lambda worker=worker: is_gone(worker))
    assert call.result()["y"] == 2 * WAIT
    assert deaths(models, model="c", cause="SIGKILL") == before + 2


def test_a_stopped_worker_or_fork_server_fails_no_call(models):
    worker = psutil.Process(models.pid("c"))
    worker.parent().suspend()
    worker.suspend()
    wait_until(lambda: worker.status() == psutil.STATUS_STOPPED)
    assert models.pid("c") != worker.pid


def test_an_idle_worker_is_replaced_before_a_call_needs_it(models):
    for name in "abcd":
        models.pid(name)
    front = psutil.Process(models.server.process.pid)
    pid, known = models.pid("d"), set(front.children(recursive=True))
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: set(front.children(recursive=True)) - known)
    assert deaths(models, model="", cause="SIGTERM") == 1
    assert models.pid("d") != pid


def test_run_seconds_ends_a_run_inside_one_operator(tmp_path):
    with obedient(tmp_path, "ab", "--workers=1", "--run-seconds=2") as models:
        hanging = models.send("a", HANG)
        wait_until(models.waiting)
        assert models.call("b", 1)["y"] == 2
        with pytest.raises(GraphferryError, match=r"DEADLINE_EXCEEDED.*after 2 s"):
            hanging.result()
        assert not psutil.pid_exists(models.waiting()[0])
        assert models.pid("a") != models.pid("b")
        assert deaths(models) == deaths(models, model="a", cause="overdue") == 1


@pytest.mark.parametrize("in_process", [False, True])
def test_run_seconds_ends_a_loop_and_keeps_its_worker(tmp_path, in_process):
    file = write_model(tmp_path / "count.onnx", COUNTER)
    settings = Settings(file, grpc_port=0, http_port=0, run_seconds=0.5, in_process=in_process)
    with Server(settings) as server, Client(server.grpc_address) as client:
        steps = {"name": "steps", "datatype": "INT64", "shape": [], "data": [FOREVER]}
        assert http_call(server.http_address, "/v2/models/count/infer", {"inputs": [steps]})[0] == 504
        assert client.infer("count", {"steps": np.int64(3)})["total"] == 3
        assert metric(server, "graphferry_worker_deaths_total") == 0
        assert (metric(server, "graphferry_workers") == 0) == in_process


def test_workers_die_with_the_front(tmp_path):
    with pytest.raises(AssertionError), obedient(tmp_path, "a") as models:  # it has not exited cleanly
        models.send("a", HANG)
        wait_until(models.waiting)
        children = psutil.Process(models.server.process.pid).children(recursive=True)
        models.server.process.kill()
    assert models.waiting()[0] in [child.pid for child in children]
    wait_until(lambda: all(map(is_gone, children)))


def test_a_real_crash_of_onnxruntime_and_a_model_whose_file_was_overwritten(tmp_path):
    file = write_model(tmp_path / "divide.onnx", DIVIDE)
    settings = Settings(file, grpc_port=0, http_port=0, poll_seconds=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        write_model(file, DIVIDE.replace("Div(", "Mul("))
        with pytest.raises(GraphferryError, match="SIGFPE"):
            client.infer("divide", {"a": [np.iinfo(np.int64).min], "b": [-1]})
        assert client.infer("divide", {"a": [6], "b": [3]})["y"] == [2]


def test_a_call_that_others_crashes_keep_cutting_short_gets_a_worker_of_its_own(tmp_path, monkeypatch):
    real_run, pids = running.run, []

    def run(turn, *arguments):
        pids.append(turn.worker.pid)
        if turn.worker is turn.subject._worker:  # where other models may be
            with turn.worker.begin("another model"):
                os.kill(turn.worker.pid, signal.SIGSEGV)
                turn.worker.wait()
        return real_run(turn, *arguments)

    monkeypatch.setattr(running, "run", run)
    settings = Settings(write_model(tmp_path / "add.onnx", adder(1)), grpc_port=0, http_port=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        assert client.infer("add", {"x": np.float32([[0, 1]])})["y"].tolist() == [[1, 2]]
        assert len(set(pids)) == 3
        wait_until(lambda: not psutil.pid_exists(pids[-1]))


def test_an_idle_model_needs_no_run_slot_and_a_plugin_may_serve_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "graphferry.server.workers.slots._most_runs", lambda: 0
    )  # as if endless runs held them all
    plugin = tmp_path / "plugin.py"
    plugin.write_text(f"import os\nif os.getpid() == {os.getpid()}: os.mkdir({str(tmp_path / 'once')!r})")
    file = write_model(tmp_path / "add.onnx", adder(1))
    settings = Settings(file, grpc_port=0, http_port=0, plugins=(str(plugin),))
    Registrations(settings.plugins)  # as an earlier server would have
    with Server(settings) as server, Client(server.grpc_address) as client:
        assert client.infer("add", {"x": np.float32([[0, 1]])}, timeout=60)["y"].tolist() == [[1, 2]]


def test_run_seconds_cuts_a_warm_up_short_and_the_version_is_served(tmp_path, monkeypatch):
    monkeypatch.setattr("graphferry.server.workers.worker._GRACE_S", 0)
    plugin = tmp_path / "plugin.py"  # whose warm-up is like an operator that never ends
    plugin.write_text(
        f"import os, signal\nif os.getpid() != {os.getpid()}:\n"
        "    from graphferry.server.workers import child\n"
        "    child.warm_up = lambda model: signal.pause()\n"
    )
    file = write_model(tmp_path / "add.onnx", adder(1))
    settings = Settings(file, grpc_port=0, http_port=0, plugins=(str(plugin),), run_seconds=0.5)
    with Server(settings) as server:
        assert http_call(server.http_address, "/v2/models/add/ready")[0] == 200
        assert metric(server, "graphferry_worker_deaths_total", cause="overdue") == 1


def test_an_errand_gets_all_the_memory_after_a_failure_that_may_hide_a_lack_of_it(tmp_path):
    with closing(pool.Pool(Settings(tmp_path), Budget(4 << 30))) as workers:
        for how in ("crash", "error"):  # protobuf does either
            assert workers.call(fail_once, tmp_path / how, how) == "done"


def test_many_models_share_a_bounded_pool_and_keep_no_threads_or_files(tmp_path):
    for n in range(60):
        write_model(tmp_path / f"add{n}/1/model.onnx", adder(n))
    with serve(tmp_path, "--workers=2") as server, Client(server.grpc_address) as client:
        front = psutil.Process(server.process.pid)
        assert front.num_threads() < 40
        for n in range(60):
            assert client.infer(f"add{n}", {"x": np.float32([[0, 1]])})["y"].tolist() == [[n, n + 1]]
        assert front.num_fds() < 60
        wait_until(lambda: len(front.children(recursive=True)) == 3)  # with the fork server
        assert "onnxruntime_pybind" not in str(front.memory_maps())


def test_only_a_stream_of_crashes_makes_a_model_wait(monkeypatch):
    now = 0
    monkeypatch.setattr(crashes, "monotonic", lambda: now)
    history = crashes.Crashes()
    for _ in range(100):  # one bad call a second, which costs two workers, among good ones
        history.back_off()
        history.back_off()
        assert history.pause_s == 0
        history.note_success()
        now += 1
    for _ in range(100):
        history.back_off()
        now += history.pause_s
    assert 190 < now < 200


def test_batches_start_small_after_a_crash(monkeypatch):
    history, sizes = crashes.Crashes(), []
    assert history.most_calls > 10**6
    monkeypatch.setattr(crashes, "monotonic", lambda: len(sizes))
    history.note()
    for _ in range(4):
        sizes.append(history.most_calls)
    assert sizes == [1, 2, 4, 8]


def test_a_model_that_keeps_crashing_backs_off_and_others_are_answered(tmp_path, monkeypatch):
    monkeypatch.setattr(crashes, "_FIRST_PENALTY_S", 1000)
    write_model(tmp_path / "divide/1/model.onnx", DIVIDE)
    write_model(tmp_path / "add/1/model.onnx", adder(1))
    settings = Settings(tmp_path, grpc_port=0, http_port=0, workers=1, drain_seconds=0)
    with Server(settings) as server, Client(server.grpc_address) as client:
        for _ in range(3):
            with pytest.raises(GraphferryError, match="DEADLINE_EXCEEDED"):
                client.infer("divide", {"a": [np.iinfo(np.int64).min], "b": [-1]}, timeout=0.3)
            wait_until(lambda: metric(server, "graphferry_worker_deaths_total"))
            assert client.infer("add", {"x": np.float32([[0, 1]])})["y"].tolist() == [[1, 2]]
        assert metric(server, "graphferry_worker_deaths_total") == 1
