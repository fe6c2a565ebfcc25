"""Convolution and its transpose."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.helpers.padding import Window, pad_spatial
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.problems import Unsupported
from graphferry.exporter.lowering.value import Value
from graphferry.ir.types import static


def kernel_of(weight: Value) -> tuple[int, ...]:
    kernel = static(weight.shape[2:])
    if kernel is None:
        raise Unsupported(
            "needs a filter of a known size", "Fix the inputs' shapes:  --shape NAME=1,3,224,224"
        )
    return kernel


def convolve(op: Emitter, x: Value, weight: Value, window: Window, groups: int) -> Value:
    """`weight` is (out, in / groups, *kernel)."""
    common = {
        "kernel_shape": window.kernel,
        "strides": window.strides,
        "dilations": window.dilations,
        "group": groups,
    }
    pads = window.known_pads(x.shape[2:])
    if pads is not None and min(pads) >= 0:
        return op.Conv(x, weight, pads=pads, **common)
    # onnxruntime's own SAME takes no dilation, and crops where a stride is longer than the kernel.
    if pads is None and max(window.dilations) == 1 and all(map(int.__ge__, window.kernel, window.strides)):
        return op.Conv(x, weight, auto_pad="SAME_UPPER", **common)
    return op.Conv(pad_spatial(op, x, window.computed_pads(op, x)), weight, **common)


def convolve_transposed(
    op: Emitter, x: Value, weight: Value, window: Window, groups: int, extra: Value
) -> Value:
    """`weight` is (in, out / groups, *kernel). The result loses the padding, and its ends gain `extra`."""
    common = {
        "kernel_shape": window.kernel,
        "strides": window.strides,
        "dilations": window.dilations,
        "group": groups,
    }
    pads = window.computed_pads(op, x)
    if pads.constant is not None and extra.constant is not None and pads.constant.min() >= 0:
        grown: Sequence[int] = extra.constant.tolist()
        if all(0 <= size < stride for size, stride in zip(grown, window.strides, strict=True)):
            return op.ConvTranspose(x, weight, pads=pads.constant, output_padding=grown, **common)
    return pad_spatial(op, op.ConvTranspose(x, weight, **common), op.ints([0] * (x.rank - 2), extra) - pads)
