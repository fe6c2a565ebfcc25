"""Operators that read shapes, or rearrange elements without computing."""

import itertools

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, slicing
from graphferry.exporter.lowering import Complex, Emitter, Ints, Value, partwise
from graphferry.exporter.tensorflow import images
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.images import starts_then_ends
from graphferry.exporter.tensorflow.lists import TensorList
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.types import DType


@tf.rule("Shape")
def shape(op: Emitter, x: Value | Complex | TensorList, *, out_type: DType) -> Value:
    return op.cast(op.Shape(x.slots if isinstance(x, TensorList) else complex_linear.real_part(x)), out_type)


@tf.rule("ShapeN")
def shapes(op: Emitter, tensors: list[Value | Complex], *, out_type: DType) -> list[Value]:
    return [shape(op, x, out_type=out_type) for x in tensors]


@tf.rule("Size")
def size(op: Emitter, x: Value | Complex, *, out_type: DType) -> Value:
    return op.cast(op.Size(complex_linear.real_part(x)), out_type)


@tf.rule("Rank")
def rank(op: Emitter, x: Value | Complex) -> Value:
    return op.cast(op.Size(op.Shape(complex_linear.real_part(x))), "int32")


@tf.rule("Reshape")
@partwise
def reshape(op: Emitter, x: Value, shape: Ints) -> Value:
    sizes = sizes_in(shape.type) or ()
    if 0 in sizes and -1 in sizes:  # TensorFlow leaves the empty axes of both sides out of the quotient.
        before, after = (op.ReduceProd(op.ints(op.Max(s, 1), 1)) for s in (op.Shape(x), shape))
        shape = op.Where(shape < 0, before / after, shape)
    return movement.reshaped(op, x, shape)


@tf.rule("ExpandDims")
@partwise
def expand_dims(op: Emitter, x: Value, axis: Ints) -> Value:
    return op.Unsqueeze(x, axis)


@tf.rule("Squeeze")
@partwise
def squeeze(op: Emitter, x: Value, *, squeeze_dims: list[int]) -> Value:
    if not squeeze_dims:
        return op.Squeeze(x)
    return op.Squeeze(x, sorted({axis if x.type.shape is None else x.axis(axis) for axis in squeeze_dims}))


@tf.rule("Transpose")
@partwise
def transpose(op: Emitter, x: Value, perm: Ints) -> Value:
    return movement.permute(op, x, perm)


@tf.rule("ConjugateTranspose")
def conjugate_transpose(op: Emitter, x: Value | Complex, perm: Ints) -> Value | Complex:
    return complex_linear.linear(lambda part: movement.permute(op, part, perm), complex_linear.conjugated(x))


@tf.rule("ConcatV2")
@partwise_in("values")
def concat(op: Emitter, values: list[Value], axis: Value) -> Value:
    return movement.on_axis(op, axis, values, lambda a, *pieces: [movement.concatenate(op, pieces, a)])[0]


@tf.rule("Concat")
@partwise_in("values")
def concat_axis_first(op: Emitter, axis: Value, values: list[Value]) -> Value:
    return concat(op, values, axis)


@tf.rule("ParallelConcat", ignores="shape")
@partwise_in("values")
def concat_rows(op: Emitter, values: list[Value]) -> Value:
    return movement.concatenate(op, values, 0)


@tf.rule("ConcatOffset")
def concat_offsets(op: Emitter, axis: Ints, shapes: list[Value]) -> list[Value]:
    rank = op.size(shapes[0], 0)
    is_joined = op.Equal(op.Range(0, rank, 1), op.Mod(axis, rank))
    offsets = itertools.accumulate(shapes[:-1], initial=shapes[0] * 0)
    return [op.Where(is_joined, offset, 0) for offset in offsets]


@tf.rule("Pack")
@partwise_in("values")
def pack(op: Emitter, values: list[Value], *, axis: int) -> Value:
    return movement.stack(op, values, axis)


@tf.rule("Unpack")
@partwise_in("x")
def unpack(op: Emitter, x: Value, *, num: int, axis: int) -> list[Value]:
    return slicing.unstack(op, x, axis, num)


@tf.rule("Split")
@partwise_in("x")
def split(op: Emitter, axis: Value, x: Value, *, num_split: int) -> list[Value]:
    return movement.on_axis(op, axis, [x], lambda a, x: slicing.split_evenly(op, x, a, num_split))


@tf.rule("SplitV")
@partwise_in("x")
def split_by_sizes(op: Emitter, x: Value, sizes: Ints, axis: Value, *, num_split: int) -> list[Value]:
    sizes = movement.reshaped(op, sizes, op.ints(num_split))
    return movement.on_axis(op, axis, [x], lambda a, x: slicing.split(op, x, a, sizes))


@tf.rule("Tile")
@partwise
def tile(op: Emitter, x: Value, multiples: Ints) -> Value:
    return x if multiples.shape == (0,) else op.Tile(x, multiples)


@tf.rule("BroadcastTo")
@partwise
def broadcast_to(op: Emitter, x: Value, shape: Ints) -> Value:
    return op.Expand(x, shape)


@tf.rule("BroadcastArgs")
def broadcast_shapes(op: Emitter, first: Value, second: Value) -> Value:
    return movement.broadcast_shapes(op, first, second)


@tf.rule("BroadcastGradientArgs")
def broadcast_axes(op: Emitter, first: Value, second: Value) -> tuple[Value, ...]:
    """Each side's axes of size 1, or none at all if the shapes are the same."""
    shapes = movement.of_one_rank(op, first, second)
    differ = op.ReduceMax(op.ints(~op.Equal(op.Shape(first), op.Shape(second)), ~op.Equal(*shapes))) > 0
    axes = op.cast(indexing.positions_along(op, shapes[0], 0), first.dtype)
    return tuple(op.Compress(axes, op.Equal(sizes, 1) & differ) for sizes in shapes)


@tf.rule("ReverseV2")
@partwise
def reverse(op: Emitter, x: Value, axes: Ints) -> Value:
    return slicing.flip(op, x, axes)


@tf.rule("Reverse")
@partwise
def reverse_by_flags(op: Emitter, x: Value, flags: Ints) -> Value:
    if x.rank == 0:
        return x
    steps = 1 - 2 * flags
    ends = op.Where(flags > 0, slicing.BEFORE_START, slicing.END)
    return op.Slice(x, -flags, ends, list(range(x.rank)), steps)


@tf.rule("ReverseSequence")
@partwise
def reverse_sequence(op: Emitter, x: Value, lengths: Ints, *, seq_dim: int, batch_dim: int) -> Value:
    if {seq_dim, batch_dim} == {0, 1}:
        return op.ReverseSequence(x, lengths, batch_axis=batch_dim, time_axis=seq_dim)
    steps = layout.along(op, indexing.positions_along(op, x, seq_dim), seq_dim, x.rank)
    lengths = layout.along(op, lengths, batch_dim, x.rank)
    sources = op.Where(steps < lengths, lengths - 1 - steps, steps)
    return op.GatherElements(x, op.Expand(sources, op.Shape(x)), axis=seq_dim)


@tf.rule("Roll")
@partwise
def roll(op: Emitter, x: Value, shifts: Ints, axes: Ints) -> Value:
    if axes.constant is not None:
        return movement.roll(op, x, shifts, axes.constant.tolist())
    is_named = indexing.one_hot(op, op.Mod(axes, x.rank), op.constant(x.rank))
    totals = op.ReduceSum(op.Where(is_named, op.Unsqueeze(shifts, [1]), 0), [0], keepdims=0)
    return movement.roll(op, x, totals, range(x.rank))


@tf.rule("Pad PadV2")
@partwise_in("x", "value")
def pad(op: Emitter, x: Value, paddings: Ints, value: Value | None = None) -> Value:
    if (paddings.constant is not None and not paddings.constant.any()) or paddings.shape == (0,):
        return x
    return op.Pad(x, starts_then_ends(op, paddings), value)


@tf.rule("MirrorPad")
@partwise
def mirror_pad(op: Emitter, x: Value, paddings: Ints, *, mode: str) -> Value:
    return images.mirror_pad(op, x, paddings, mode=mode)
