"""Rearranging elements without computing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphferry.exporter.composites.tensor.indexing import length, positions_along
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import Shape


def reshaped(op: Emitter, x: Value, shape: Value, *, zero_copies: bool = False) -> Value:
    """Reshape, to a constant target where one says the same: that leaves no arithmetic on sizes to run."""
    y = op.Reshape(x, shape, allowzero=None if zero_copies else 1)
    if y.constant is not None or y.type.shape is None:
        return y
    if y.type.shape == x.type.shape and y.type.shape.count(None) < 1:
        return x
    target = _constant_target(x.type.shape or (), y.type.shape)
    return y if target is None else replace(op.Reshape(x, target), type=y.type)


def _constant_target(before: Shape, after: Shape) -> list[int] | None:
    if 0 in after:
        return None
    target = [size if isinstance(size, int) else -1 for size in after]
    if target.count(-1) <= 1:
        return target
    # With an empty axis among the copied ones, onnxruntime cannot work out a -1.
    copied = [axis for axis, size in enumerate(after[: len(before)]) if size and size == before[axis]]
    target = [0 if size == -1 and axis in copied else size for axis, size in enumerate(target)]
    return None if -1 in target else target


def on_axis(
    op: Emitter, axis: Value, tensors: Sequence[Value], compute: Callable[..., Sequence[Value]]
) -> list[Value]:
    """Call `compute(axis, *tensors)`, which leaves the other axes alone, for an axis that may be fed."""
    if axis.constant is not None:
        return list(compute(axis.constant.item(), *tensors))
    axis, shape, rank = op.Mod(op.ints(axis), tensors[0].rank), op.Shape(tensors[0]), tensors[0].rank
    before, after = op.Slice(shape, [0], axis), op.Slice(shape, axis + 1, [rank])
    outer, inner = (op.ReduceProd(op.ints(sizes, 1)) for sizes in (before, after))
    results = compute(1, *(op.reshape(x, outer, op.Gather(op.Shape(x), axis), inner) for x in tensors))
    shapes = (
        op.Reshape(op.ints(before, op.Shape(y, start=1, end=-1), after), [rank + y.rank - 3]) for y in results
    )
    return [op.reshape(y, shape) for y, shape in zip(results, shapes, strict=True)]


def stack(op: Emitter, parts: Sequence[Value], axis: int) -> Value:
    return concatenate(op, [op.Unsqueeze(part, [axis]) for part in parts], axis)


def concatenate(op: Emitter, parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else op.Concat(*parts, axis=axis)


def transpose(op: Emitter, x: Value, order: Sequence[int]) -> Value:
    order = [axis + len(order) if axis < 0 else axis for axis in order]
    return x if order == list(range(len(order))) else op.Transpose(x, perm=order)


def permute(op: Emitter, x: Value, order: Value) -> Value:
    """Transpose, by an order that may be known only at run time."""
    if order.constant is not None:
        return transpose(op, x, order.constant.tolist())
    strides = op.ints(*(op.ReduceProd(op.ints(op.Shape(x, start=axis + 1), 1)) for axis in range(x.rank)))
    order = reshaped(op, order, op.ints(x.rank))
    return strided(op, x, op.Gather(op.Shape(x), order), op.Gather(strides, order))


def strided(op: Emitter, x: Value, shape: Value, strides: Value, start: int = 0) -> Value:
    """Read the flat elements of `x`, from `start`, with a stride for each axis of the result."""
    rank, positions = length(shape, "shape"), op.constant(start)
    for axis in range(rank):
        steps = op.Range(0, op.Gather(shape, axis), 1) * op.Gather(strides, axis)
        positions = positions + along(op, steps, axis, rank)
    return op.Gather(op.Reshape(x, [-1]), positions)


def to_the_end(op: Emitter, x: Value, *axes: int) -> Value:
    """Make these the last axes, in this order."""
    return transpose(op, x, _ending_with(x, axes))


def from_the_end(op: Emitter, x: Value, *axes: int) -> Value:
    """Undo `to_the_end`."""
    order = _ending_with(x, axes)
    return transpose(op, x, [order.index(axis) for axis in range(x.rank)])


def _ending_with(x: Value, axes: Sequence[int]) -> list[int]:
    last = [x.axis(axis) for axis in axes]
    return [axis for axis in range(x.rank) if axis not in last] + last


def roll(op: Emitter, x: Value, shifts: Value, axes: Sequence[int]) -> Value:
    for i, axis in enumerate(axes):
        sources = op.Mod(positions_along(op, x, axis) - op.Gather(shifts, i), op.Max(op.size(x, axis), 1))
        x = op.Gather(x, sources, axis=axis)
    return x


def of_one_rank(op: Emitter, *shapes: Value) -> list[Value]:
    """Put ones in front of the shorter shapes."""
    rank = op.Max(*map(op.Shape, shapes))
    return [op.Concat(op.Expand(op.constant(1, s.dtype), rank - op.Shape(s)), s, axis=0) for s in shapes]


def broadcast_shapes(op: Emitter, first: Value, second: Value) -> Value:
    first, second = of_one_rank(op, first, second)
    return op.Where(op.Equal(first, 1), second, first)
