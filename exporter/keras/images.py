"""Resizing as `tf.image` does it, and as Keras 3 does on top of that. An image may come without a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.promotion import saturate_cast
from graphferry.exporter.keras.windows import is_channels_last
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.patterns.resizing import exact_bilinear
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import is_float

_OPERATORS = {"bilinear": "ResizeBilinear", "bicubic": "ResizeBicubic", "nearest": "ResizeNearestNeighbor"}
_ANTIALIASED = {"bilinear": "triangle", "bicubic": "keyscubic"}
_KERNELS = ("gaussian", "lanczos3", "lanczos5", "mitchellcubic")


def as_nhwc(op: Emitter, x: Value, data_format: str | None, compute: Callable[[Value], Value]) -> Value:
    """Run `compute` on a batch with the channels last, and return its result in the layout of `x`."""
    if x.rank == 3:
        return op.Squeeze(as_nhwc(op, op.Unsqueeze(x, [0]), data_format, compute), [0])
    if is_channels_last(data_format):
        return compute(x)
    return moved(op, compute(moved(op, x, 1, -1)), -1, 1)


def resize(op: Emitter, x: Value, size: Value, method: str, antialias: bool = False) -> Value:
    """`tf.image.resize` of a batch. Every method but "nearest" gives float32."""
    y: Value
    if kernel := method if method in _KERNELS else antialias and _ANTIALIASED.get(method):
        scale = op.cast(size, "float32") / op.cast(op.Shape(x, start=1, end=3), "float32")
        no_shift = op.constant([0, 0], "float32")
        y = raw_op(op, "ScaleAndTranslate", x, size, scale, no_shift, kernel_type=kernel, antialias=antialias)
    elif method == "bilinear" and not is_float(x.dtype):  # Its result is likely to be rounded again.
        y = exact_bilinear(op, x, size, align_corners=False, half_pixel_centers=True)
    elif method == "area":
        y = raw_op(op, "ResizeArea", x, size)
    elif method in _OPERATORS:
        y = raw_op(op, _OPERATORS[method], x, size, half_pixel_centers=True)
    else:
        raise Unsupported(f"has the interpolation {method!r:.60}")
    return y


def _in_proportion(op: Emitter, x: Value, size: Sequence[int]) -> Value:
    """Return the height that suits the width of `x`, and the width that suits its height."""
    crossed = op.Gather(op.Shape(x), [2, 1]) * list(size)
    return op.cast(op.cast(crossed, "float32") / op.constant(size[::-1], "float32"), "int64")


def cropped_to_aspect_ratio(op: Emitter, x: Value, size: Sequence[int]) -> Value:
    old = op.Shape(x, start=1, end=3)
    new = op.Max(op.Min(old, _in_proportion(op, x, size)), 1)
    starts = (old - new) / 2
    return op.Slice(x, starts, starts + new, [1, 2])


def padded_to_aspect_ratio(op: Emitter, x: Value, size: Sequence[int], fill_value: float) -> Value:
    """Both sides get the same, so an odd pixel is left out."""
    margins = op.Max(_in_proportion(op, x, size) - op.Shape(x, start=1, end=3), 0) / 2
    fill = op.cast(op.constant(fill_value, "float64"), x.dtype)
    return op.Pad(x, op.ints(0, margins, 0, 0, margins, 0), fill)


def in_own_dtype(op: Emitter, resized: Value, x: Value) -> Value:
    """`keras.ops.image.resize` keeps the dtype of what it is given. Before 3.6, it did not round."""
    if resized.dtype == x.dtype or keras_version(op) < (3, 6):
        return op.cast(resized, x.dtype)
    return saturate_cast(op, resized if is_float(x.dtype) else op.Round(resized), x.dtype)
