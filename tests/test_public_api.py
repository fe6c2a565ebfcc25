"""The public surface is what tests/public_api.yaml lists. See docs/development.md."""

import copy
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

TOOL = Path(__file__).parents[1] / "tools" / "public_api.py"
LISTED = yaml.safe_load(Path(__file__).with_name("public_api.yaml").read_text())


@pytest.fixture(scope="module")
def compare():
    return runpy.run_path(str(TOOL))["compare"]


def test_nothing_is_broken_and_every_addition_is_listed():
    # In a process of its own, since other tests register ops and start servers.
    result = subprocess.run([sys.executable, TOOL], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_each_function_and_class_has_a_summary():
    lacking = [
        name
        for name, facts in (LISTED["python"] | LISTED["returned"]).items()
        if facts.keys() & {"kind", "parameters"} and "summary" not in facts
    ]
    assert [name for name in lacking if not name.startswith("graphferry.ir.ops.")] == []


@pytest.mark.parametrize(
    ("parameters", "is_break"),
    [
        ("a, b=1, *, c=2, d=3, e=4", False),
        ("a, b=1, e=4, *, c=2, d=3", False),
        ("a, b=1, *, e=4, c=2, d=3, **rest", False),
        ("a, b=1, *, c=2, d=3, e", True),
        ("a, e=4, b=1, *, c=2, d=3", True),
        ("x, b=1, *, c=2, d=3", True),
        ("a, b=True, *, c=2, d=3", True),
        ("a, *, b=1, c=2, d=3", True),
        ("a, /, b=1, *, c=2, d=3", True),
        ("a, b=1, *, d=3, c=2", True),
        ("a, b=1, *, c=2", True),
    ],
)
def test_only_an_optional_parameter_that_moves_no_other_is_an_addition(compare, parameters, is_break):
    listed = {"python": {"f": {"parameters": "a, b=1, *, c=2, d=3"}}}
    breaks, additions = compare(listed, {"python": {"f": {"parameters": parameters}}})
    assert (len(breaks), len(additions)) == ((1, 0) if is_break else (0, 1))


@pytest.mark.parametrize("section", LISTED)
def test_a_missing_entry_is_a_break_and_a_new_one_an_addition(compare, section):
    fewer = copy.deepcopy(LISTED)
    name, _ = fewer[section].popitem()
    assert compare(LISTED, fewer) == ([f"{name} is gone ({section})"], [])
    assert compare(fewer, LISTED) == ([], [f"{name} is new ({section})"])


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        ({"choices": ["auto", "cpu", "cuda", "tpu"]}, False),
        ({"spellings": ["-d", "--device"]}, False),
        ({"choices": ["auto", "cpu"]}, True),
        ({"default": "cpu"}, True),
        ({"required": True}, True),
        ({"variable": "GRAPHFERRY_SERVE_DEVICE"}, True),
    ],
)
def test_a_flag_may_only_accept_more(compare, change, is_break):
    changed = copy.deepcopy(LISTED)
    changed["commands"]["graphferry serve --device"] |= change
    breaks, additions = compare(LISTED, changed)
    assert (len(breaks), len(additions)) == ((1, 0) if is_break else (0, 1))
