"""The steps before a detector. Their sizes are a height and a width."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.pipelines import pictures
from graphferry.pipelines.pictures import Picture, as_float64, long_side, pair, scaled, short_side
from graphferry.pipelines.steps import Table

Sides = int | tuple[int] | tuple[int, int]  # some exports write a square as a list of one
Colour = float | tuple[float, float, float]

_NAMED_METHODS = {"NEAREST": 0, "LINEAR": 1, "BICUBIC": 2, "AREA": 3, "LANCZOS4": 4}


# As PaddleDetection's deploy/python has them


def resize(
    picture: Picture,
    *,
    target_size: Sides,
    keep_ratio: bool = True,
    interp: Literal[0, 1, 2, 3, 4] = 1,
) -> Picture:
    """It gives OpenCV the factors, so with `keep_ratio` both axes have one scale, however the sizes round."""
    bounds = pair(target_size)
    method = pictures.OPENCV_METHODS[str(interp)]
    if not keep_ratio:
        return picture.resized(bounds, method, factors=np.array(bounds, "float64") / as_float64(picture.size))
    long = long_side(picture.size)
    scale = min(bounds) / short_side(picture.size)
    scale = ir.ops.where(ir.ops.round(scale * long) > max(bounds), max(bounds) / long, scale)
    return picture.resized(scaled(picture.size, scale), method, factors=scale * np.ones(2))


def letter_box_resize(picture: Picture, *, target_size: Sides) -> Picture:
    canvas = pair(target_size)
    scale = ir.ops.reduce_min(np.array(canvas, "float64") / as_float64(picture.size), keepdims=0)
    picture = picture.resized(scaled(picture.size, scale), "area")
    picture = picture.padded(canvas, [127.5], corner=(canvas - picture.size) / 2)
    return replace(picture, scale=scale * np.ones(2))


def normalize_image(
    picture: Picture,
    *,
    mean: list[float],
    std: list[float],
    is_scale: bool = True,
    norm_type: Literal["mean_std", "none"] = "mean_std",
) -> Picture:
    if norm_type == "none":
        mean, std = [0], [1]
    return picture.normalized(1 / 255 if is_scale else 1, mean, std)


def pad(picture: Picture, *, size: Sides, fill_value: Colour = 114) -> Picture:
    return picture.in_floats().padded(pair(size), np.ravel(fill_value).tolist())


def pad_stride(picture: Picture, *, stride: int = 0) -> Picture:
    if stride <= 0:
        return picture
    return picture.padded(pictures.rounded_up(picture.known_size or picture.size, stride))


def warp_affine(
    picture: Picture,
    *,
    keep_res: bool = False,
    pad: int = 31,
    input_h: int = 512,
    input_w: int = 512,
    scale: float = 0.4,  # these three are for training and tracking
    shift: float = 0.1,
    down_ratio: int = 4,
) -> Picture:
    """Put the picture, in BGR, at the centre of a canvas: as it is, or with its long side as wide as that."""
    size = picture.size
    canvas: pictures.Size
    if keep_res:
        if pad < 0:
            raise GraphferryError(f"pad must not be negative, not {pad}")
        canvas = ir.ops.bitwise_or(size, pad) + 1
        zoom = ir.constant(1, "float64")
        offset = as_float64(canvas) / 2 - as_float64(size / 2)
    else:
        canvas = pair((input_h, input_w))
        zoom = input_w / long_side(size)
        offset = (np.array(canvas, "float64") - as_float64(size) * zoom) / 2
    transform = ir.ops.concat(zoom * np.eye(2), offset[[1, 0]][:, None], axis=1)
    return picture.warped(transform, canvas).with_channels_reversed()


STEPS: Table = {
    "Resize": resize,
    "LetterBoxResize": letter_box_resize,
    "NormalizeImage": normalize_image,
    "Pad": pad,
    "PadStride": pad_stride,
    "WarpAffine": warp_affine,
    "Permute": pictures.channels_first,
}


# As PaddleX has them: other defaults, and a Resize that goes by sizes


def paddlex_resize(
    picture: Picture,
    *,
    target_size: Sides,
    keep_ratio: bool = False,
    interp: Literal[0, 1, 2, 3, 4, "NEAREST", "LINEAR", "BICUBIC", "AREA", "LANCZOS4"] = 2,
) -> Picture:
    bounds = pair(target_size)
    number = _NAMED_METHODS[interp] if isinstance(interp, str) else interp
    size = pictures.fitted(picture.size, bounds) if keep_ratio else bounds
    return picture.resized(size, pictures.OPENCV_METHODS[str(number)])


def paddlex_normalize_image(
    picture: Picture,
    *,
    mean: Colour = (0.485, 0.456, 0.406),
    std: Colour = (0.229, 0.224, 0.225),
    is_scale: bool = True,
    norm_type: Literal["mean_std", "none"] | None = None,  # PaddleX applies mean and std whichever it is
) -> Picture:
    return normalize_image(
        picture, mean=np.ravel(mean).tolist(), std=np.ravel(std).tolist(), is_scale=is_scale
    )


def paddlex_pad(picture: Picture, *, size: Sides, fill_value: Colour = 127.5) -> Picture:
    return pad(picture, size=size, fill_value=fill_value)


def paddlex_pad_stride(picture: Picture, *, stride: int = 32) -> Picture:
    return pad_stride(picture, stride=stride)


def paddlex_warp_affine(
    picture: Picture, *, input_h: int = 512, input_w: int = 512, keep_res: bool = True
) -> Picture:
    return warp_affine(picture, input_h=input_h, input_w=input_w, keep_res=keep_res)


PADDLEX_STEPS: Table = {
    "Resize": paddlex_resize,
    "NormalizeImage": paddlex_normalize_image,
    "Pad": paddlex_pad,
    "PadStride": paddlex_pad_stride,
    "WarpAffine": paddlex_warp_affine,
    "Permute": pictures.channels_first,
}
