"""Pooling over boxes."""

from collections.abc import Sequence

import numpy.typing as npt

from graphferry.exporter.composites.math.elementary import round_half_away
from graphferry.exporter.composites.tensor.layout import (
    merge_axes,
    swap_last_axes,
    with_trailing_axes,
)
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.boxes import image_of_each_box
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("roi_align")
@legacy.rule("roi_align", "X, ROIs, RoisNum, ROIs.lod -> Out")
def roi_align(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    lod: Value | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    """An aligned box too flat for any sample gives 0, as on Paddle's GPU; its CPU kernel gives NaN."""
    return op.RoiAlign(
        x,
        boxes,
        image_of_each_box(op, x, boxes, counts, lod),
        output_height=pooled_height,
        output_width=pooled_width,
        spatial_scale=spatial_scale,
        sampling_ratio=max(sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


@pir.rule("psroi_pool")
@legacy.rule("psroi_pool", "X, ROIs, RoisNum, ROIs.lod -> Out")
def psroi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    lod: Value | None = None,
    *,
    output_channels: int,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """Each bin averages a channel of its own. Four corners of a table of running sums give its total."""
    corners = round_half_away(op, boxes)

    def edges(coordinate: int, bins: int, size: Value, shape: list[int]) -> list[Value]:
        start = op.Gather(corners, [coordinate], axis=1) * spatial_scale
        step = op.Max((op.Gather(corners, [coordinate + 2], axis=1) + 1) * spatial_scale - start, 0.1) / bins
        lower, upper = (
            op.Floor(step * list(range(bins)) + start),
            op.Ceil(step * list(range(1, bins + 1)) + start),
        )
        return [op.Reshape(op.Clip(op.cast(edge, "int64"), 0, size), shape) for edge in (lower, upper)]

    height, width, channels = op.size(x, 2), op.size(x, 3), output_channels * pooled_height * pooled_width
    top, bottom = edges(1, pooled_height, height, [-1, 1, pooled_height, 1])
    left, right = edges(0, pooled_width, width, [-1, 1, 1, pooled_width])
    table = op.Reshape(
        op.Pad(op.CumSum(op.CumSum(op.cast(x, "float64"), 2), 3), [0, 0, 1, 1, 0, 0, 0, 0]), [-1]
    )
    own_channel = op.Reshape(op.Range(0, channels, 1), [output_channels, pooled_height, pooled_width])
    flat_channel = (
        op.Reshape(image_of_each_box(op, x, boxes, counts, lod), [-1, 1, 1, 1]) * channels + own_channel
    )

    def up_to(row: Value, column: Value) -> Value:
        return op.Gather(table, (flat_channel * (height + 1) + row) * (width + 1) + column)

    total = up_to(bottom, right) - up_to(top, right) - up_to(bottom, left) + up_to(top, left)
    is_empty, area = (bottom <= top) | (right <= left), op.cast((bottom - top) * (right - left), "float64")
    return op.cast(op.Where(is_empty, 0, total / area), x.dtype)


@pir.rule("roi_pool")
@legacy.rule("roi_pool", "X, ROIs, RoisNum, ROIs.lod -> Out")
def roi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    lod: Value | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    if x.dtype == "float64":
        raise Unsupported("pools float64, which onnxruntime cannot", "Cast its inputs to float32")
    images = op.Unsqueeze(op.cast(image_of_each_box(op, x, boxes, counts, lod), boxes.dtype), [1])
    return op.MaxRoiPool(
        x,
        op.Concat(images, boxes, axis=1),
        pooled_shape=[pooled_height, pooled_width],
        spatial_scale=spatial_scale,
    )


def _mean_weights(op: Emitter, start: Value, end: Value, bins: int, size: Value) -> Value:
    """Return each pixel's share in the mean over each bin, as [boxes, bins, size].

    Linear interpolation is a sum of tents, one for each pixel, and their integrals are parabolas.
    """

    def area_before(edges: Value) -> Value:
        reach = op.Clip(op.Unsqueeze(edges, [2]) - op.cast(op.Range(0, size, 1), "float64"), -1, 1)
        return reach - reach * op.Abs(reach) / 2

    step = (end - start) / bins
    first = step * list(range(bins)) + start
    width = op.Unsqueeze(step, [2])
    return op.Where(width > 0, (area_before(first + step) - area_before(first)) / width, 0)


@legacy.rule("prroi_pool", "X, ROIs, BatchRoINums, ROIs.lod -> Out")
def precise_roi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    lod: Value | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """Each bin is the exact mean of the interpolated image. The batch is taken as one tall image."""
    left, top, right, bottom = op.several(
        "Split", 4, op.cast(boxes * spatial_scale, "float64"), axis=1, num_outputs=4
    )
    images, channels, height, width = (op.size(x, axis) for axis in range(4))
    down = op.cast(_mean_weights(op, top, bottom, pooled_height, height), x.dtype)
    across = op.cast(_mean_weights(op, left, right, pooled_width, width), x.dtype)
    own_image = with_trailing_axes(op, image_of_each_box(op, x, boxes, counts, lod), 3)
    down = op.Where(
        op.Equal(own_image, op.Unsqueeze(op.Range(0, images, 1), [1])), op.Unsqueeze(down, [2]), 0
    )

    tall = op.reshape(op.Transpose(x, perm=[0, 2, 1, 3]), images * height, channels * width)
    rows = op.reshape(merge_axes(op, down, 2, 4) @ tall, op.size(boxes, 0), pooled_height * channels, width)
    pooled = op.reshape(
        rows @ swap_last_axes(op, across), op.size(boxes, 0), pooled_height, channels, pooled_width
    )
    return op.Transpose(pooled, perm=[0, 2, 1, 3])


@legacy.rule("deformable_psroi_pooling", "Input, ROIs, Trans, ROIs.lod -> Output, TopCount")
def deformable_psroi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    offsets: Value,
    lod: Value | None,
    *,
    no_trans: bool,
    spatial_scale: float,
    output_dim: int,
    group_size: Sequence[int],
    pooled_height: int,
    pooled_width: int,
    part_size: Sequence[int],
    sample_per_part: int,
    trans_std: float,
) -> tuple[Value, Value]:
    """Each bin moves by an offset, and averages its samples that are inside the image.

    The axes are boxes, channels, bins down and across, and samples down and across.
    """
    corners, bins = (
        round_half_away(op, op.Reshape(boxes, [-1, 4, 1, 1, 1, 1, 1])),
        (pooled_height, pooled_width),
    )
    channels, sizes = op.Range(0, output_dim, 1), (op.size(x, 2), op.size(x, 3))

    def along(axis: int, numbers: Sequence[float], dtype: npt.DTypeLike = x.dtype) -> Value:
        return with_trailing_axes(op, op.constant(numbers, dtype), 5 - axis)

    def share_of_bins(axis: int, parts: Sequence[int]) -> list[int]:
        return [i * parts[axis] // bins[axis] for i in range(bins[axis])]

    def positions(axis: int) -> Value:
        start = op.Gather(corners, 1 - axis, axis=1) * spatial_scale - 0.5
        extent = op.Max((op.Gather(corners, 3 - axis, axis=1) + 1) * spatial_scale - 0.5 - start, 0.1)
        first = along(2 + axis, range(bins[axis])) * (extent / bins[axis]) + start
        if not no_trans:
            own = op.Gather(
                offsets, channels / (output_dim / (op.size(offsets, 1) / 2)) * 2 + 1 - axis, axis=1
            )
            for side in (0, 1):
                own = op.Gather(own, share_of_bins(side, part_size), axis=2 + side)
            first += with_trailing_axes(op, own, 2) * trans_std * extent
        return first + along(4 + axis, range(sample_per_part)) * (extent / bins[axis] / sample_per_part)

    down, across = (along(2 + axis, share_of_bins(axis, group_size), "int64") for axis in (0, 1))
    image = with_trailing_axes(op, image_of_each_box(op, x, boxes, None, lod), 5)
    flat_channel = (
        image * op.size(x, 1)
        + (with_trailing_axes(op, channels, 4) * group_size[0] + down) * group_size[1]
        + across
    )
    rows, columns = (_neighbours(op, positions(axis), sizes[axis]) for axis in (0, 1))
    first, *others = (
        op.Gather(op.Reshape(x, [-1]), (flat_channel * sizes[0] + row) * sizes[1] + column) * (tall * wide)
        for row, tall in rows
        for column, wide in columns
    )
    total = op.ReduceSum(sum(others, first), [4, 5], keepdims=0)
    inside = op.Round(rows[0][1] + rows[1][1]) * op.Round(columns[0][1] + columns[1][1])
    count = op.Expand(op.ReduceSum(inside, [4, 5], keepdims=0), op.Shape(total))
    return total / op.Max(count, 1), count


def _neighbours(op: Emitter, position: Value, size: Value) -> list[tuple[Value, Value]]:
    """Return the pixel on each side with its weight, which is 0 beyond the outer half of the last pixel."""
    last = op.cast(size - 1, position.dtype)
    inside = op.cast((position >= -0.5) & (position <= last + 0.5), position.dtype)
    position = op.Clip(position, 0, last)
    fraction = position - op.Floor(position)
    return [
        (op.cast(op.Floor(position), "int64"), (1 - fraction) * inside),
        (op.cast(op.Ceil(position), "int64"), fraction * inside),
    ]
