"""Slicing and splitting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphferry.exporter.composites.tensor.indexing import length
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.sizes import sizes_in

END, BEFORE_START = 2**63 - 1, -(2**63)  # where a slice stops that runs to the end, forwards and backwards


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


def python_ends(
    op: Emitter, x: Value, axes: Sequence[int], starts: Value, ends: Value, steps: Value
) -> Value:
    """Return the ends with which ONNX's Slice takes what Python's does. They differ only going backwards."""
    if steps.constant is not None and (steps.constant > 0).all():
        return ends
    backwards = op.Min(ends, 2**31 - 2)  # onnxruntime reads the highest int32 and int64 as "all the way"
    if starts.constant is None or (starts.constant < -1).any():
        # From before the first element there is nothing to take; ONNX would start at that element.
        backwards = op.Where(starts < -op.Gather(op.Shape(x), axes), 0, backwards)
    return op.Where(steps < 0, backwards, ends)


def crop(op: Emitter, x: Value, starts: Value, sizes: Value) -> Value:
    """Take a box. A size of -1 runs to the end of its axis."""
    if sizes.shape == (0,):
        return x
    wanted, first = sizes_in(sizes.type), sizes_in(starts.type)
    ends = op.Where(sizes < 0, END, starts + sizes)
    if wanted is None or first is None:
        return op.Slice(x, starts, ends)
    axes = [axis for axis, cut in enumerate(zip(first, wanted, strict=True)) if cut != (0, -1)]
    y = op.Slice(x, op.Gather(starts, axes), op.Gather(ends, axes), axes) if axes else x
    # A box that does not fit is an error in the frameworks, so its sizes hold wherever it starts.
    inferred = y.type.shape or (None,) * len(wanted)
    shape = (a if b in (None, -1) or isinstance(a, int) else b for a, b in zip(inferred, wanted, strict=True))
    return replace(y, type=replace(y.type, shape=tuple(shape)))


def flip(op: Emitter, x: Value, axes: Value) -> Value:
    if axes.shape == (0,):
        return x
    backwards = op.Expand(-1, op.Shape(axes))
    y = op.Slice(x, backwards, op.Expand(BEFORE_START, op.Shape(axes)), axes, backwards)
    return replace(y, type=replace(y.type, shape=x.type.shape))


def unstack(op: Emitter, x: Value, axis: int, count: int) -> list[Value]:
    if count == 0:
        return []
    if _is_shape(x):
        return [op.Gather(x, i) for i in range(count)]
    return [op.Squeeze(part, [axis]) for part in split(op, x, axis, op.ints([1] * count))]


def split_evenly(op: Emitter, x: Value, axis: int, count: int) -> list[Value]:
    # ONNX's own even split shortens the last part in silence; explicit sizes fail if they do not add up.
    return split(op, x, axis, op.Expand(op.size(x, axis) / count, [count]))


def split(op: Emitter, x: Value, axis: int, sizes: Value) -> list[Value]:
    """Split into parts of these sizes. One of them may be -1, for all that is left."""
    count = length(sizes, "sizes")
    if sizes.constant is None or (sizes.constant < 0).any():
        rest = op.size(x, axis) - op.ReduceSum(op.Max(sizes, 0))
        sizes = op.Where(sizes < 0, rest, sizes)
    if _is_shape(x) and sizes.constant is not None:
        ends = sizes.constant.cumsum()
        return [op.Slice(x, [end - size], [end], [0]) for size, end in zip(sizes.constant, ends, strict=True)]
    return op.several("Split", count, x, sizes, axis=axis)


def _is_shape(x: Value) -> bool:
    """What is known of a shape's elements survives Gather and Slice, but not Split."""
    return x.type.sizes is not None and x.rank == 1
