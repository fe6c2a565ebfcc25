"""A short, seeded run of fuzz.py."""

import pytest

from support.fuzzing import GROUPS, TARGETS, configs, models, try_one
from support.fuzzing.bodies import echo

SLOW = [*configs.TARGETS, "tensorflow-text"]  # each case is an export and a run
TOO_SLOW = ["onnx-operators"]  # the onnx package takes seconds to make its models


@pytest.fixture(scope="module", autouse=True)
def stop_the_server():
    yield
    echo.stop()


@pytest.mark.parametrize("target", [target for target in TARGETS if target not in SLOW + TOO_SLOW])
def test_damaged_input_is_accepted_or_refused(target):
    cases = 120 if target in models.TARGETS else 20 if target in GROUPS["pipelines"] else 30
    assert {try_one(target, seed) for seed in range(cases)} == {True, False}


@pytest.mark.parametrize("target", SLOW)
def test_damaged_input_is_refused_until_some_runs(target):
    assert any(try_one(target, seed) for seed in range(60))
