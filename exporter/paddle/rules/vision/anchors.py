"""Boxes laid out on a grid, for a detector to adjust. Pairs of coordinates are x, then y."""

import math
from collections.abc import Sequence

from graphferry.exporter.composites.math.elementary import round_half_away
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir

Numbers = Sequence[float]


def _extent(op: Emitter, x: Value, like: Value) -> Value:
    return op.cast(op.Gather(op.Shape(x), [3, 2]), like.dtype)


def _steps(op: Emitter, features: Value, image: Value, step_w: float, step_h: float) -> Value:
    if step_w and step_h:
        return op.constant([step_w, step_h], features.dtype)
    return _extent(op, image, features) / _extent(op, features, features)


def _cells(op: Emitter, features: Value) -> Value:
    """Return each cell's column and row, as [height, width, 1, 2]."""
    columns, rows = (op.cast(op.Range(0, op.size(features, axis), 1), features.dtype) for axis in (3, 2))
    return op.Reshape(columns, [-1, 1, 1]) * [1, 0] + op.Reshape(rows, [-1, 1, 1, 1]) * [0, 1]


def _with_variances(op: Emitter, boxes: Value, variances: Numbers) -> tuple[Value, Value]:
    return boxes, op.Expand(op.constant(variances, boxes.dtype), op.Shape(boxes))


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
    extent = _extent(op, image, features)
    centres = (_cells(op, features) + offset) * _steps(op, features, image, step_w, step_h)
    sizes = _prior_sizes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order)
    halves = op.constant(sizes, features.dtype) / 2
    boxes = op.Concat((centres - halves) / extent, (centres + halves) / extent, axis=-1)
    return _with_variances(op, op.Clip(boxes, 0, 1) if clip else boxes, variances)


@legacy.rule("density_prior_box", "Input, Image -> Boxes, Variances")
def density_prior_box(
    op: Emitter,
    features: Value,
    image: Value,
    *,
    variances: Numbers,
    fixed_sizes: Numbers = (),
    fixed_ratios: Numbers = (),
    densities: Sequence[int] = (),
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    flatten_to_2d: bool = False,
) -> tuple[Value, Value]:
    """Each cell has a square of `density` by `density` centres, a whole number of pixels apart."""
    priors = [
        ([size * math.sqrt(ratio) / 2, size / math.sqrt(ratio) / 2], [density], [column + 0.5, row + 0.5])
        for size, density in zip(fixed_sizes, densities, strict=True)
        for ratio in fixed_ratios
        for row in range(density)
        for column in range(density)
    ]
    halves, density, places = (op.constant(part, features.dtype) for part in zip(*priors, strict=True))
    extent, steps = _extent(op, image, features), _steps(op, features, image, step_w, step_h)
    side = op.Floor(op.ReduceSum(steps) / 2)
    centres = (_cells(op, features) + offset) * steps - side / 2 + places * op.Floor(side / density)
    boxes = op.Concat(op.Max((centres - halves) / extent, 0), op.Min((centres + halves) / extent, 1), axis=-1)
    boxes = op.Clip(boxes, 0, 1) if clip else boxes
    return _with_variances(op, op.Reshape(boxes, [-1, 4]) if flatten_to_2d else boxes, variances)


@pir.rule("anchor_generator")
@legacy.rule("anchor_generator", "Input -> Anchors, Variances")
def anchor_generator(
    op: Emitter,
    features: Value,
    *,
    variances: Numbers,
    anchor_sizes: Numbers = (),
    aspect_ratios: Numbers = (),
    stride: Numbers = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Value, Value]:
    """Each ratio has a shape of whole pixels and about a cell's area, which the sizes scale."""
    steps = op.constant(stride, features.dtype)
    ratios, sizes = (
        op.Reshape(op.constant(x, features.dtype), [-1, 1]) for x in (aspect_ratios, anchor_sizes)
    )
    widths = round_half_away(op, op.Sqrt(op.ReduceProd(steps) / ratios))
    shapes = op.Concat(widths, round_half_away(op, widths * ratios), axis=1)
    halves = (op.Reshape(sizes / steps * op.Unsqueeze(shapes, [1]), [-1, 2]) - 1) / 2
    centres = _cells(op, features) * steps + offset * (steps - 1)
    return _with_variances(op, op.Concat(centres - halves, centres + halves, axis=-1), variances)
