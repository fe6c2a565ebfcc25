"""Failing a run, in standard operators. A check gives an int64 0, which `after` makes a value wait for."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, scopes
from graphferry.ir.building.builder import single
from graphferry.ir.variable import Variable


def check(condition: Variable | bool, message: str) -> Variable:
    """Fail the run with `message` unless every element of `condition` is true.

    As any operator, it runs only if something needs its result: give that to `control_dependencies`.
    """
    with builder.program_of([condition]):
        holds = condition if isinstance(condition, Variable) else builder.constant(condition)
        if holds.dtype != "bool" or not isinstance(message, str):
            raise GraphferryError(f"a check takes bools and a message, not {holds.type} and {message!r:.80}")
        return all_of([holds], f"a check failed: {message}")


def all_of(conditions: Sequence[Variable], otherwise: str) -> Variable:
    """Return a scalar 0, or fail the run unless the conditions are true throughout."""
    counts = [single("ReduceSum", single("Cast", ~holds, to="int64"), keepdims=0) for holds in conditions]
    faults = sum(counts[1:], counts[0])
    zero = fail_unless_zero(faults, builder.constant(0), otherwise)
    size = single("Unsqueeze", zero + faults + 1, [0])  # With `zero`, inference cannot refuse it first.
    with scopes.changed(path=_on_one_line(otherwise)):  # for onnxruntime alone, whose CUDA Gather never fails
        return single("ReduceSum", single("Reshape", zero, size), keepdims=0)


def fail_unless_zero(faults: Variable, x: Variable, message: str) -> Variable:
    """Return `x`, or fail the run unless the scalar `faults` is 0.

    ONNX has no assertion, so this gathers out of range. The runtime's error names the node that failed,
    and that name is the message.
    """
    rows = single("Unsqueeze", x, [0])
    with scopes.changed(path=_on_one_line(message)):
        return single("Gather", rows, faults)


def after(zero: Variable, x: Variable) -> Variable:
    """Return a copy of `x` that no optimizer can compute before the scalar `zero`."""
    return single("Gather", single("Unsqueeze", x, [0]), zero)


def same_sizes(a: Variable, b: Variable) -> Variable:
    """Compare the first axes. Inference would take sizes of one name for equal, but it does not subtract."""
    return single("Shape", a, end=1) - single("Shape", b, end=1) == 0


def _on_one_line(message: str) -> str:
    return " ".join(message.split())
