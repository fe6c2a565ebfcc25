"""Moving and adding axes."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import static


def channels_first(op: Emitter, x: Value, channels_last: bool, compute: Callable[[Value], Value]) -> Value:
    """Run `compute` on a channels-first view of `x`. onnxruntime cancels neighbouring transposes."""
    if not channels_last or x.rank < 3:
        return compute(x)
    spatial = range(1, x.rank - 1)
    y = compute(op.Transpose(x, perm=[0, x.rank - 1, *spatial]))
    return op.Transpose(y, perm=[0, *(axis + 1 for axis in spatial), 1])


def with_trailing_axes(op: Emitter, x: Value, count: int) -> Value:
    """Append axes of size 1, so that `x` broadcasts against earlier axes of another tensor."""
    return op.Unsqueeze(x, list(range(-count, 0))) if count > 0 else x


def swap_last_axes(op: Emitter, x: Value) -> Value:
    return op.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2]) if x.rank > 1 else x


def merge_axes(op: Emitter, x: Value, start: int, stop: int) -> Value:
    """Make one axis of the axes from `start` up to `stop`."""
    if stop == start + 1:
        return x
    if (start, stop) == (1, x.rank):
        return op.Flatten(x, axis=1)
    if (rest := static(x.shape[start:])) is not None and all(rest):
        return op.Reshape(x, [*[0] * start, math.prod(rest[: stop - start]), *rest[stop - start :]])
    # The product, not -1, which is ambiguous when another axis is empty.
    merged = op.ReduceProd(op.Shape(x, start=start, end=stop), keepdims=1)
    return op.reshape(x, op.Shape(x, end=start), merged, op.Shape(x, start=stop))


def along(op: Emitter, vector: Value, axis: int, rank: int) -> Value:
    """Shape a vector so that it broadcasts along one axis of a tensor of that rank."""
    return with_trailing_axes(op, vector, rank - 1 - axis)


def moved(op: Emitter, x: Value, source: int, destination: int) -> Value:
    """Move one axis, and keep the order of the others."""
    order = [axis for axis in range(x.rank) if axis != x.axis(source)]
    order.insert(x.axis(destination), x.axis(source))
    return x if order == sorted(order) else op.Transpose(x, perm=order)


def with_size(op: Emitter, x: Value, axis: int, size: Value | int) -> Value:
    """Return the shape of `x`, with another size for one axis."""
    return op.ints(op.Shape(x, end=axis), size, op.Shape(x, start=axis + 1))
