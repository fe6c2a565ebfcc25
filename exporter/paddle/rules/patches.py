"""Cutting signals and images into overlapping pieces, and adding those up again."""

from collections.abc import Sequence

from graphferry.exporter.helpers.indexing import combine_at
from graphferry.exporter.helpers.layout import merge_axes, reshape
from graphferry.exporter.helpers.padding import pad_spatial
from graphferry.exporter.lowering import Emitter, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir

Sizes = Sequence[int]


def _taps(op: Emitter, length: Value | int, count: Value, hop: int, dilation: int = 1) -> Value:
    """Return the position of each tap (rows) of each piece (columns)."""
    return op.Unsqueeze(op.Range(0, length, 1) * dilation, [1]) + op.Range(0, count, 1) * hop


@pir.rule("frame")
@legacy.rule("frame", "X -> Out")
@partwise
def frame(op: Emitter, x: Value, *, frame_length: int, hop_length: int, axis: int = -1) -> Value:
    taps = _taps(op, frame_length, (op.size(x, axis) - frame_length) / hop_length + 1, hop_length)
    return op.Gather(x, op.Transpose(taps, perm=[1, 0]) if axis == 0 else taps, axis=axis)


@pir.rule("overlap_add")
@legacy.rule("overlap_add", "X -> Out")
@partwise
def overlap_add(op: Emitter, x: Value, *, hop_length: int, axis: int = -1) -> Value:
    first = 0 if axis == 0 else x.rank - 2
    length, count = op.size(x, 1 if axis == 0 else -2), op.size(x, axis)
    taps = _taps(op, length, count, hop_length)
    positions = op.Reshape(op.Transpose(taps, perm=[1, 0]) if axis == 0 else taps, [-1])
    return combine_at(
        op, merge_axes(op, x, first, first + 2), first, positions, (count - 1) * hop_length + length
    )


def _patch_positions(op: Emitter, sizes: Value, kernel: Sizes, strides: Sizes, dilations: Sizes) -> Value:
    """Return [taps, patches]: where each lies in an image of these sizes, flattened."""
    height, width = op.Gather(sizes, 0), op.Gather(sizes, 1)
    rows, columns = (
        _taps(op, taps, (size - (taps - 1) * dilation - 1) / stride + 1, stride, dilation)
        for size, taps, stride, dilation in zip((height, width), kernel, strides, dilations, strict=True)
    )
    return op.Flatten(op.Unsqueeze(rows * width, [1, 3]) + op.Unsqueeze(columns, [0, 2]), axis=2)


@pir.rule("unfold")
@legacy.rule("unfold", "X -> Y")
def unfold(
    op: Emitter, x: Value, *, kernel_sizes: Sizes, strides: Sizes, paddings: Sizes, dilations: Sizes
) -> Value:
    padded = pad_spatial(op, x, op.ints(paddings))
    positions = _patch_positions(op, op.Shape(padded, start=2), kernel_sizes, strides, dilations)
    return merge_axes(op, op.Gather(merge_axes(op, padded, 2, 4), positions, axis=2), 1, 3)


@pir.rule("fold")
@legacy.rule("fold", "X -> Y")
def fold(
    op: Emitter,
    x: Value,
    *,
    output_sizes: Sizes,
    kernel_sizes: Sizes,
    strides: Sizes,
    paddings: Sizes,
    dilations: Sizes,
) -> Value:
    height, width = (size + paddings[i] + paddings[i + 2] for i, size in enumerate(output_sizes))
    positions = op.Reshape(
        _patch_positions(op, op.ints(height, width), kernel_sizes, strides, dilations), [-1]
    )
    planes = op.Shape(x, end=2) / [1, kernel_sizes[0] * kernel_sizes[1]]
    summed = combine_at(op, reshape(op, x, planes, op.Size(positions)), 2, positions, height * width)
    return pad_spatial(op, reshape(op, summed, planes, height, width), -op.ints(paddings))
