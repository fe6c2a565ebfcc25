"""Work along an axis in a logarithmic number of rounds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.control_flow import Results, loop


def doubling(
    op: Emitter, size: Value, state: Sequence[Value], step: Callable[..., Sequence[Value]]
) -> Sequence[Value]:
    """Apply `step(reach, *state)` for a reach of 1, 2, 4... while that is less than `size`."""
    if size.constant is not None:
        for power in range(max(int(size.constant) - 1, 0).bit_length()):
            state = step(op.constant(2**power), *state)
        return state

    def body(values: Results) -> Results:
        reach, *current = cast(Sequence[Value], values)
        return [reach * 2 < size, reach * 2, *step(reach, *current)]

    return cast(Sequence[Value], loop(op, size > 1, [op.constant(1), *state], body)[1:])


def running(
    op: Emitter,
    parts: Sequence[Value],
    axis: int,
    combine: Callable[[Sequence[Value], Sequence[Value]], Sequence[Value]],
    neutral: Sequence[float],
    *,
    exclusive: bool = False,
    reverse: bool = False,
) -> Sequence[Value]:
    """Combine each element with all before it. An element has a number in each of `parts`."""
    axis, size = parts[0].axis(axis), op.size(parts[0], axis)
    positions = op.Range(0, size, 1)

    def earlier(state: Sequence[Value], distance: Value | int) -> list[Value]:
        source = positions + distance if reverse else positions - distance
        inside = op.Reshape((source >= 0) & (source < size), [-1] + [1] * (parts[0].rank - 1 - axis))
        source = op.Where((source >= 0) & (source < size), source, 0)
        pairs = zip(state, neutral, strict=True)
        return [op.Where(inside, op.Gather(part, source, axis=axis), nothing) for part, nothing in pairs]

    start = earlier(parts, 1) if exclusive else parts
    return doubling(op, size, start, lambda reach, *state: combine(state, earlier(state, reach)))


def count_before(op: Emitter, rows: Value, values: Value, *, or_equal: bool) -> Value:
    """Return, for each value, how many elements of its sorted row are less. One vector may serve all."""
    size = op.size(rows, -1)
    low = op.Expand(0, op.Shape(values))

    def halve(_: Value, low: Value, high: Value) -> list[Value]:
        middle = (low + high) / 2
        probe = op.Min(middle, size - 1)
        element = op.Gather(rows, probe) if rows.rank == 1 else op.GatherElements(rows, probe, axis=-1)
        is_before = (element <= values if or_equal else element < values) & (middle < high)
        return [op.Where(is_before, middle + 1, low), op.Where(is_before, high, middle)]

    return doubling(op, size + 1, [low, low + size], halve)[0]
