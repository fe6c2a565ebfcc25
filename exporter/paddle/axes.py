"""How Paddle names axes and ranges, for reductions, shapes and slices."""

from collections.abc import Sequence

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import slicing
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import release
from graphferry.ir.types import Kind


def over(
    op: Emitter, x: Value, axes: Value | Sequence[int] | None, keepdim: bool, reduce_all: bool = False
) -> Over:
    """To Paddle, no axes means all of them, and a scalar has the axes 0 and -1."""
    if axes is None or reduce_all or x.type.shape == ():
        return Over(op, None, keepdim)
    axes = op.ints(axes)
    if axes.type.element_count is None:
        raise Unsupported("needs to know how many axes it reduces", "Fix the inputs' shapes:  --shape NAME=2")
    return Over(op, axes if axes.type.element_count else None, keepdim)


def with_batch_size(op: Emitter, shape: Sequence[int], like: Value, source: int, destination: int) -> Value:
    """Return `shape`, with the size of one axis of `like` in one place."""
    return op.ints(shape[:destination], op.size(like, source), shape[destination + 1 :])


def slice_with_steps(
    op: Emitter,
    x: Value,
    starts: Value,
    ends: Value,
    steps: Value,
    *,
    axes: list[int],
    decrease_axis: list[int] | None = None,
) -> Value:
    if x.type.kind is Kind.TENSOR_ARRAY:
        raise Unsupported("slices a tensor array")
    if decrease_axis:
        is_index = op.constant([axis in decrease_axis for axis in axes], "bool")
        ends, steps = (
            op.Where(is_index, op.Where(op.Equal(starts, -1), 2**62, starts + 1), ends),
            op.Where(is_index, 1, steps),
        )
    if release(op) < (3, 0):  # Going backwards, an end of -1, and no other, passed the first element.
        backwards = op.Where(op.Equal(ends, -1), -(2**62), op.Max(ends, -op.Gather(op.Shape(x), axes)))
        ends = op.Where(steps < 0, backwards, ends)
    else:
        ends = slicing.python_ends(op, x, axes, starts, ends, steps)
    return slicing.slice_axes(op, x, axes, starts, ends, decrease_axis or (), steps)
