"""A worker's part of the budget, when one run uses a grant that was made for another."""

import math
import subprocess
import sys

import pytest

from graphferry.server.core.memory import Budget
from graphferry.server.workers.allowance import ALL, Allowance, Grants

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")

MIB = 1 << 20
ALLOCATOR = """
import mmap, sys
for line in sys.stdin:
    untouched = mmap.mmap(-1, int(line), mmap.MAP_PRIVATE)
    print(flush=True)
"""


def test_pages_that_another_run_has_yet_to_touch_stay_charged_until_it_lets_go():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", ALLOCATOR], bufsize=0, **pipes) as worker:

        def hold(size):
            worker.stdin.write(b"%d\n" % size)
            assert worker.stdout.readline()

        hold(1)
        grants = Grants(budget := Budget(1024 * MIB), reclaim=lambda: None)
        allowance = Allowance(worker.pid, grants, has_other_runs=lambda: True)
        allowance.measure()
        free = budget.free
        assert not allowance.wait_for_other_runs(deadline=math.inf)  # so a run that failed needs too much

        with allowance.grant(ALL):
            hold(600 * MIB)
        assert budget.free < free - 599 * MIB
        assert not allowance.wait_for_other_runs(deadline=0)
        assert grants.are_contested  # so a run in another worker tries again too

        hold(1)
        assert allowance.wait_for_other_runs(deadline=math.inf)
        assert budget.free > free - MIB
        assert not grants.are_contested


def test_a_grant_of_all_is_worth_another_try_if_another_grant_was_open(monkeypatch):
    monkeypatch.setattr("graphferry.server.workers.allowance._SHORT_PATIENCE_S", 0)
    grants = Grants(Budget(1024 * MIB), reclaim=lambda: None)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as worker:
        allowance = Allowance(worker.pid, grants, has_other_runs=lambda: False)
        with grants.turn(1 / 2), allowance.grant(ALL):
            pass
        assert allowance.wait_for_other_runs(deadline=math.inf)
        assert not allowance.wait_for_other_runs(deadline=0)
        with allowance.grant(ALL):
            pass
        assert not allowance.wait_for_other_runs(deadline=math.inf)
