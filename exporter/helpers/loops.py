"""Loops whose number of rounds is known when they start."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from graphferry.exporter.lowering.control_flow import Results, loop
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.value import Value


def counted(
    op: Emitter, count: Value, state: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    """Apply `step(i, *state)` for each i below `count`."""

    def body(values: Results) -> Results:
        i, *current = cast(Sequence[Value], values)
        return [i + 1 < count, i + 1, *step(i, *current)]

    return cast(Sequence[Value], loop(op, count > 0, [op.constant(0), *state], body)[1:])
