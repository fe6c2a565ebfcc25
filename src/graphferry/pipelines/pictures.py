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

Size = Variable | tuple[int, int]  # a height and a width


@dataclass(frozen=True)
class Picture:
    pixels: (
        Variable  # uint8 or float32 [height, width, channels], or [channels, height, width] if `is_planar`
    )
    original_size: Variable  # int64 [2]: the upright picture's
    known_size: tuple[int, int] | None = None  # if a step has made it the same for every picture
    is_planar: bool = False
    channels_first: bool = False  # for the model. Until then, each step takes the layout that is quickest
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
        size: Variable = (
            ir.ops.shape(self.pixels, start=1) if self.is_planar else ir.ops.shape(self.pixels, end=2)
        )
        return size

    def after(self, steps: Iterable[Step]) -> Picture:
        picture = self
        for step in steps:
            picture = step(picture)
        return picture

    def tensor(self) -> Variable:
        """Return float32 pixels as the model takes them, without a batch axis."""
        picture = self.planar() if self.channels_first else self.interleaved()
        pixels = as_float32(picture.pixels)
        channels = pixels.shape[0 if self.channels_first else 2] if pixels.shape else None
        size = picture.size if self.known_size else _within_limit(picture.size)
        shape = (
            ir.ops.concat([channels], size, axis=0)
            if self.channels_first
            else ir.ops.concat(size, [channels], axis=0)
        )
        shaped: Variable = ir.ops.reshape(pixels, shape)
        return shaped

    def planar(self) -> Picture:
        if self.is_planar:
            return self
        return replace(self, pixels=ir.ops.transpose(self.pixels, perm=[2, 0, 1]), is_planar=True)

    def interleaved(self) -> Picture:
        if not self.is_planar:
            return self
        return replace(self, pixels=ir.ops.transpose(self.pixels, perm=[1, 2, 0]), is_planar=False)

    def with_channels_reversed(self) -> Picture:
        """Turn RGB into BGR."""
        picture = self.planar()
        return replace(picture, pixels=picture.pixels[[2, 1, 0]])

    def resized(self, size: Size, method: str = "linear", *, factors: Variable | None = None) -> Picture:
        """As `cv2.resize`. With `factors`, its fy and fx, pixels are sampled by those and not by the sizes."""
        wanted = checked_size(size)
        sampling = np.zeros(2) if factors is None else factors
        pixels = ir.ops.resize_picture(self.interleaved().pixels, wanted, sampling, method=method)
        scale = as_float64(wanted) / as_float64(self.original_size) if factors is None else factors
        return replace(
            self, pixels=pixels, known_size=_known(size), is_planar=False, content_size=wanted, scale=scale
        )

    def normalized(self, scale: float, mean: Sequence[float], std: Sequence[float]) -> Picture:
        """Return (pixels * scale - mean) / std, by channel."""
        if min(map(abs, std)) < 1e-20:
            raise GraphferryError("std must not be 0")
        picture = self.planar()  # onnxruntime broadcasts slowly along a last axis of 3
        gain = np.divide(scale, std).astype("float32").reshape(-1, 1, 1)
        offset = np.divide(mean, std).astype("float32").reshape(-1, 1, 1)
        pixels = as_float32(picture.pixels) * gain
        return replace(picture, pixels=pixels - offset if offset.any() else pixels)

    def padded(self, size: Size, fill: Sequence[float] = (0,), *, corner: Variable | None = None) -> Picture:
        """Put it on a canvas of `size`, with its top left at `corner` or at the canvas's."""
        picture = self.planar()
        canvas = checked_size(size)
        before = ir.constant([0, 0]) if corner is None else corner
        after = canvas - picture.size - before
        after = require(
            ir.ops.reduce_min(after, keepdims=0) >= 0,
            after,
            "the picture is larger than the size it is padded to",
        )
        pads = ir.ops.concat([0], before, [0], after, axis=0)
        pixels = picture.pixels
        if not all(value in range(256) for value in fill):
            pixels = as_float32(pixels)
        if len(set(fill)) == 1:
            pixels = ir.ops.pad(pixels, pads, np.array(fill[0], pixels.dtype))
        else:
            planes = [
                ir.ops.pad(pixels[i : i + 1], pads, np.array(value, pixels.dtype))
                for i, value in enumerate(fill)
            ]
            pixels = ir.ops.concat(planes, axis=0)
        return replace(picture, pixels=pixels, known_size=_known(size))


def checked_size(size: Size) -> Variable:
    """Refuse a size of no pixels or of too many: now if it is known, and else in the call."""
    if isinstance(size, Variable):
        is_visible = ir.ops.reduce_min(size, keepdims=0) > 0
        return _within_limit(
            require(is_visible, size, "the picture is so thin that resizing leaves no pixels")
        )
    if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise GraphferryError(f"a size of {size[0]} by {size[1]} is not between 1 and {MAX_PIXELS} pixels")
    return ir.constant(size, "int64")


def _within_limit(size: Variable) -> Variable:
    fits = ir.ops.reduce_prod(as_float64(size), keepdims=0) <= MAX_PIXELS
    return require(
        fits, size, f"the picture would have more than {MAX_PIXELS} pixels: send a smaller or less oblong one"
    )


def _known(size: Size) -> tuple[int, int] | None:
    return None if isinstance(size, Variable) else size


def as_float32(x: Variable) -> Variable:
    return x if x.dtype == "float32" else ir.ops.cast(x, to="float32")


def as_float64(x: Variable) -> Variable:
    return x if x.dtype == "float64" else ir.ops.cast(x, to="float64")


def rounded(x: Any) -> Variable:
    """To the nearest integer, and ties to even, as Python and OpenCV round."""
    return ir.ops.cast(ir.ops.round(x), to="int64")
