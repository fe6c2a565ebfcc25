"""How far an export's answers are from its framework's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphferry.ir.types import Array
from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.runner import Runner
from graphferry.samples.compare import difference
from graphferry.samples.file import Run


class Tolerance(NamedTuple):
    rtol: float
    atol: float


@dataclass(frozen=True)
class Comparison:
    name: str
    shape: tuple[int, ...]
    largest_error: float | None  # None for text, or where the shapes differ
    problem: str | None


def compare(run: Run, runner: Runner, tolerance: Tolerance) -> list[Comparison]:
    try:
        answers = runner.run(list(run.outputs), run.inputs)
    except RuntimeFailure as error:
        return [
            Comparison(name, x.shape, None, f"is not computed: {error}") for name, x in run.outputs.items()
        ]
    return [
        compared(name, x, answer, tolerance)
        for (name, x), answer in zip(run.outputs.items(), answers, strict=True)
    ]


def compared(name: str, expected: Array, actual: Array, tolerance: Tolerance) -> Comparison:
    problem = difference({name: expected}, {name: actual}, *tolerance)
    error = None
    if expected.dtype.kind in "biuf" and np.shape(actual) == expected.shape:
        with np.errstate(invalid="ignore"):  # equal infinities
            error = float(np.fmax.reduce(np.abs(actual.astype(float) - expected).ravel(), initial=0))
    return Comparison(name, expected.shape, error, problem and problem.removeprefix(f"output {name!r} "))
