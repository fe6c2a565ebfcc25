"""XLA's operators that read, write or pad boxes of elements. Most move a box that sticks out back inside."""

from collections.abc import Sequence

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, scattering, slicing
from graphferry.exporter.lowering import Const, Emitter, Ints, Value, partwise
from graphferry.exporter.tensorflow import xla
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import with_rank
from graphferry.protos import tensorflow as messages


def _clamped(op: Emitter, starts: Value, room: Value) -> Value:
    return op.Max(op.Min(starts, room), 0)


@tf.rule("XlaDynamicSlice")
@partwise
def dynamic_slice(op: Emitter, x: Value, starts: Ints, sizes: Ints) -> Value:
    if sizes.shape == (0,):
        return x
    box = slicing.crop(op, x, _clamped(op, starts, op.Shape(x) - sizes), sizes)
    return movement.reshaped(op, box, sizes)


@tf.rule("XlaDynamicUpdateSlice")
@partwise_in("x", "update")
def dynamic_update_slice(op: Emitter, x: Value, update: Value, starts: Ints) -> Value:
    depth = indexing.length(starts, "indices") if x.type.shape is None else x.rank
    x, update = with_rank(op, x, depth), with_rank(op, update, depth)
    # The last axes, where the update is as large as x, are written as whole rows.
    while depth and _is_same_size(x, update, depth - 1):
        depth -= 1
    if depth == 0:
        return update
    sizes = op.Shape(update, end=depth)
    starts = _clamped(op, op.Slice(starts, [0], [depth]), op.Shape(x, end=depth) - sizes)
    return scattering.assign(op, x, depth, lambda rows: op.Slice(rows, starts, starts + sizes), update)


def _is_same_size(a: Value, b: Value, axis: int) -> bool:
    return a.shape[axis] is not None and a.shape[axis] == b.shape[axis]


@tf.rule("XlaPad")
@partwise_in("x", "filler")
def pad(op: Emitter, x: Value, filler: Value, before: Ints, after: Ints, between: Ints) -> Value:
    return xla.padded(op, xla.spread(op, x, filler, between, range(x.rank)), filler, before, after)


@tf.rule("XlaSetDynamicDimensionSize")
@partwise
def shorten(op: Emitter, x: Value, axis: Ints, size: Ints) -> Value:
    return op.Slice(x, [0], size, axis)


@tf.rule("XlaBroadcastHelper")
def align(op: Emitter, a: Value, b: Value, axes: Const[list[int]]) -> tuple[Value, Value]:
    """`axes` are those of the operand of higher rank that the other has."""
    missing = [axis for axis in range(max(a.rank, b.rank)) if axis not in axes]
    if not axes or not missing:
        return a, b
    return (op.Unsqueeze(a, missing), b) if a.rank < b.rank else (a, op.Unsqueeze(b, missing))


def _corners(
    op: Emitter,
    x: Value,
    indices: Value,
    vector_axis: int,
    indexed_axes: Sequence[int],
    batch_axes: dict[int, int],
) -> Value:
    """Return where each box starts, with a last axis for all of x's axes.

    `indices` gives that for `indexed_axes`. `batch_axes` maps further axes of x to those of `indices`.
    """
    indices = op.cast(indices, "int64")
    is_implicit = vector_axis == indices.rank
    vectors = op.Unsqueeze(indices, [-1]) if is_implicit else layout.moved(op, indices, vector_axis, -1)
    zeros = op.Expand(0, op.ints(op.Shape(vectors, end=-1), 1))
    columns = dict.fromkeys(range(x.rank), zeros)
    for position, axis in enumerate(indexed_axes):
        columns[axis] = op.Gather(vectors, [position], axis=-1)
    for axis, own in batch_axes.items():
        numbers = indexing.positions_along(op, indices, own)
        columns[axis] = zeros + layout.along(op, numbers, own - (own > vector_axis), vectors.rank)
    return op.Concat(*columns.values(), axis=-1)


def _flat_positions(op: Emitter, x: Value, corners: Value, sizes: Value) -> Value:
    """Return the position in the flattened x of each element of each box."""
    positions = op.constant(0)
    for axis in range(x.rank):
        start = layout.with_trailing_axes(op, op.Gather(corners, axis, axis=-1), x.rank)
        offsets = layout.along(op, op.Range(0, op.Gather(sizes, axis), 1), axis, x.rank)
        positions = positions * op.size(x, axis) + start + offsets
    return positions


def _batch_then(box_axes: Sequence[int], rank: int) -> list[int]:
    return [*(axis for axis in range(rank) if axis not in box_axes), *box_axes]


@tf.rule("XlaGather", ignores="indices_are_sorted")
@partwise
def gather(op: Emitter, x: Value, indices: Value, sizes: Ints, *, dimension_numbers: str | bytes) -> Value:
    numbers = xla.parsed(messages.GatherDimensionNumbers, dimension_numbers)
    batch_axes = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    corners = _corners(op, x, indices, numbers.index_vector_dim, numbers.start_index_map, batch_axes)
    corners = _clamped(op, corners, op.Shape(x) - sizes)
    boxes = op.Gather(op.Reshape(x, [-1]), _flat_positions(op, x, corners, sizes))
    if dropped := [axis - x.rank for axis in (*numbers.collapsed_slice_dims, *batch_axes)]:
        boxes = op.Squeeze(boxes, dropped)
    places = _batch_then(numbers.offset_dims, boxes.rank)
    return movement.transpose(op, boxes, [places.index(axis) for axis in range(boxes.rank)])


@tf.rule("XlaScatter", ignores="indices_are_sorted")
def scatter(
    op: Emitter,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    dimension_numbers: str | bytes,
    update_computation: list[str],
) -> Value:
    """A box that sticks out is dropped whole."""
    numbers = xla.parsed(messages.ScatterDimensionNumbers, dimension_numbers)
    reduction = "none" if update_computation == ["1"] else xla.combination(update_computation[0])
    batch_axes = dict(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    corners = _corners(
        op, x, indices, numbers.index_vector_dim, numbers.scatter_dims_to_operand_dims, batch_axes
    )
    boxes = movement.transpose(op, updates, _batch_then(numbers.update_window_dims, updates.rank))
    if inserted := [axis - x.rank for axis in (*numbers.inserted_window_dims, *batch_axes)]:
        boxes = op.Unsqueeze(boxes, inserted)
    sizes = op.Shape(boxes, start=-x.rank)
    is_moved = ~op.Equal(corners, _clamped(op, corners, op.Shape(x) - sizes))
    sticks_out = layout.with_trailing_axes(op, op.ReduceMax(is_moved, [-1], keepdims=0), x.rank)
    positions = op.Where(sticks_out, op.Size(x), _flat_positions(op, x, corners, sizes))
    with_a_spare = op.Pad(op.Reshape(x, [-1]), [0, 1])
    written = op.ScatterElements(
        with_a_spare, op.Reshape(positions, [-1]), op.Reshape(boxes, [-1]), reduction=reduction
    )
    return op.reshape(op.Slice(written, [0], [-1]), op.Shape(x))
