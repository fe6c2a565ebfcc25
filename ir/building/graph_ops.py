"""The four ONNX operators that hold graphs. Here they take Python functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphferry.ir.building import builder, control_flow
from graphferry.ir.building.builder import single
from graphferry.ir.variable import Variable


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
        last_values, stacks = _counted_loop(trip_count, cond, values, stacks, body)
        stacked = [single("ConcatFromSequence", stack, axis=0, new_axis=1) for stack in stacks]
        return last_values + stacked


def scan(
    *values: Any, body: Callable[..., Sequence[Any]], num_scan_inputs: int, scan_dtypes: Sequence[Any] = ()
) -> list[Variable]:
    """ONNX's Scan over first axes. `body(*state, *rows)` returns (*state, *scanned), as for `loop`."""
    state = values[:-num_scan_inputs]
    inputs = values[-num_scan_inputs:]

    def step(i: Variable, *current: Variable) -> list[Any]:
        rows = [single("Gather", x, i) for x in inputs]
        return [True, *control_flow.as_list(body(*current, *rows))]

    row_count = single("Gather", single("Shape", inputs[0]), 0)
    return loop(row_count, None, *state, body=step, scan_dtypes=scan_dtypes)


def sequence_map(sequence: Variable, *, body: Callable[[Variable], Variable], dtype: Any = None) -> Variable:
    """ONNX's SequenceMap, for one sequence. `dtype` is that of the results, if it is not the sequence's."""

    def step(i: Variable) -> list[Any]:
        return [True, body(single("SequenceAt", sequence, i))]

    with builder.program_of([sequence]):
        empty = single("SequenceEmpty", dtype=sequence.dtype if dtype is None else dtype)
        count = single("SequenceLength", sequence)
        _, (mapped,) = _counted_loop(count, None, [], [empty], step)
        return mapped


def _counted_loop(
    limit: Any,
    cond: Any,
    values: Sequence[Any],
    stacks: Sequence[Variable],
    body: Callable[..., Sequence[Any]],
) -> tuple[list[Variable], list[Variable]]:
    """Return the last values, and `stacks`: tensor arrays that each collect one further result of `body`."""
    carried = len(values)

    def goes_on(i: Variable, condition: Any) -> Variable:
        is_below_limit = single("Identity", True) if limit is None else i < limit
        return is_below_limit if cond is None else is_below_limit & condition

    def step(i: Variable, *state: Variable) -> list[Any]:
        condition, *results = body(i, *state[:carried])
        next_i = i + 1
        next_condition = goes_on(next_i, condition)
        scanned = zip(state[carried:], results[carried:], strict=True)
        grown_stacks = [single("SequenceInsert", stack, item) for stack, item in scanned]
        return [next_condition, next_i, *results[:carried], *grown_stacks]

    zero = builder.constant(0)
    _, *last_state = control_flow.repeat(goes_on(zero, cond), [zero, *values, *stacks], step)
    return last_state[:carried], last_state[carried:]
