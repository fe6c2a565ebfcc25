"""The examples, and the programs that the docs show."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_digit_classifier_is_right_on_unseen_images():
    assert runpy.run_path(str(ROOT / "examples" / "digits.py"))["accuracy"] >= 0.95


@pytest.mark.slow
def test_the_language_model_goes_on_with_the_text_that_it_learned():
    lines = runpy.run_path(str(ROOT / "examples" / "language_model.py"))["lines"]
    assert lines == ["The ferry leaves the island at noon. Gul", "Gulls follow it past the lighthouse, and"]


PAGES = {"docs/programs.md": "models/digits/1/model.onnx", "docs/training.md": "run/step-000000025.gfp"}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_programs_run_one_after_another(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    exec("\n".join(programs), {})
    assert (tmp_path / PAGES[page]).is_file()
