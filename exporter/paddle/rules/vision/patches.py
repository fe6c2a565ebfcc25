"""Frames, patches, and shuffles of pixels and channels."""

import math
from collections.abc import Sequence

from graphferry.exporter.composites.nn import patches
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.indexing import combine_at
from graphferry.exporter.composites.tensor.layout import channels_first, merge_axes, moved
from graphferry.exporter.lowering import Emitter, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir

Sizes = Sequence[int]


@pir.rule("frame")
@legacy.rule("frame", "X -> Out")
@partwise
def frame(op: Emitter, x: Value, *, frame_length: int, hop_length: int, axis: int = -1) -> Value:
    return patches.frames(op, x, frame_length, hop_length, axis)


@pir.rule("overlap_add")
@legacy.rule("overlap_add", "X -> Out")
@partwise
def overlap_add(op: Emitter, x: Value, *, hop_length: int, axis: int = -1) -> Value:
    first = 0 if axis == 0 else x.rank - 2
    length, count = op.size(x, 1 if axis == 0 else -2), op.size(x, axis)
    taps = patches.tap_positions(op, length, count, hop_length)
    positions = op.Reshape(op.Transpose(taps, perm=[1, 0]) if axis == 0 else taps, [-1])
    return combine_at(
        op, merge_axes(op, x, first, first + 2), first, positions, (count - 1) * hop_length + length
    )


@pir.rule("unfold")
@legacy.rule("unfold", "X -> Y")
def unfold(
    op: Emitter, x: Value, *, kernel_sizes: Sizes, strides: Sizes, paddings: Sizes, dilations: Sizes
) -> Value:
    taps = patches.extract(op, x, Window(kernel_sizes, strides, dilations, paddings))
    return merge_axes(op, merge_axes(op, taps, 3, 5), 1, 3)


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
    shape = op.ints(op.size(x, 0), op.size(x, 1) / math.prod(kernel_sizes), output_sizes)
    return patches.fold(op, x, Window(kernel_sizes, strides, dilations, paddings), op.Expand(False, shape))


@pir.rule("pixel_shuffle")
@legacy.rule("pixel_shuffle", "X -> Out")
def pixel_shuffle(op: Emitter, x: Value, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return channels_first(
        op, x, data_format == "NHWC", lambda x: op.DepthToSpace(x, blocksize=upscale_factor, mode="CRD")
    )


@pir.rule("pixel_unshuffle")
@legacy.rule("pixel_unshuffle", "X -> Out")
def pixel_unshuffle(op: Emitter, x: Value, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    def stack(x: Value) -> Value:  # ONNX keeps a pixel's channels together, and Paddle a channel's pixels.
        return channel_shuffle(op, op.SpaceToDepth(x, blocksize=downscale_factor), groups=downscale_factor**2)

    return channels_first(op, x, data_format == "NHWC", stack)


@pir.rule("channel_shuffle")
@pir.rule("shuffle_channel", groups="group")
@legacy.rule("channel_shuffle", "X -> Out")
@legacy.rule("shuffle_channel", "X -> Out", groups="group")
def channel_shuffle(op: Emitter, x: Value, *, groups: int = 1, data_format: str = "NCHW") -> Value:
    axis = 3 if data_format == "NHWC" else 1
    grouped = op.reshape(
        x, op.Shape(x, end=axis), groups, op.size(x, axis) / groups, op.Shape(x, start=axis + 1)
    )
    return op.reshape(moved(op, grouped, axis, axis + 1), op.Shape(x))


@pir.rule("correlation", ignores="corr_type_multiply")
@legacy.rule("correlation", "Input1, Input2 -> Output", ignores="corr_type_multiply")
def correlation(
    op: Emitter,
    x: Value,
    y: Value,
    *,
    pad_size: int,
    kernel_size: int,
    max_displacement: int,
    stride1: int,
    stride2: int,
) -> Value:
    """Optical flow's cost volume: the mean product of each pixel of `x` with those near it in `y`."""
    if kernel_size != 1:
        raise Unsupported(f"has kernel_size={kernel_size}, for which Paddle reads outside its images")
    radius = max_displacement // stride2
    margins = pad_size - max_displacement, pad_size - max_displacement + radius * stride2
    centres, around = (
        patches.extract(op, image, Window([taps] * 2, [stride1] * 2, [stride2] * 2, [margin] * 4))
        for image, taps, margin in zip((x, y), (1, 2 * radius + 1), margins, strict=True)
    )
    return op.ReduceMean(centres * around, [1], keepdims=0)
