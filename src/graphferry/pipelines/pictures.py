"""One picture on its way to a model, and what the zoos' steps do to it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import require
from graphferry.pipelines.steps import Step

MAX_PIXELS = 1 << 24  # of a picture that a step makes, or that a model is given

OPENCV_METHODS = {"0": "nearest", "1": "linear", "2": "cubic", "3": "area", "4": "lanczos"}

Size = Variable | tuple[int, int]  # a height and a width


@dataclass(frozen=True)
class Picture:
    pixels: Variable  # uint8 or float32
    original_size: Variable  # int64 [2]: the upright picture's
    known_size: tuple[int, int] | None = None  # if a step has made it the same for every picture
    is_planar: bool = False  # `pixels` is [channels, height, width]: each step takes the quicker layout
    channels_first: bool = False  # the layout that the model gets
    content_size: Variable | None = None  # int64 [2]: after resizing, and without padding
    scale: Variable | None = None  # float64 [2]: of the content's height and width

    @classmethod
    def decoded(cls, data: Variable) -> Picture:
        """Return an encoded picture's pixels, upright and in RGB."""
        return cls.of(ir.ops.decode_picture(data))

    @classmethod
    def of(cls, pixels: Variable) -> Picture:
        return cls(pixels, ir.ops.shape(pixels, end=2))

    @property
    def size(self) -> Variable:
        if self.known_size:
            return ir.constant(self.known_size, "int64")
        return ir.ops.shape(self.pixels, start=1) if self.is_planar else ir.ops.shape(self.pixels, end=2)

    def after(self, steps: Iterable[Step]) -> Picture:
        picture = self
        for step in steps:
            picture = step(picture)
        return picture

    def tensor(self) -> Variable:
        """Return float32 pixels as the model takes them, without a batch axis."""
        size = self.size if self.known_size else within_limit(self.size)
        if self.channels_first:
            pixels = self.planar().pixels
            shape = ir.ops.concat(ir.ops.shape(pixels, end=1), size, axis=0)
        else:
            pixels = self.interleaved().pixels
            shape = ir.ops.concat(size, ir.ops.shape(pixels, start=2), axis=0)
        return as_float32(ir.ops.reshape(pixels, shape))

    def checked(self) -> Picture:
        """Fail the call here if the picture has too many pixels."""
        shape = ir.ops.concat(within_limit(self.size), [3], axis=0)
        return replace(self, pixels=ir.ops.reshape(self.interleaved().pixels, shape), is_planar=False)

    def planar(self) -> Picture:
        if self.is_planar:
            return self
        return replace(self, pixels=ir.ops.transpose(self.pixels, perm=[2, 0, 1]), is_planar=True)

    def interleaved(self) -> Picture:
        if not self.is_planar:
            return self
        return replace(self, pixels=ir.ops.transpose(self.pixels, perm=[1, 2, 0]), is_planar=False)

    def in_floats(self) -> Picture:
        return replace(self, pixels=as_float32(self.pixels))

    def with_channels_reversed(self) -> Picture:
        """Turn RGB into BGR."""
        picture = self.planar()
        return replace(picture, pixels=picture.pixels[[2, 1, 0]])

    def resized(self, size: Size, method: str = "linear", *, factors: Variable | None = None) -> Picture:
        """As `cv2.resize`. With `factors`, its fy and fx, it samples by those and not by the sizes."""
        wanted = checked_size(size)
        sampling = np.zeros(2) if factors is None else factors
        pixels = ir.ops.resize_picture(self.interleaved().pixels, wanted, sampling, method=method)
        scale = as_float64(wanted) / as_float64(self.original_size) if factors is None else factors
        return replace(self._with(pixels, size), content_size=wanted, scale=scale)

    def resized_with_pillow(self, size: Size, method: str) -> Picture:
        if self.pixels.dtype != "uint8":
            raise GraphferryError("Pillow resizes only whole levels: resize before normalizing")
        pixels = ir.ops.resize_with_pillow(self.interleaved().pixels, checked_size(size), method=method)
        return self._with(pixels, size)

    def warped(self, transform: Variable, size: Size) -> Picture:
        """As `cv2.warpAffine`."""
        return self._with(ir.ops.warp_picture(self.interleaved().pixels, transform, checked_size(size)), size)

    def cropped(self, corner: Variable, size: tuple[int, int]) -> Picture:
        end = corner + checked_size(size)
        is_inside = _all(corner >= 0) & _all(end <= self.size)
        end = require(is_inside, end, f"the picture is smaller than its crop of {size[0]} by {size[1]}")
        return self._with(ir.ops.slice(self.interleaved().pixels, corner, end, [0, 1]), size)

    def normalized(self, scale: float, mean: Sequence[float], std: Sequence[float]) -> Picture:
        """Return (pixels * scale - mean) / std, by channel."""
        if not {len(mean), len(std)} <= {1, 3}:
            raise GraphferryError(f"mean and std need a value for each of 3 channels, not {mean} and {std}")
        if min(map(abs, std)) <= 1e-30 * max(map(abs, [scale, *mean])):
            raise GraphferryError("std must not be 0, nor so small that the pixels overflow")
        picture = self.planar()  # onnxruntime broadcasts slowly along a last axis of 3
        gain = np.divide(scale, std).astype("float32").reshape(-1, 1, 1)
        offset = np.divide(mean, std).astype("float32").reshape(-1, 1, 1)
        pixels = as_float32(picture.pixels) * gain
        return replace(picture, pixels=pixels - offset if offset.any() else pixels)

    def padded(self, size: Size, fill: Sequence[float] = (0,), *, corner: Variable | None = None) -> Picture:
        """Put it on a canvas of `size`, with its top left at `corner` or at the canvas's.

        `fill` has one value, or one for each channel. Whole levels round it, as in OpenCV.
        """
        before = ir.constant([0, 0]) if corner is None else corner
        after = checked_size(size) - self.size - before
        after = require(_all(after >= 0), after, "the picture is larger than the size that it is padded to")
        pads = ir.ops.concat([0], before, [0], after, axis=0)
        pixels = self.planar().pixels
        values = np.asarray(np.round(fill).clip(0, 255) if pixels.dtype == "uint8" else fill, pixels.dtype)
        if len(set(fill)) == 1:
            pixels = ir.ops.pad(pixels, pads, values[0])
        else:
            planes = [ir.ops.pad(pixels[i : i + 1], pads, value) for i, value in enumerate(values)]
            pixels = ir.ops.concat(planes, axis=0)
        return replace(self._with(pixels, size), is_planar=True)

    def _with(self, pixels: Variable, size: Size) -> Picture:
        known_size = None if isinstance(size, Variable) else size
        return replace(self, pixels=pixels, known_size=known_size, is_planar=False)


def channels_first(picture: Picture) -> Picture:
    """The step that the zoos call Permute or ToCHWImage."""
    return replace(picture, channels_first=True)


# Sizes


def checked_size(size: Size) -> Variable:
    """Refuse a size of no pixels or of too many: now if it is known, and else in the call."""
    if isinstance(size, Variable):
        return within_limit(require(_all(size > 0), size, "the picture is so thin that no pixels are left"))
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise GraphferryError(f"a size of {size[0]} by {size[1]} is not between 1 and {MAX_PIXELS} pixels")
    return ir.constant(size, "int64")


def within_limit(size: Variable) -> Variable:
    fits = ir.ops.reduce_prod(as_float64(size), keepdims=0) <= MAX_PIXELS
    return require(
        fits, size, f"the picture would have over {MAX_PIXELS} pixels: send a smaller or squarer one"
    )


def pair(size: int | tuple[int, ...]) -> tuple[int, int]:
    """Return a YAML file's two sides, which may be given as one."""
    sides = (size, size) if isinstance(size, int) else (size[0], size[-1])
    checked_size(sides)
    return sides


def short_side(size: Variable) -> Variable:
    return as_float64(ir.ops.reduce_min(size, keepdims=0))


def long_side(size: Variable) -> Variable:
    return as_float64(ir.ops.reduce_max(size, keepdims=0))


def scaled(size: Variable, scale: Variable) -> Variable:
    return rounded(as_float64(size) * scale)


def fitted(size: Variable, bounds: tuple[int, int]) -> Variable:
    """Scale a size until its long side reaches the greater bound, or its short side the lesser."""
    return scaled(size, ir.ops.min(max(bounds) / long_side(size), min(bounds) / short_side(size)))


def rounded_up(size: Size, multiple: int) -> Size:
    if isinstance(size, Variable):
        return (size + (multiple - 1)) / multiple * multiple
    height, width = ((side + multiple - 1) // multiple * multiple for side in size)
    return height, width


def as_float32(x: Variable) -> Variable:
    return x if x.dtype == "float32" else ir.ops.cast(x, to="float32")


def as_float64(x: Variable) -> Variable:
    return x if x.dtype == "float64" else ir.ops.cast(x, to="float64")


def rounded(x: Any) -> Variable:
    """To the nearest integer, and ties to even, as Python and OpenCV round."""
    return ir.ops.cast(ir.ops.round(x), to="int64")


def _all(truths: Variable) -> Variable:
    return truths[0] & truths[1]
