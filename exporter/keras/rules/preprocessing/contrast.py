"""Stretching and equalizing the contrast of pictures."""

from collections.abc import Sequence
from typing import Any

from graphferry.exporter.composites.tensor.layout import merge_axes, moved
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.images import as_nhwc
from graphferry.exporter.keras.pictures import pictures
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.images import mirror_pad
from graphferry.ir.types import DType

_BYTES = (0, 255)
_LEVELS = 256


def _in_range(x: Value, old: Sequence[float], new: Sequence[float]) -> Value:
    if tuple(old) == tuple(new):
        return x
    return (x - old[0]) / (old[1] - old[0]) * (new[1] - new[0]) + new[0]


@keras.layer("AutoContrast", ignores="data_format")
def auto_contrast(op: Emitter, x: Any, *, dtype: DType, value_range: Sequence[float] = _BYTES) -> Value:
    """Keras takes the channels to be last, whatever the format."""
    original = op.cast(pictures(op, x), dtype)
    levels = _in_range(original, value_range, _BYTES)
    low, high = op.ReduceMin(levels, [-3, -2]), op.ReduceMax(levels, [-3, -2])
    scale = 255 / (high - low)
    stretched = _in_range(op.Clip(levels * scale - low * scale, 0, 255), _BYTES, value_range)
    return op.Where(high > low, stretched, original)


@keras.layer("ContrastLimitedAdaptiveHistogramEqualization")
def clahe(
    op: Emitter,
    x: Any,
    *,
    value_range: Sequence[float] = _BYTES,
    clip_limit: float = 4.0,
    tile_grid_size: Sequence[int] = (8, 8),
    data_format: str | None = None,
) -> Value:
    def equalized(batch: Value) -> Value:
        levels = _in_range(op.cast(batch, "float32"), value_range, _BYTES)
        planes = op.cast(op.Clip(moved(op, levels, -1, 1), 0, 255), "int64")
        y = _equalized_by_tiles(op, planes, list(tile_grid_size), clip_limit)
        return op.cast(_in_range(moved(op, y, 1, -1), _BYTES, value_range), batch.dtype)

    return as_nhwc(op, pictures(op, x), data_format, equalized)


def _equalized_by_tiles(op: Emitter, planes: Value, grid: list[int], clip_limit: float) -> Value:
    """Each tile has a table of new levels. A pixel blends those of the four nearest tiles."""
    sizes = op.Shape(planes, start=2)
    tile = (sizes + [count - 1 for count in grid]) / grid
    tables = _tables(op, planes, grid, tile, clip_limit)
    rows, columns = (_neighbours(op, op.Gather(sizes, i), op.Gather(tile, i), grid[i]) for i in (0, 1))

    def blended_across(row: Value) -> Value:
        left, right = (
            op.GatherElements(tables, _places(op, planes, row, c, grid), axis=2) for c in columns[:2]
        )
        left, right = (op.reshape(side, op.Shape(planes)) for side in (left, right))
        return left * (1 - columns[2]) + right * columns[2]

    downwards = op.Unsqueeze(rows[2], [1])
    return blended_across(rows[0]) * (1 - downwards) + blended_across(rows[1]) * downwards


def _neighbours(op: Emitter, size: Value, tile: Value, count: int) -> tuple[Value, Value, Value]:
    """Along one axis, return the tile before each pixel, the one after it, and the share of that one."""
    span = op.cast(tile, "float32")
    place = (op.cast(op.Range(0, size, 1), "float32") - span / 2) / span + 1
    after = op.cast(op.Floor(place), "int64")
    return op.Clip(after - 1, 0, count - 1), op.Min(after, count - 1), place - op.Floor(place)


def _places(op: Emitter, planes: Value, rows: Value, columns: Value, grid: list[int]) -> Value:
    """Return where each pixel's level lies among its plane's tables, given the row and column of its tile."""
    return merge_axes(op, planes + (op.Unsqueeze(rows, [1]) * grid[1] + columns) * _LEVELS, 2, 4)


def _tables(op: Emitter, planes: Value, grid: list[int], tile: Value, clip_limit: float) -> Value:
    """Return [picture, channel, tile * level]."""
    margins = tile * grid - op.Shape(planes, start=2)
    paddings = op.ints([0] * 5, op.Gather(margins, 0), 0, op.Gather(margins, 1))
    padded = mirror_pad(op, planes, paddings, mode="SYMMETRIC")
    rows, columns = (op.Range(0, op.size(padded, 2 + i), 1) / op.Gather(tile, i) for i in (0, 1))
    places, tiles = _places(op, padded, rows, columns, grid), grid[0] * grid[1]
    zeros = op.Expand(op.constant(0, "float32"), op.ints(op.Shape(planes, end=2), tiles * _LEVELS))
    ones = op.Expand(op.constant(1, "float32"), op.Shape(places))
    counts = op.Reshape(
        op.ScatterElements(zeros, places, ones, axis=2, reduction="add"), [0, 0, tiles, _LEVELS]
    )
    area = op.cast(op.ReduceProd(tile, keepdims=0), "float32")
    if clip_limit > 0:
        clipped = op.Min(counts, area * clip_limit / _LEVELS)
        counts = clipped + op.ReduceSum(counts - clipped, [-1]) / _LEVELS
    totals, first = op.CumSum(counts, -1), op.Slice(counts, [0], [1], [-1])
    rest = area - first
    return merge_axes(
        op, op.Clip((totals - first) * 255 / op.Where(op.Equal(rest, 0), 1, rest), 0, 255), 2, 4
    )
