"""How far a model's answers are from those that it gives in float32."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphferry.ir.types import Array, is_float

Answers = Sequence[Mapping[str, Any]]  # for each run, the outputs by name


@dataclass(frozen=True)
class OutputError:
    """The error of one output, over all runs. The figures are of the runs that give float32's shape."""

    # For floats, the root mean square of the differences over that of float32's values. For other dtypes,
    # the share of the elements that differ. None if there was no element to compare.
    relative: float | None
    largest: float | None = None  # difference, of floats
    other_shapes: int = 0  # the number of runs that give another shape

    def __str__(self) -> str:
        parts = []
        if self.relative is not None and self.largest is not None:
            parts.append(f"{_percent(self.relative)} (largest difference {self.largest:.2g})")
        elif self.relative is not None:
            parts.append(f"{_percent(self.relative)} of the elements differ")
        if self.other_shapes:
            parts.append(f"another shape in {_counted(self.other_shapes, 'run')}")
        return ", and ".join(parts) or "no elements to compare"


@dataclass(frozen=True)
class Accuracy:
    """What was measured of an export in `fp16` or `int8`, against the same export in float32."""

    errors: Mapping[str, OutputError] = field(default_factory=dict)  # by output
    runs: int = 0
    on_samples: bool = False  # or else on made-up inputs
    problem: str | None = None  # why there are no `errors`
    quantized: tuple[str, ...] | None = None  # with int8, the layers that are, by their nodes' names
    kept_for_accuracy: tuple[str, ...] = ()  # those that would have been, but for their error

    def __str__(self) -> str:
        lines = []
        if self.quantized is not None:
            lines.append(f"Layers in int8: {len(self.quantized)}")
            if self.kept_for_accuracy:
                lines[0] += f", and {len(self.kept_for_accuracy)} kept in float32 for their error"
        if self.problem:
            return "\n".join([*lines, f"The error is not measured: {self.problem}"])
        inputs = _counted(self.runs, "sample") if self.on_samples else "made-up inputs (real ones: --samples)"
        lines.append(f"Error against float32, on {inputs}:")
        return "\n".join([*lines, *(f"  {name}: {error}" for name, error in self.errors.items())])


def compare(expected: Answers, actual: Answers) -> dict[str, OutputError]:
    return {
        name: _error([(wanted[name], got[name]) for wanted, got in zip(expected, actual, strict=True)])
        for name in expected[0]
    }


def worst(errors: Mapping[str, OutputError], runs: int) -> float:
    """Return the largest relative error. A run of another shape counts as wholly wrong."""
    return max((error.relative or 0) + error.other_shapes / runs for error in errors.values())


def _error(runs: Sequence[tuple[Any, Any]]) -> OutputError:
    pairs: list[tuple[Array, Array]] = []
    other_shapes = 0
    for expected, actual in runs:
        wanted, got = _tensors(expected), _tensors(actual)
        if [x.shape for x in wanted] == [x.shape for x in got]:
            pairs += zip(wanted, got, strict=True)
        else:
            other_shapes += 1
    count = sum(x.size for x, _ in pairs)
    if not count:
        return OutputError(None, None, other_shapes)
    if not is_float(pairs[0][0].dtype):
        return OutputError(sum(int(np.sum(x != y)) for x, y in pairs) / count, None, other_shapes)
    errors, signals, largest = zip(*(_sums_of_floats(x, y) for x, y in pairs), strict=True)
    error, signal = sum(errors), sum(signals)
    relative = math.sqrt(error / signal) if signal else (math.inf if error else 0.0)
    return OutputError(relative, max(largest), other_shapes)


def _sums_of_floats(expected: Array, actual: Array) -> tuple[float, float, float]:
    """Return the sums of the squared differences and of the squared values, and the largest difference."""
    x, y = expected.astype("float64"), actual.astype("float64")
    is_same = (x == y) | (np.isnan(x) & np.isnan(y))
    differences = np.abs(x[~is_same] - y[~is_same])
    differences[np.isnan(differences)] = np.inf
    signal = np.square(x[np.isfinite(x)]).sum()
    return float(np.square(differences).sum()), float(signal), float(differences.max(initial=0))


def _tensors(output: Any) -> list[Array]:
    """An output may also be a sequence, a map, or an optional that is empty."""
    if isinstance(output, list):
        return [tensor for item in output for tensor in _tensors(item)]
    if isinstance(output, dict):
        return [np.array(list(output.values()))]
    return [] if output is None else [np.asarray(output)]


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{100 * share:.0f}%"


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
