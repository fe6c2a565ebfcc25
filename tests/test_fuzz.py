"""A short, seeded run of fuzz.py."""

import pytest

from support.fuzzing import GROUPS, TARGETS, try_one


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_input_is_accepted_or_refused(target):
    cases = 20 if target in GROUPS["pipelines"] else 120
    assert {try_one(target, seed) for seed in range(cases)} == {True, False}
