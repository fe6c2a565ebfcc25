"""Pooling over sliding, adaptive and global windows."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from graphferry.exporter.composites.nn import pooling_ranges
from graphferry.exporter.composites.nn.padding import Window, pad_spatial
from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Shape, lowest


def rounded_up(window: Window, sizes: Shape) -> Window:
    """Return the window whose end padding lets a last, partial step happen (`ceil_mode`).

    ONNX's own flag is no use: it drops a step that starts in the padding, and its inference disagrees.
    """
    if window.pads is None:
        return window
    starts, ends = window.pads[: len(sizes)], list(window.pads[len(sizes) :])
    for axis, (size, span, stride) in enumerate(zip(sizes, window.spans, window.strides, strict=True)):
        room = size + starts[axis] + ends[axis] - span if isinstance(size, int) else -1
        ends[axis] += -room % stride if room >= 0 else stride - 1
    return replace(window, pads=[*starts, *ends])


def max_pool(op: Emitter, x: Value, window: Window) -> Value:
    if x.dtype.kind in "iu":  # ONNX's MaxPool is for floats and bytes
        return pooling_ranges.pool(op, x, pooling_ranges.sliding(op, x, window), average=False)
    padding = _native_padding(x, window) or {}
    padded = x if padding else pad_spatial(op, x, window.computed_pads(op, x), lowest(x.dtype))
    return _finite(op, op.MaxPool(padded, **_sliding(window), **padding))


def _finite(op: Emitter, maxima: Value) -> Value:
    """The frameworks start from the lowest finite number, so a window that is all -inf gives that."""
    return op.Max(maxima, lowest(maxima.dtype))


def average_pool(op: Emitter, x: Value, window: Window, counted: Value | None = None) -> Value:
    """`counted` is the part of the padding that counts towards the divisor, as pads; by default none."""
    if max(window.dilations) > 1:
        raise Unsupported("averages over a dilated window")
    pads = window.computed_pads(op, x)
    counted = op.ints([0] * 2 * len(window.kernel)) if counted is None else counted
    if (padding := _native_padding(x, window)) and counted.constant is not None:
        counts_all = counted.constant.tolist() == padding.get("pads")
        if counts_all or not counted.constant.any():
            return op.AveragePool(x, count_include_pad=counts_all, **_sliding(window), **padding)
    # The kernel divides by the whole window. A second division would round again, and the mean of equal
    # pixels would come out below them. So make that first one exact, as it is for a power of two.
    rank, area = len(window.kernel), math.prod(window.kernel)
    factor = 1 if area.bit_count() == 1 else area
    wide = op.cast(x, "float32") if x.dtype.itemsize < 4 else x
    y = op.AveragePool(pad_spatial(op, wide if factor == 1 else wide * factor, pads), **_sliding(window))
    divisor = op.constant(factor / area, y.dtype)
    for i, (size, stride) in enumerate(zip(window.kernel, window.strides, strict=True)):
        starts = op.Range(0, op.size(y, i + 2), 1) * stride - op.Gather(pads, i)
        ends = op.Min(starts + size, op.size(x, i + 2) + op.Gather(counted, rank + i))
        count = op.cast(ends - op.Max(starts, -op.Gather(counted, i)), y.dtype)
        divisor = divisor * with_trailing_axes(op, count, rank - 1 - i)
    return op.cast(y / divisor, x.dtype)


def _sliding(window: Window) -> dict[str, Any]:
    dilations = window.dilations if max(window.dilations) > 1 else None
    return {"kernel_shape": window.kernel, "strides": window.strides, "dilations": dilations}


def _native_padding(x: Value, window: Window) -> dict[str, Any] | None:
    """Return the padding as attributes, if onnxruntime's kernels take it."""
    pads = window.known_pads(x.shape[2:])
    if pads is None:
        is_plain = max(window.dilations) == 1 and all(map(int.__ge__, window.kernel, window.strides))
        return {"auto_pad": "SAME_UPPER"} if is_plain else None
    return (
        {"pads": pads}
        if all(0 <= pad < size for pad, size in zip(pads, [*window.kernel] * 2, strict=True))
        else None
    )


def global_pool(op: Emitter, x: Value, *, average: bool) -> Value:
    return op.GlobalAveragePool(x) if average else _finite(op, op.GlobalMaxPool(x))


def adaptive_pool(op: Emitter, x: Value, counts: Value, *, average: bool) -> Value:
    """Pool each spatial axis to the size in `counts`."""
    if counts.constant is not None:
        if (counts.constant == 1).all():
            return global_pool(op, x, average=average)
        pairs = zip(x.shape[2:], counts.constant.tolist(), strict=True)
        kernel = [size // count for size, count in pairs if isinstance(size, int) and size % count == 0]
        if len(kernel) == x.rank - 2:
            window = Window(kernel, kernel, [1] * len(kernel), [0] * 2 * len(kernel))
            return average_pool(op, x, window) if average else max_pool(op, x, window)
    return pooling_ranges.pool(op, x, pooling_ranges.adaptive(op, x, counts), average=average)


def places_of_maxima(op: Emitter, x: Value, window: Window) -> Value:
    """Return where in its flattened image each window's first maximum lies, or -1 if it sees only padding."""
    if x.dtype == "float32" and (padding := _native_padding(x, window)):
        _, places = op.several("MaxPool", 2, x, **_sliding(window), **padding)
        return op.Mod(places, op.ReduceProd(op.Shape(x, start=2), keepdims=0))
    return pooling_ranges.places_of_maxima(op, x, pooling_ranges.sliding(op, x, window))
