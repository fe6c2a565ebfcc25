"""The two halves of PaddleOCR's `inference.yml`: the steps before a model, and the head after it."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Step, Table, bind_all, bind_named


def bound_steps(config: Setting, table: Table, needed: Sequence[str]) -> list[Step]:
    """Return the steps. Each may come once, in the table's order, which is the only one that the zoo runs."""
    listed = config["PreProcess"]["transform_ops"]
    steps = bind_all(listed, table)
    names = [step.name for step in steps]
    if missing := [name for name in needed if name not in names]:
        raise listed.error(f"the step {missing[0]} is missing")
    if names != [name for name in table if name in names]:
        raise listed.error(f"each step may come once, in this order: {', '.join(table)}")
    return steps


def bound_head(config: Setting, role: str, table: Table) -> Step:
    """Return the `PostProcess` of a model that is to be the detector, the recogniser or the classifier."""
    head = config["PostProcess"]
    if (name := head["name"].read(str)) not in table:
        raise head["name"].error(f"the {role}'s head must be {' or '.join(table)}, not {name!r:.60}")
    return bind_named(name, head, table, ignored=["name"])
