"""The steps before a classifier. Their sizes are a width and a height."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.pipelines import pictures
from graphferry.pipelines.pictures import Picture
from graphferry.pipelines.steps import Table

# The methods of each library, by the names and numbers that the files have for them.
_OPENCV = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "bicubic": "cubic", "area": "area"}
_OPENCV |= {"lanczos": "lanczos", "lanczos4": "lanczos"} | pictures.OPENCV_METHODS
_PILLOW = {name: name for name in ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")}
_PILLOW |= {str(number): name for number, name in enumerate(_PILLOW)} | {"lanczos4": "lanczos"}


def decode_image(picture: Picture, *, to_rgb: bool = True, channel_first: bool = False) -> Picture:
    return replace(picture if to_rgb else picture.with_channels_reversed(), channels_first=channel_first)


def resize_image(
    picture: Picture,
    *,
    resize_short: int | None = None,
    size: int | tuple[int, int] | None = None,
    interpolation: str | None = None,
    backend: Literal["cv2", "pil"] = "cv2",
    return_numpy: bool = True,  # only the container
) -> Picture:
    wanted: pictures.Size
    if resize_short is not None and resize_short > 0:
        wanted = pictures.scaled(picture.size, resize_short / pictures.short_side(picture.size))
    elif size is not None:
        wanted = pictures.pair(size)[::-1]
    else:
        raise GraphferryError("give `size` or `resize_short`")
    methods = _PILLOW if backend == "pil" else _OPENCV
    method = methods.get((interpolation or "bilinear").lower())
    if method is None:
        names = ", ".join(filter(str.isalpha, methods))
        raise GraphferryError(f"with {backend}, interpolation is one of {names}, not {interpolation!r:.60}")
    return (
        picture.resized_with_pillow(wanted, method) if backend == "pil" else picture.resized(wanted, method)
    )


def crop_image(picture: Picture, *, size: int | tuple[int, int] = 224) -> Picture:
    wanted = pictures.pair(size)[::-1]
    return picture.cropped((picture.size - wanted) / 2, wanted)


def normalize_image(
    picture: Picture,
    *,
    scale: float | None = None,
    mean: list[float] | float | None = None,
    std: list[float] | float | None = None,
    order: Literal["", "hwc", "chw"] | None = "",  # the layout so far, which we know
    channel_num: Literal[3, 4] = 3,
    output_fp16: bool = False,  # the model's input says so too
) -> Picture:
    picture = picture.normalized(
        1 / 255 if scale is None else scale,
        [0.485, 0.456, 0.406] if mean is None else np.ravel(mean).tolist(),
        [0.229, 0.224, 0.225] if std is None else np.ravel(std).tolist(),
    )
    if channel_num == 3:
        return picture
    return replace(picture, pixels=ir.ops.pad(picture.pixels, [0, 0, 0, 1, 0, 0]))


STEPS: Table = {
    "DecodeImage": decode_image,
    "ResizeImage": resize_image,
    "CropImage": crop_image,
    "NormalizeImage": normalize_image,
    "ToCHWImage": pictures.channels_first,
}
