"""Two runtimes round a quantized model's results differently, though neither is at fault."""

from __future__ import annotations

import decimal
from collections.abc import Mapping, Sequence

import numpy as np

from graphferry.ir.types import Array
from graphferry.samples.compare import may_be_levels
from graphferry.samples.file import Run
from graphferry.verification.comparison import Comparison

Steps = Mapping[str, float | None]  # as in a `ReferenceJob`

_STEPS_OF_ONE_OPERATOR = 2
_SHARE_OF_DYNAMIC_RANGE = 0.05  # of the largest result. The rounding of all its operands adds up in each.


def allowance(steps: Steps, name: str, expected: Array) -> float:
    """Return how far rounding may take one operator's result, given the same operands."""
    step = steps.get(name, 0)
    if step is None:
        return _SHARE_OF_DYNAMIC_RANGE * float(np.abs(expected).max(initial=0))
    return _STEPS_OF_ONE_OPERATOR * step


def advice(runs: Sequence[Run], comparisons: Sequence[Sequence[Comparison]]) -> str:
    """Say why the outputs may differ, and which flags would accept them."""
    errors, exact = [], {}
    for run, row in zip(runs, comparisons, strict=True):
        for output in row:
            if output.problem and output.largest_error and np.isfinite(output.largest_error):
                expected = run.outputs[output.name]
                if expected.dtype.kind == "f" or may_be_levels(expected):
                    errors.append(output.largest_error)
                else:
                    exact[output.name] = expected.dtype
    lines = [
        "The model is quantized, so a layer's result may be rounded to the next level, and later layers pass "
        "that on.",
        "Random inputs can magnify it, so judge it on your own:  --data FILE.npz",
    ]
    if errors:
        upwards = decimal.Context(prec=2, rounding=decimal.ROUND_UP)
        lines.append(f"To accept these differences:  --atol {upwards.create_decimal(max(errors)):f}")
    lines += [
        f"{name!r} is {dtype}, which no tolerance covers. Compare the scores behind it:  --outputs NAME"
        for name, dtype in exact.items()
    ]
    return "\n".join(lines)
