"""Convolution and its transpose."""

from __future__ import annotations

import math
from typing import Any

from graphferry.exporter.composites.nn.padding import Window, pad_spatial
from graphferry.exporter.composites.nn.patches import extract
from graphferry.exporter.composites.tensor.layout import swap_last_axes, with_trailing_axes
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import static


def kernel_of(weight: Value) -> tuple[int, ...]:
    kernel = static(weight.shape[2:])
    if kernel is None:
        raise Unsupported(
            "needs a filter of a known size", "Fix the inputs' shapes:  --shape NAME=1,3,224,224"
        )
    return kernel


def _attributes(window: Window, groups: int) -> dict[str, Any]:
    return {
        "kernel_shape": window.kernel,
        "strides": window.strides,
        "dilations": window.dilations,
        "group": groups,
    }


def convolve(
    op: Emitter, x: Value, weight: Value, window: Window, groups: int, bias: Value | None = None
) -> Value:
    """`weight` is (out, in / groups, *kernel)."""
    common = _attributes(window, groups)
    pads = window.known_pads(x.shape[2:])
    if pads is not None and min(pads) >= 0:
        return op.Conv(x, weight, bias, pads=pads, **common)
    # onnxruntime's own SAME takes no dilation, and crops where a stride is longer than the kernel.
    if pads is None and max(window.dilations) == 1 and all(map(int.__ge__, window.kernel, window.strides)):
        return op.Conv(x, weight, bias, auto_pad="SAME_UPPER", **common)
    return op.Conv(pad_spatial(op, x, window.computed_pads(op, x)), weight, bias, **common)


def uncut_sizes(op: Emitter, x: Value, window: Window) -> Value:
    """Return the sizes of a transposed convolution's result before any of it is cut."""
    return (op.Shape(x, start=2) - 1) * window.strides + window.spans


def convolve_transposed(
    op: Emitter, x: Value, weight: Value, window: Window, groups: int, cuts: Value, bias: Value | None = None
) -> Value:
    """`weight` is (in, out / groups, *kernel). The result loses `cuts`, which may be negative."""
    common = _attributes(window, groups)
    if cuts.constant is not None:
        starts, ends = cuts.constant.reshape(2, -1)
        if starts.min() >= 0 and (-ends < window.strides).all():
            pads, grown = [*starts.tolist(), *ends.clip(0).tolist()], (-ends).clip(0).tolist()
            return op.ConvTranspose(x, weight, bias, pads=pads, output_padding=grown, **common)
    y = pad_spatial(op, op.ConvTranspose(x, weight, **common), -cuts)
    return y if bias is None else y + with_trailing_axes(op, bias, x.rank - 2)


def filter_gradient(op: Emitter, x: Value, gradient: Value, window: Window, groups: int) -> Value:
    """Return the gradient of `convolve`'s weight, given that of its result."""
    images, places = op.size(x, 0), op.ReduceProd(op.Shape(gradient, start=2))
    inputs, outputs = op.size(x, 1) / groups, op.size(gradient, 1)
    seen = op.reshape(extract(op, x, window), images, groups, inputs * math.prod(window.kernel), places)
    products = op.reshape(gradient, images, groups, outputs / groups, places) @ swap_last_axes(op, seen)
    return op.reshape(op.ReduceSum(products, [0]), outputs, inputs, list(window.kernel))
