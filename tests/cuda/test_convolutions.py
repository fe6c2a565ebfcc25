"""The choice of cuDNN's search, on timings that are made up."""

import pytest

from graphferry.runtime.cuda import convolutions
from graphferry.runtime.cuda.convolutions import Timing, exhaustive_pays

HEURISTIC = Timing(plans_s=0.02, run_s=0.010)


@pytest.mark.parametrize(
    ("exhaustive", "shapes_vary", "pays"),
    [
        (Timing(0.6, 0.008), False, True),
        (Timing(0.6, 0.008), True, False),
        (Timing(0.03, 0.005), True, True),
        (Timing(0.6, 0.0098), False, False),  # which may be noise
        (Timing(0.6, 0.012), False, False),
        (Timing(3, 0.005), False, False),  # The sizes could not be warmed up in time.
    ],
)
def test_the_decision(exhaustive, shapes_vary, pays):
    assert exhaustive_pays(HEURISTIC, exhaustive, shapes_vary=shapes_vary, most_plans_s=2) == pays


def test_a_run_takes_its_least_time_and_plans_what_the_first_adds(monkeypatch):
    spent = []
    monkeypatch.setattr(convolutions, "perf_counter", lambda: sum(spent))

    def lasting(*seconds):
        durations = iter(seconds)
        return lambda: spent.append(next(durations, 9))

    assert convolutions.timings([lasting(20, 50, 4), lasting(100, 3)]) == [Timing(16, 4), Timing(97, 3)]
