"""Carrying a state along the first axis of a tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import onnx_ir

from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.types import Type

# (state, one slice) -> (the next state, which keeps its shapes; this step's results)
Step = Callable[[Sequence[Value], Value], tuple[Sequence[Value], Sequence[Value]]]
Cell = Callable[..., Sequence[Value]]  # (one slice, *states) -> the next states


def scan(op: Emitter, state: Sequence[Value], x: Value, step: Step) -> list[Value]:
    """Run `step` on each slice of `x`, and return each of its results, stacked."""
    state_types = [value.type.without_value() for value in state]
    parameters = [op.value(op.graph.parameter(t)) for t in (*state_types, Type(x.dtype, x.shape[1:]))]
    with op.graph.nested() as nodes:
        following, results = step(parameters[:-1], parameters[-1])
    body = op.graph.subgraph(nodes, [parameter.handle for parameter in parameters], [*following, *results])
    attributes = [onnx_ir.AttrGraph("body", body), onnx_ir.AttrInt64("num_scan_inputs", 1)]
    stacked = [Type(value.dtype, (x.shape[0], *value.shape)) for value in results]
    return op.with_types("Scan", [*state, x], attributes, [*state_types, *stacked])[len(state) :]


def all_states(op: Emitter, x: Value, first_states: Sequence[Value], cell: Cell) -> list[Value]:
    """Return each state after each step."""

    def step(states: Sequence[Value], row: Value) -> tuple[Sequence[Value], Sequence[Value]]:
        following = cell(row, *states)
        return following, following

    return scan(op, first_states, x, step)
