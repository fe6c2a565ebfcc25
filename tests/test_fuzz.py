"""A short, seeded run of fuzz.py."""

import pytest

import fuzz


@pytest.mark.parametrize("reader", fuzz.READERS)
def test_a_damaged_file_is_read_or_refused(reader):
    assert {fuzz.try_one(reader, seed) for seed in range(120)} == {True, False}
