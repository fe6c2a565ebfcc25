"""Gradients of convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.movement import summed_into
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, shaped_like
from graphferry.ir.building import builder
from graphferry.ir.types import static
from graphferry.ir.variable import Variable


class _Window:
    """A kernel sliding over a large image to make a small one. Each method is one side of that product."""

    def __init__(self, s: Step, kernel: Sequence[int] | None) -> None:
        if kernel is None:
            raise GraphferryError("the size of its kernel is not known")
        self.kernel, self.rank = list(kernel), len(kernel)
        self.strides = list(s.attributes.get("strides", [1] * self.rank))
        self.dilations = list(s.attributes.get("dilations", [1] * self.rank))
        self.pads = list(s.attributes.get("pads", [0] * 2 * self.rank))
        self.groups = s.attributes.get("group", 1)
        self._spans = [(size - 1) * step + 1 for size, step in zip(kernel, self.dilations, strict=True)]
        self.output_padding = list(s.attributes.get("output_padding", [0] * self.rank))
        self.auto_pad = s.attributes.get("auto_pad", "NOTSET")
        self.pads_itself = self.auto_pad.startswith("SAME") or "output_shape" in s.attributes

    @property
    def _has_padding(self) -> bool:
        return any(self.pads + self.output_padding) or self.pads_itself

    def _covered(self, large: Variable, small: Variable) -> Variable:
        """Return the pads that make `large` exactly the area that the kernel visits."""
        area = (ops.shape(small, start=2) - 1) * self.strides + self._spans
        missing = area - ops.shape(large, start=2)
        starts: Variable | list[int] = self.pads[: self.rank]
        if self.pads_itself:
            total = ops.max(missing + self.output_padding, 0)
            starts = total / 2 if self.auto_pad == "SAME_UPPER" else total - total / 2
        return ops.concat([0, 0], starts, [0, 0], missing - starts, axis=0)

    def to_small(self, large: Variable, weight: Variable, like: Variable) -> Variable:
        padded = ops.pad(large, self._covered(large, like))
        return ops.conv(padded, weight, strides=self.strides, dilations=self.dilations, group=self.groups)

    def to_large(self, small: Variable, weight: Variable, like: Variable) -> Variable:
        sizes, spans = static(weight.shape), self._spans * 2
        pads = [span - 1 - pad for span, pad in zip(spans, self.pads, strict=True)]
        if sizes and set(self.strides) == {1} and not self.pads_itself and min(pads) >= 0:
            # Then it is a convolution with the kernel turned around, which is several times faster.
            grouped = ops.reshape(weight, [self.groups, -1, sizes[1], math.prod(self.kernel)])
            swapped = ops.transpose(grouped, perm=[0, 2, 1, 3])
            turned = swapped[..., ::-1] if math.prod(self.kernel) > 1 else swapped
            kernel = ops.reshape(turned, [self.groups * sizes[1], -1, *self.kernel])
            return ops.conv(small, kernel, pads=pads, dilations=self.dilations, group=self.groups)
        spread = ops.conv_transpose(
            small, weight, strides=self.strides, dilations=self.dilations, group=self.groups
        )
        return ops.pad(spread, -self._covered(like, small))

    def to_weight(self, large: Variable, small: Variable) -> Variable:
        """Slide `small` over `large`, with the batch in the place of the channels."""
        swap = [1, 0, *range(2, self.rank + 2)]
        if set(self.kernel + self.strides) == {1} and self.groups == 1 and not self._has_padding:
            rows, columns = (ops.flatten(ops.transpose(x, perm=swap)) for x in (small, large))
            return ops.unsqueeze(rows @ columns.T, list(range(2, self.rank + 2)))
        padded = ops.pad(large, self._covered(large, small))
        spatial = ops.shape(padded, start=2)
        grouped = ops.reshape(padded, ops.concat([0, self.groups, -1], spatial, axis=0))
        by_channel = ops.transpose(grouped, perm=[2, 1, 0, *range(3, self.rank + 3)])
        images = ops.reshape(by_channel, ops.concat([0, -1], spatial, axis=0))
        filters = ops.transpose(small, perm=swap)
        result = ops.conv(images, filters, strides=self.dilations, dilations=self.strides, group=self.groups)
        return ops.transpose(result, perm=swap)


@register_gradient("Conv", "ConvTranspose")
def _convolution(s: Step) -> Variable:
    if s.wrt == 2:
        return ops.reduce_sum(s.g, [0, *range(2, s.input(1).rank)], keepdims=0)
    weight = s.input(1)
    window = _Window(s, static((weight.shape or ())[2:]))
    if s.op_type == "Conv":
        return window.to_weight(s.x, s.g) if s.wrt else window.to_large(s.g, weight, s.x)
    return window.to_weight(s.g, s.x) if s.wrt else window.to_small(s.g, weight, s.x)


def _planes(x: Variable) -> Variable:
    """Make each channel a picture of its own."""
    return ops.reshape(x, ops.concat([-1, 1], ops.shape(x, start=2), axis=0))


def _ones(window: _Window, like: Variable) -> Variable:
    return builder.constant(np.ones((1, 1, *window.kernel)), like.dtype)


@register_gradient("AveragePool")
def _average_pool(s: Step) -> Variable:
    window = _Window(s, s.attributes["kernel_shape"])
    x, g, ones = _planes(s.x), _planes(s.g), _ones(window, s.x)
    if window.pads_itself or any(window.pads) or s.attributes.get("ceil_mode"):
        blank = filled_like(x[:1], 1)  # Its mean over its sum is what each window multiplies by.
        g = g * (s.again(blank) / ops.max(window.to_small(blank, ones, g), 1))
    else:
        g = g / math.prod(window.kernel)
    return shaped_like(window.to_large(g, ones, x), s.x)


@register_gradient("GlobalLpPool", "LpPool")
def _lp_pool(s: Step) -> Variable:
    p: int = s.attributes.get("p", 2)
    g = s.g / ops.where(s.y == 0, 1, s.y) ** (p - 1)
    if s.op_type == "LpPool":
        window = _Window(s, s.attributes["kernel_shape"])
        g = shaped_like(window.to_large(_planes(g), _ones(window, s.x), _planes(s.x)), s.x)
    return g * ops.sign(s.x) * ops.abs(s.x) ** (p - 1)


@register_gradient("Col2Im")
def _columns_to_image(s: Step) -> Variable:
    block = s.input(2).type.constant
    window = _Window(s, None if block is None else block.tolist())
    taps = math.prod(window.kernel)
    picks = np.eye(taps, dtype=s.x.dtype).reshape(taps, 1, *window.kernel)
    return shaped_like(ops.conv(_planes(s.g), picks, **s.attributes), s.x)


@register_gradient("MaxPool")
def _max_pool(s: Step) -> Variable:
    _, positions = ops.max_pool(s.x, outputs=2, **{**s.attributes, "storage_order": 0})
    return summed_into(s.x, positions, s.g)
