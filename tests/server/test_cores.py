import os
import threading

import pytest

from graphferry.server.core.cores import Cores
from graphferry.server.machine import usable_cores
from support.serving import PATIENCE_S, wait_until


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("2:cpu,cpuacct:/outside", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        ("3:cpuset:/\n2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_smaller_of_mask_and_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_a_wide_run_waits_for_its_cores_and_is_not_overtaken(monkeypatch):
    monkeypatch.setattr("graphferry.server.core.cores._PATIENCE_S", PATIENCE_S)
    cores, turns = Cores(4), []

    def run(count):
        cores.take(count)
        turns.append(count)
        cores.give_back(count)

    cores.take(3)
    threads = [threading.Thread(target=run, args=[count]) for count in (4, 1)]
    for waiting, thread in enumerate(threads, 1):
        thread.start()
        wait_until(lambda waiting=waiting: len(cores._line) == waiting)
    assert turns == []
    cores.give_back(3)
    for thread in threads:
        thread.join()
    assert turns == [4, 1]
