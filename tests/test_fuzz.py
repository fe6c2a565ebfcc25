"""A short, seeded run of fuzz.py."""

import pytest

from support.fuzzing import GROUPS, TARGETS, configs, try_one

SLOW = [*configs.TARGETS, "tensorflow-text"]  # each case is an export and a run
TOO_SLOW = ["onnx-operators"]  # the onnx package takes seconds to make its models


@pytest.mark.parametrize("target", [target for target in TARGETS if target not in SLOW + TOO_SLOW])
def test_damaged_input_is_accepted_or_refused(target):
    cases = 20 if target in GROUPS["pipelines"] + GROUPS["outlines"] else 120
    assert {try_one(target, seed) for seed in range(cases)} == {True, False}


@pytest.mark.parametrize("target", SLOW)
def test_damaged_input_is_refused_until_some_runs(target):
    assert any(try_one(target, seed) for seed in range(60))
