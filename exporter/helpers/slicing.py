"""Slicing and splitting."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.problems import Unsupported
from graphferry.exporter.lowering.value import Value


def slice_axes(
    op: Emitter,
    x: Value,
    axes: Sequence[int],
    starts: Value,
    ends: Value,
    dropped: Sequence[int] = (),
    steps: Value | None = None,
) -> Value:
    """Take `x[start:end:step]` along each axis, then remove the `dropped` axes, now of size 1."""
    y = op.Slice(x, starts, ends, [x.axis(axis) for axis in axes], steps) if axes else x
    return op.Squeeze(y, [x.axis(axis) for axis in dropped]) if dropped else y


def split_evenly(op: Emitter, x: Value, axis: int, count: int) -> list[Value]:
    # ONNX's own even split shortens the last part in silence; explicit sizes fail if they do not add up.
    return split(op, x, axis, op.Expand(op.size(x, axis) / count, [count]))


def split(op: Emitter, x: Value, axis: int, sizes: Value) -> list[Value]:
    """Split into parts of these sizes. One of them may be -1, for all that is left."""
    (count,) = sizes.shape
    if not isinstance(count, int):
        raise Unsupported("needs to know the number of its parts")
    if sizes.constant is None or (sizes.constant < 0).any():
        rest = op.size(x, axis) - op.ReduceSum(op.Max(sizes, 0))
        sizes = op.Where(sizes < 0, rest, sizes)
    return op.several("Split", count, x, sizes, axis=axis)
