"""Patches, and moving pixels between space, the channels and the batch."""

from graphferry.exporter.composites.nn import patches
from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import (
    Sizes,
    in_nchw,
    margins,
    spatial,
    to_nchw,
    unambiguous,
    window_of,
    with_rank,
)


@tf.rule("ExtractImagePatches ExtractVolumePatches")
@partwise
def extract_patches(
    op: Emitter, x: Value, *, ksizes: Sizes, strides: Sizes, padding: str, rates: Sizes = ()
) -> Value:
    data_format, rank = "NHWC" if len(ksizes) == 4 else "NDHWC", len(ksizes)
    window = window_of(spatial(ksizes, data_format), strides, padding, data_format, rates)
    x = to_nchw(op, x, data_format)
    taps = patches.extract(op, x, unambiguous(window, x))
    return merge_axes(op, op.Transpose(taps, perm=[0, *range(3, rank + 1), 2, 1]), rank - 1, rank + 1)


@tf.rule("SpaceToDepth")
@partwise
def space_to_depth(op: Emitter, x: Value, *, block_size: int, data_format: str) -> Value:
    return in_nchw(op, x, data_format, lambda x: op.SpaceToDepth(x, blocksize=block_size))


@tf.rule("DepthToSpace")
@partwise
def depth_to_space(op: Emitter, x: Value, *, block_size: int, data_format: str) -> Value:
    return in_nchw(op, x, data_format, lambda x: op.DepthToSpace(x, blocksize=block_size))


def _margins(op: Emitter, block: Value, pairs: Value) -> tuple[int, Value, Value]:
    """Return the number of spatial axes, and the margins before and after them."""
    (rank,) = block.shape
    if not isinstance(rank, int):
        raise Unsupported("needs to know the number of its spatial axes")
    return rank, *margins(op, pairs, rank)


@tf.rule("SpaceToBatchND")
def space_to_batch(op: Emitter, x: Value, block: Ints, paddings: Value) -> Value:
    rank, before, after = _margins(op, block, paddings)
    images, rest = op.size(x, 0), op.Shape(x, start=rank + 1)
    padded = op.Pad(x, op.ints(before, after), None, list(range(1, rank + 1)))
    counts = [op.size(padded, i + 1) / op.Gather(block, i) for i in range(rank)]
    split = op.reshape(
        padded, images, *(n for i in range(rank) for n in (counts[i], op.Gather(block, i))), rest
    )
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank, 2), *range(2 * rank + 1, split.rank)]
    return op.reshape(op.Transpose(split, perm=order), images * op.ReduceProd(block), *counts, rest)


@tf.rule("BatchToSpaceND")
def batch_to_space(op: Emitter, x: Value, block: Ints, crops: Value) -> Value:
    rank, before, after = _margins(op, block, crops)
    images, rest = op.size(x, 0) / op.ReduceProd(block), op.Shape(x, start=rank + 1)
    split = op.reshape(x, block, images, op.Shape(x, start=1))
    order = [
        rank,
        *(axis for i in range(rank) for axis in (rank + 1 + i, i)),
        *range(2 * rank + 1, split.rank),
    ]
    sizes = op.ints(*(op.size(x, i + 1) * op.Gather(block, i) for i in range(rank)))
    whole = op.reshape(op.Transpose(split, perm=order), images, sizes, rest)
    cropped = op.Pad(whole, -op.ints(before, after), None, list(range(1, rank + 1)))
    return (
        cropped if before.constant is not None else op.reshape(cropped, images, sizes - before - after, rest)
    )


@tf.rule("SpaceToBatch")
def squares_to_batch(op: Emitter, x: Value, paddings: Value, *, block_size: int) -> Value:
    return space_to_batch(op, with_rank(op, x, 4), op.ints(block_size, block_size), paddings)


@tf.rule("BatchToSpace")
def batch_to_squares(op: Emitter, x: Value, crops: Value, *, block_size: int) -> Value:
    return batch_to_space(op, with_rank(op, x, 4), op.ints(block_size, block_size), crops)


@tf.rule("DataFormatDimMap")
def axes_in_format(op: Emitter, axes: Value, *, src_format: str, dst_format: str) -> Value:
    return op.Gather(op.constant([dst_format.index(letter) for letter in src_format], axes.dtype), axes)


@tf.rule("DataFormatVecPermute")
def sizes_in_format(op: Emitter, x: Value, *, src_format: str, dst_format: str) -> Value:
    """`x` has an entry for every axis, or for the spatial ones only."""
    source, wanted = ([axis for axis in text if axis not in "NC"] for text in (src_format, dst_format))
    if not isinstance(x.shape[0], int):
        raise Unsupported("needs to know its input's length")
    if x.shape[0] == len(src_format):
        source, wanted = list(src_format), list(dst_format)
    return op.Gather(x, [source.index(axis) for axis in wanted])
