"""Anchor boxes, box coding, and pooling over boxes."""

import math
from collections.abc import Sequence

from graphferry.exporter.helpers import indexing
from graphferry.exporter.helpers.maths import round_half_away
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

Numbers = Sequence[float]


def _prior_sizes(
    min_sizes: Numbers, max_sizes: Numbers, aspect_ratios: Numbers, flip: bool, square_second: bool
) -> list[tuple[float, float]]:
    ratios = [1.0]
    for ratio in aspect_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for i, size in enumerate(min_sizes):
        first, *others = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        large = [(math.sqrt(size * max_sizes[i]),) * 2] if max_sizes else []
        sizes += [first, *large, *others] if square_second else [first, *others, *large]
    return sizes


@pir.rule("prior_box")
@legacy.rule("prior_box", "Input, Image -> Boxes, Variances")
def prior_box(
    op: Emitter,
    features: Value,
    image: Value,
    *,
    min_sizes: Numbers,
    variances: Numbers,
    max_sizes: Numbers = (),
    aspect_ratios: Numbers = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Value, Value]:
    dtype = features.dtype
    extent, cells = (op.cast(op.Gather(op.Shape(x), [3, 2]), dtype) for x in (image, features))
    steps = op.constant([step_w, step_h], dtype) if step_w and step_h else extent / cells
    columns, rows = (op.cast(op.Range(0, op.size(features, axis), 1), dtype) + offset for axis in (3, 2))
    centres = (op.Reshape(columns, [-1, 1, 1]) * [1, 0] + op.Reshape(rows, [-1, 1, 1, 1]) * [0, 1]) * steps
    halves = (
        op.constant(
            _prior_sizes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order), dtype
        )
        / 2
    )
    boxes = op.Concat((centres - halves) / extent, (centres + halves) / extent, axis=-1)
    return op.Clip(boxes, 0, 1) if clip else boxes, op.Expand(op.constant(variances, dtype), op.Shape(boxes))


def _pairs(op: Emitter, boxes: Value) -> list[Value]:
    return op.several("Split", 2, boxes, [2, 2], axis=-1)


@pir.rule("box_coder")
@legacy.rule("box_coder", "PriorBox, PriorBoxVar, TargetBox -> OutputBox")
def box_coder(
    op: Emitter,
    priors: Value,
    prior_variances: Value | None,
    targets: Value,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Numbers = (),
) -> Value:
    margin = 0 if box_normalized else 1
    spread = op.constant(variance or [1] * 4, priors.dtype) if prior_variances is None else prior_variances
    if code_type == "decode_center_size" and axis == 1:
        priors, spread = op.Unsqueeze(priors, [1]), op.Unsqueeze(spread, [-2])
    low, high = _pairs(op, priors)
    size = high - low + margin
    centre = low + size / 2
    if code_type == "encode_center_size":
        low, high = _pairs(op, op.Unsqueeze(targets, [1]))
        return (
            op.Concat(
                ((low + high) / 2 - centre) / size, op.Log(op.Abs((high - low + margin) / size)), axis=-1
            )
            / spread
        )
    if code_type != "decode_center_size":
        raise Unsupported(f"has code_type={code_type!r}")
    shift, growth = _pairs(op, targets * spread)
    centre, half = shift * size + centre, op.Exp(growth) * size / 2
    return op.Concat(centre - half, centre + half - margin, axis=-1)


def _image_of_each_box(op: Emitter, x: Value, boxes: Value, counts: Value | None) -> Value:
    if counts is None:  # Paddle would read them from the boxes' LoD. With more than one image, this fails.
        counts = op.Reshape(op.Shape(boxes, end=1), op.Shape(x, end=1))
    return op.Reshape(indexing.owners(op, counts), op.Shape(boxes, end=1), allowzero=1)


@pir.rule("roi_align")
@legacy.rule("roi_align", "X, ROIs, RoisNum -> Out")
def roi_align(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    return op.RoiAlign(
        x,
        boxes,
        _image_of_each_box(op, x, boxes, counts),
        output_height=pooled_height,
        output_width=pooled_width,
        spatial_scale=spatial_scale,
        sampling_ratio=max(sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


@pir.rule("psroi_pool")
@legacy.rule("psroi_pool", "X, ROIs, RoisNum -> Out")
def psroi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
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
    planes = op.Reshape(_image_of_each_box(op, x, boxes, counts), [-1, 1, 1, 1]) * channels + own_channel

    def up_to(row: Value, column: Value) -> Value:
        return op.Gather(table, (planes * (height + 1) + row) * (width + 1) + column)

    total = up_to(bottom, right) - up_to(top, right) - up_to(bottom, left) + up_to(top, left)
    is_empty, area = (bottom <= top) | (right <= left), op.cast((bottom - top) * (right - left), "float64")
    return op.cast(op.Where(is_empty, 0, total / area), x.dtype)


@pir.rule("roi_pool")
@legacy.rule("roi_pool", "X, ROIs, RoisNum -> Out")
def roi_pool(
    op: Emitter,
    x: Value,
    boxes: Value,
    counts: Ints | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    images = op.Unsqueeze(op.cast(_image_of_each_box(op, x, boxes, counts), boxes.dtype), [1])
    return op.MaxRoiPool(
        x,
        op.Concat(images, boxes, axis=1),
        pooled_shape=[pooled_height, pooled_width],
        spatial_scale=spatial_scale,
    )
