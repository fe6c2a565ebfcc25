"""examples/fine_tune.py"""

import runpy
from pathlib import Path

import numpy as np

import graphferry

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_served_model_knows_the_new_digits_and_only_its_old_head_is_as_it_was():
    done = runpy.run_path(str(EXAMPLES / "fine_tune.py"))
    assert done["accuracy"] >= 0.95
    before = graphferry.load(EXAMPLES / "digits_0_to_4.keras", trainable=True).parameters()
    kept = [w.name for w in before if np.array_equal(w.numpy(), done["program"][w.name].numpy())]
    assert (len(before), sorted(kept)) == (8, ["scores/bias", "scores/kernel"])
