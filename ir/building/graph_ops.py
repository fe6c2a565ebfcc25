"""The four ONNX operators that hold graphs. Here they take Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphferry.ir.building import builder, control_flow
from graphferry.ir.building.builder import single
from graphferry.ir.variable import Variable


def _many(returned: Any) -> list[Any]:
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def if_(cond: Variable, *, then_branch: Callable[[], Any], else_branch: Callable[[], Any]) -> Any:
    """ONNX's If: the same as `ir.cond`."""
    return control_flow.cond(cond, then_branch, else_branch)


def loop(
    trip_count: Variable | int | None,
    cond: Variable | bool | None,
    *values: Any,
    body: Callable[..., Sequence[Any]],
    scan_dtypes: Sequence[Any] = (),
) -> list[Variable]:
    """ONNX's Loop. `body(i, *values)` returns (condition, *values, *scanned).

    There is one scanned value for each of `scan_dtypes`. Each is stacked over the steps, of which
    there must then be at least one.
    """
    with builder.program_of([trip_count, cond, *values]):
        stacks = [single("SequenceEmpty", dtype=dtype) for dtype in scan_dtypes]
        results = _counted(trip_count, cond, [*values, *stacks], len(values), body)
        stacked = (
            single("ConcatFromSequence", stack, axis=0, new_axis=1) for stack in results[len(values) :]
        )
        return [*results[: len(values)], *stacked]


def scan(
    *values: Any, body: Callable[..., Sequence[Any]], num_scan_inputs: int, scan_dtypes: Sequence[Any] = ()
) -> list[Variable]:
    """ONNX's Scan over first axes. `body(*state, *rows)` returns (*state, *scanned), as for `loop`."""
    state, inputs = values[:-num_scan_inputs], values[-num_scan_inputs:]

    def step(i: Variable, *current: Variable) -> list[Any]:
        return [True, *_many(body(*current, *(single("Gather", x, i) for x in inputs)))]

    return loop(
        single("Gather", single("Shape", inputs[0]), 0), None, *state, body=step, scan_dtypes=scan_dtypes
    )


def sequence_map(sequence: Variable, *, body: Callable[[Variable], Variable], dtype: Any = None) -> Variable:
    """ONNX's SequenceMap, for one sequence. `dtype` is that of the results, if it is not the sequence's."""
    with builder.program_of([sequence]):
        empty = single("SequenceEmpty", dtype=sequence.dtype if dtype is None else dtype)
        count = single("SequenceLength", sequence)
        return _counted(count, None, [empty], 0, lambda i: [True, body(single("SequenceAt", sequence, i))])[0]


def _counted(
    limit: Any, cond: Any, values: Sequence[Any], carried: int, body: Callable[..., Sequence[Any]]
) -> list[Variable]:
    """Run `body`; the values after the first `carried` are tensor arrays that collect its extra results."""

    def goes_on(i: Variable, wanted: Any) -> Variable:
        allowed = single("Identity", True) if limit is None else i < limit
        return allowed if cond is None else allowed & wanted

    def step(i: Variable, *state: Variable) -> list[Any]:
        wanted, *results = body(i, *state[:carried])
        grown = (
            single("SequenceInsert", *pair) for pair in zip(state[carried:], results[carried:], strict=True)
        )
        return [goes_on(following := i + 1, wanted), following, *results[:carried], *grown]

    zero = builder.constant(0)
    return control_flow.repeat(goes_on(zero, cond), [zero, *values], step)[1:]
