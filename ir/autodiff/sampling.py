"""Gradients of operators that read an image between its pixels."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.elementwise import cast_like
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, shaped_like
from graphferry.ir.types import static
from graphferry.ir.variable import Variable

# For each mode: the first tap's place, and each tap's weight as a polynomial of the distance past a pixel.
_TAPS = {
    "nearest": (0, [[1.0]]),
    "linear": (0, [[1.0, -1.0], [0.0, 1.0]]),
    "cubic": (-1, [[0, -0.75, 1.5, -0.75], [1, 0, -2.25, 1.25], [0, 0.75, 1.5, -1.25], [0, 0, -0.75, 0.75]]),
}


class _Axis(NamedTuple):
    """The taps of each point along one axis, each [batch, points, taps]."""

    pixels: Variable
    weights: Variable
    slopes: Variable  # of the weights, by the coordinate


def _axis(at: Variable, size: Variable, mode: str, padding: str, *, aligned: bool) -> _Axis:
    first, polynomials = _TAPS[mode]
    whole = ops.round(at) if mode == "nearest" else ops.floor(at)
    fraction = (at - whole)[..., None]
    weights = slopes = filled_like(fraction, 0)
    for coefficients in np.array(polynomials, at.dtype).T[::-1]:  # Horner's rule
        slopes = slopes * fraction + weights
        weights = weights * fraction + coefficients
    pixels = ops.cast(whole, to="int64")[..., None] + np.arange(first, first + len(polynomials))
    if padding == "reflection":
        period = ops.max(2 * (size - 1), 1) if aligned else 2 * size
        pixels = ops.mod(pixels, period)
        pixels = ops.where(pixels < size, pixels, period - pixels - (0 if aligned else 1))
    inside = ops.min(ops.max(pixels, 0), size - 1)
    counts = ops.cast(inside == pixels, to=at.dtype) if padding == "zeros" else filled_like(weights, 1)
    return _Axis(inside, weights * counts, slopes * counts)


class _Samples:
    """An image, read at points. Their coordinates are in pixels, [batch, points] for each of its axes."""

    def __init__(
        self,
        image: Variable,
        coordinates: Sequence[Variable],
        mode: str = "linear",
        padding: str = "zeros",
        *,
        aligned: bool = False,
    ) -> None:
        sizes = [ops.shape(image)[axis] for axis in range(2, image.rank)]
        self._image, self._rows = image, ops.reshape(image, [0, 0, -1])
        self._axes = [
            _axis(*pair, mode, padding, aligned=aligned) for pair in zip(coordinates, sizes, strict=True)
        ]
        self._tap_count = len(_TAPS[mode][1]) ** len(sizes)
        positions = self._axes[0].pixels
        for axis, size in zip(self._axes[1:], sizes[1:], strict=True):
            positions = ops.reshape(positions[..., None] * size + axis.pixels[:, :, None], [0, 0, -1])
        for_each_channel = ops.concat(ops.shape(image, end=2), [1], axis=0)
        self._positions = ops.expand(ops.reshape(positions, [0, 1, -1]), for_each_channel)

    def _weights(self, sloped_axis: int | None = None) -> Variable:
        """[batch, 1, points, taps]"""
        factors = [axis.slopes if i == sloped_axis else axis.weights for i, axis in enumerate(self._axes)]
        outer = functools.reduce(lambda a, b: ops.reshape(a[..., None] * b[:, :, None], [0, 0, -1]), factors)
        return outer[:, None]

    def values(self, sloped_axis: int | None = None) -> Variable:
        """Return [batch, channels, points], or how those change with the coordinate along an axis."""
        taps = ops.reshape(
            ops.gather_elements(self._rows, self._positions, axis=2), [0, 0, -1, self._tap_count]
        )
        return ops.reduce_sum(taps * self._weights(sloped_axis), [3], keepdims=0)

    def to_image(self, g: Variable) -> Variable:
        parts = ops.reshape(g[..., None] * self._weights(), [0, 0, -1])
        summed = ops.scatter_elements(
            filled_like(self._rows, 0), self._positions, parts, axis=2, reduction="add"
        )
        return shaped_like(summed, self._image)

    def to_coordinates(self, g: Variable) -> list[Variable]:
        return [ops.reduce_sum(g * self.values(axis), [1], keepdims=0) for axis in range(len(self._axes))]


@register_gradient("GridSample")
def _grid_sample(s: Step) -> Variable:
    grid, rank, aligned = s.input(1), s.x.rank - 2, bool(s.attributes.get("align_corners"))
    points = ops.reshape(grid, [0, -1, rank])
    sizes = ops.cast(ops.shape(s.x, start=2), to=grid.dtype)
    halves = [(sizes[axis] - int(aligned)) / 2 for axis in range(rank)]
    # The grid lists the last axis first.
    coordinates = [
        (points[..., -1 - axis] + 1) * halves[axis] - (0 if aligned else 0.5) for axis in range(rank)
    ]
    samples = _Samples(
        s.x,
        [cast_like(at, s.x) for at in coordinates],
        s.attributes.get("mode", "linear"),
        s.attributes.get("padding_mode", "zeros"),
        aligned=aligned,
    )
    g = ops.reshape(s.g, [0, 0, -1])
    if s.wrt == 0:
        return samples.to_image(g)
    pairs = zip(samples.to_coordinates(g), halves, strict=True)
    parts = [(cast_like(part, grid) * half)[..., None] for part, half in pairs]
    return shaped_like(ops.concat(*parts[::-1], axis=2), grid)


@register_gradient("AffineGrid")
def _affine_grid(s: Step) -> Variable:
    rank = s.y.rank - 2
    unmoved = ops.expand(np.eye(rank, rank + 1, dtype=s.x.dtype), ops.shape(s.x))
    points = ops.pad(ops.reshape(s.again(unmoved), [0, -1, rank]), [0, 1], 1, [2])
    return ops.transpose(ops.reshape(s.g, [0, -1, rank]), perm=[0, 2, 1]) @ points


@register_gradient("DeformConv")
def _deformable_convolution(s: Step) -> Variable:
    """It multiplies its weight by columns of samples, [batch, groups, channels and taps, outputs]."""
    if s.wrt == 3:
        return ops.reduce_sum(s.g, [0, *range(2, s.x.rank)], keepdims=0)
    weight, offsets, mask = s.input(1), s.input(2), s.optional(4)
    groups, offset_groups = s.attributes.get("group", 1), s.attributes.get("offset_group", 1)
    kernel = static((weight.shape or ())[2:])
    if not kernel:
        raise GraphferryError("the size of its kernel is not known")

    # Each group of offsets becomes an item of the batch.
    batch = ops.shape(s.x, end=1)
    items = batch * offset_groups
    image = ops.reshape(s.x, ops.concat(items, [-1], ops.shape(s.x, start=2), axis=0))
    moves = ops.reshape(offsets, ops.concat(items, [math.prod(kernel), len(kernel), -1], axis=0))
    coordinates = [moves[:, :, axis] + _regular_taps(s, kernel, axis) for axis in range(len(kernel))]
    samples = _Samples(image, [ops.reshape(at, [0, -1]) for at in coordinates])
    gates = 1 if mask is None else ops.reshape(mask, ops.concat(items, [1, -1], axis=0))

    g = ops.reshape(s.g, ops.concat(batch, [groups], ops.shape(weight, end=1) / groups, [-1], axis=0))
    if s.wrt == 1:
        columns = ops.reshape(
            samples.values() * gates, ops.concat(batch, [groups, -1], ops.shape(g, start=3), axis=0)
        )
        return shaped_like(ops.einsum(g, columns, equation="ngmo,ngco->gmc"), weight)
    matrices = ops.reshape(weight, ops.concat(ops.shape(g, start=1, end=3), [-1], axis=0))
    of_columns = ops.transpose(matrices, perm=[0, 2, 1]) @ g
    of_samples = ops.reshape(of_columns, ops.concat(ops.shape(image, end=2), [-1], axis=0))
    if s.wrt == 0:
        return shaped_like(samples.to_image(of_samples * gates), s.x)
    if s.wrt == 4:
        return shaped_like(ops.reduce_sum(of_samples * samples.values(), [1]), s.input(4))
    parts = [
        ops.reshape(part, [0, math.prod(kernel), 1, -1])
        for part in samples.to_coordinates(of_samples * gates)
    ]
    return shaped_like(ops.concat(*parts, axis=2), offsets)


def _regular_taps(s: Step, kernel: Sequence[int], axis: int) -> Variable:
    """Return where a plain convolution would read along an axis: [taps, outputs]."""
    stride, dilation = (s.attributes.get(name, [1] * len(kernel))[axis] for name in ("strides", "dilations"))
    taps = (
        np.indices(kernel)[axis].reshape(-1, 1) * dilation - s.attributes.get("pads", [0] * len(kernel))[axis]
    )
    sizes = ops.shape(s.y, start=2)
    starts = ops.reshape(ops.range(0, sizes[axis], 1) * stride, [-1] + [1] * (len(kernel) - axis - 1))
    return ops.cast(ops.reshape(ops.expand(starts, sizes), [-1]) + taps, to=s.x.dtype)
