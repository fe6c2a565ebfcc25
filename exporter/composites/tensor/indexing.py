"""Reading and collecting values at positions."""

from __future__ import annotations

import math

import numpy as np

from graphferry.exporter.composites.tensor.layout import along, moved, with_size
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import STRING, DType, is_float


def zero(op: Emitter, dtype: DType) -> Value:
    return op.constant("" if dtype == STRING else 0, dtype)


def length(vector: Value, name: str) -> int:
    """Return the size of an operand's last axis, where the result's rank depends on it."""
    count = vector.shape[-1]
    if not isinstance(count, int):
        raise Unsupported(
            f"needs to know the length of `{name}`", "Fix the inputs' shapes:  --shape NAME=1,3,224,224"
        )
    return count


def positions_along(op: Emitter, x: Value, axis: int) -> Value:
    """Return 0, 1, 2... for each slice of one axis."""
    return op.Range(0, op.size(x, axis), 1)


def numbered(op: Emitter, shape: Value) -> Value:
    """Return a tensor of that shape whose elements are their own flat positions."""
    return op.reshape(op.Range(0, op.ReduceProd(op.ints(shape, 1), keepdims=0), 1), shape)


def from_the_front(op: Emitter, index: Value) -> Value:
    """Make a negative index fail the run, as it does in the framework. ONNX would count from the end."""
    index = index if index.dtype in ("int32", "int64") else op.cast(index, "int64")
    return op.Where(index < 0, 2**31 - 1, index)


def below(op: Emitter, index: Value, count: Value | int) -> Value:
    """Return `index` as int64, and fail the run unless all of it is in range(count)."""
    return op.Gather(op.Range(0, count, 1), from_the_front(op, index))


def gather_nd(op: Emitter, x: Value, coordinates: Value) -> Value:
    if coordinates.shape[-1] == 0:  # no coordinates pick the whole tensor
        return op.Expand(x, op.ints(op.Shape(coordinates, end=-1), op.Shape(x)))
    return op.GatherND(x, op.cast(coordinates, "int64"))


def gather_in_batches(op: Emitter, x: Value, index: Value, axis: int, batch_rank: int) -> Value:
    """Gather along `axis`, where the first axes of `x` and of `index` are one batch."""
    if x.rank == index.rank == batch_rank + 1:
        return op.GatherElements(x, index, axis=axis)
    coordinates = op.Unsqueeze(op.cast(index, "int64"), [-1])
    y = op.GatherND(moved(op, x, axis, batch_rank), coordinates, batch_dims=batch_rank)
    for skipped in range(axis - batch_rank):  # These go back in front of the index's own axes.
        y = moved(op, y, index.rank + skipped, batch_rank + skipped)
    return y


def nonzero(op: Emitter, x: Value) -> Value:
    """Return a row of coordinates for each element that is not zero."""
    is_set = op.cast(x, "bool")
    if x.type.shape == ():
        return op.Expand(0, op.ints(is_set, 0))
    return op.Transpose(op.NonZero(is_set), perm=[1, 0])


def one_hot(op: Emitter, index: Value, depth: Value, axis: int = -1) -> Value:
    """Return a mask with a new axis. An index outside the depth, negative too, sets nothing."""
    index = op.Unsqueeze(op.cast(index, "int64"), [axis])
    classes = op.Range(0, op.scalar(depth, "int64"), 1)
    return op.Equal(index, classes if axis == -1 else along(op, classes, index.axis(axis), index.rank))


def scatter_slices(
    op: Emitter, x: Value, axis: int, positions: Value, updates: Value, reduction: str = "none"
) -> Value:
    """Combine each slice of `updates` into the one that `positions` names. With "none", the last stays."""
    # ScatterND would need no expanded index, but onnxruntime's threads race on its repeated ones.
    index = op.Expand(along(op, positions, axis, updates.rank), op.Shape(updates))
    return op.ScatterElements(x, index, updates, axis=axis, reduction=reduction)


def combine_at(
    op: Emitter,
    x: Value,
    axis: int,
    positions: Value,
    size: Value | int,
    reduction: str = "add",
    start: float = 0,
) -> Value:
    """Give `axis` a new size, and combine each of its slices into the one that `positions` names."""
    blank = op.Expand(op.constant(start, x.dtype), with_size(op, x, axis, size))
    return scatter_slices(op, blank, axis, positions, x, reduction)


def count_at(op: Emitter, positions: Value, size: Value | int) -> Value:
    """Return how often each number below `size` occurs in `positions`."""
    return combine_at(op, op.Expand(1, op.Shape(positions)), 0, positions, size)


def segment_ids(op: Emitter, counts: Value) -> Value:
    """Return each position of `counts` that many times: [2, 0, 1] gives [0, 0, 2]."""
    total = op.ReduceSum(counts)
    return op.CumSum(op.Slice(count_at(op, op.CumSum(counts, 0), total + 1), [0], total), 0)


def worst_value(dtype: DType, *, of_maximum: bool) -> float:
    if is_float(dtype):
        return -math.inf if of_maximum else math.inf
    return int(np.iinfo(dtype).min if of_maximum else np.iinfo(dtype).max)
