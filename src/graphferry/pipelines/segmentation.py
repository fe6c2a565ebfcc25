"""Segmentation, from PaddleSeg's deploy.yaml or PaddleX's inference.yml."""

from __future__ import annotations

from typing import Literal

import numpy as np

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable
from graphferry.pipelines import building, pictures
from graphferry.pipelines.parts import Part
from graphferry.pipelines.pictures import Picture, as_float64, long_side, scaled, short_side
from graphferry.pipelines.running import first_output
from graphferry.pipelines.settings import Setting
from graphferry.pipelines.steps import Table, bind_all

Method = Literal["nearest", "linear", "cubic", "bicubic", "area", "lanczos4"]
_METHODS = {"bicubic": "cubic", "lanczos4": "lanczos"}


def segmentation(part: Part, config: Setting) -> ir.Program:
    steps = bind_all(config["Deploy"]["transforms"], PADDLEX_STEPS if part.is_from_paddlex else STEPS)

    def prepare(picture: Picture) -> tuple[Picture, list[Variable]]:
        """Note the size before each step, to take the mask back through them."""
        picture = picture if part.is_from_paddlex else picture.in_floats()
        sizes = []
        for step in steps:
            sizes.append(picture.size)
            picture = step(picture)
        return pictures.channels_first(picture), [*sizes, picture.size]

    def finish(output: Variable, *sizes: Variable) -> Variable:
        mask = _classes(output, part)
        if part.is_from_paddlex:
            return _as_png(_resized_as_opencv(mask, sizes[0]))
        mask = _resized_as_paddle(mask, sizes[-1])  # in case the model's output is smaller than its input
        for step, size in reversed(list(zip(steps, sizes, strict=False))):
            if step.function in (padding, padding_by_aspect_ratio):
                mask = ir.ops.slice(mask, [0, 0], size)
            elif step.function is not normalize:
                mask = _resized_as_paddle(mask, size)
        return _as_png(mask)

    return building.build(lambda image: {"mask": first_output(part, image, prepare, finish)})


def _classes(output: Variable, part: Part) -> Variable:
    """Return a class for each pixel, from a model that ends in an argmax or in scores."""
    shape = output.shape or ()
    if not is_float(output.dtype) and (len(shape) == 2 or (len(shape) == 3 and shape[0] == 1)):
        classes = output if len(shape) == 2 else output[0]
    elif is_float(output.dtype) and len(shape) == 3 and shape[0] != 1:
        classes = ir.ops.arg_max(output, axis=0, keepdims=0)
    else:
        raise GraphferryError(
            f"{part.name} gives {output.type} for a picture, and not classes or a score for each. "
            "There is no pipeline for matting or for maps of anomalies"
        )
    return ir.ops.cast(classes, to="int32")


def _resized_as_opencv(mask: Variable, size: Variable) -> Variable:
    return _nearest(mask, size, 1 / (as_float64(size) / as_float64(ir.ops.shape(mask))))


def _resized_as_paddle(mask: Variable, size: Variable) -> Variable:
    return _nearest(mask, size, pictures.as_float32(ir.ops.shape(mask)) / pictures.as_float32(size))


def _nearest(mask: Variable, size: Variable, strides: Variable) -> Variable:
    """The two libraries differ only in how they round the stride, which decides pixels on a boundary."""
    last = ir.ops.shape(mask) - 1
    for axis in (1, 0):
        positions = ir.ops.cast(ir.ops.range(0, size[axis], 1), to=strides.dtype) * strides[axis]
        mask = ir.ops.gather(mask, ir.ops.min(ir.ops.cast(positions, to="int64"), last[axis]), axis=axis)
    return mask


def _as_png(mask: Variable) -> Variable:
    """The PNG is grey, of 8 bits unless it holds a class above 255."""
    pixels = mask[..., None]
    data: Variable = ir.cond(
        ir.ops.reduce_max(mask, keepdims=0) < 256,
        lambda: ir.ops.encode_png(ir.ops.cast(pixels, to="uint8")),
        lambda: ir.ops.encode_png(ir.ops.cast(pixels, to="uint16")),
    )
    return data


# The steps. Their sizes are a width and a height.


def normalize(
    picture: Picture, *, mean: list[float] | float = 0.5, std: list[float] | float = 0.5
) -> Picture:
    return picture.normalized(1 / 255, np.ravel(mean).tolist(), np.ravel(std).tolist())


def resize(
    picture: Picture,
    *,
    target_size: int | tuple[int, int] = (512, 512),
    keep_ratio: bool = False,
    size_divisor: int | None = None,
    interp: Method = "linear",
) -> Picture:
    bounds = pictures.pair(target_size)[::-1]
    size: pictures.Size = pictures.fitted(picture.size, bounds) if keep_ratio else bounds
    if size_divisor and size_divisor < 0:
        raise GraphferryError(f"size_divisor must be positive, not {size_divisor}")
    return picture.resized(pictures.rounded_up(size, size_divisor or 1), _METHODS.get(interp, interp))


def paddlex_resize(
    picture: Picture,
    *,
    target_size: int | tuple[int, int] = -1,
    keep_ratio: bool = True,
    size_divisor: int | None = 32,
    interp: Method = "linear",
) -> Picture:
    if target_size in (-1, (-1, -1)):
        return picture
    return resize(
        picture, target_size=target_size, keep_ratio=keep_ratio, size_divisor=size_divisor, interp=interp
    )


def resize_by_long(picture: Picture, *, long_size: int) -> Picture:
    return picture.resized(scaled(picture.size, _positive(long_size) / long_side(picture.size)))


def resize_by_short(picture: Picture, *, short_size: int, max_size: float = 1e10) -> Picture:
    short, long = short_side(picture.size), long_side(picture.size)
    is_too_long = _positive(short_size) / short * long > max_size
    wanted = ir.ops.where(is_too_long, ir.ops.floor(max_size / long * short), short_size)
    return picture.resized(scaled(picture.size, wanted / short))


def limit_long(picture: Picture, *, max_long: int | None = None, min_long: int | None = None) -> Picture:
    if max_long is not None and _positive(max_long) < (min_long or 0):
        raise GraphferryError("min_long is greater than max_long")
    long = long_side(picture.size)
    return picture.resized(scaled(picture.size, ir.ops.clip(long, min_long, max_long) / long))


def padding(
    picture: Picture,
    *,
    target_size: int | tuple[int, int],
    im_padding_value: float | tuple[float, float, float] = 127.5,
    label_padding_value: int = 255,  # for training
) -> Picture:
    return picture.padded(pictures.pair(target_size)[::-1], np.ravel(im_padding_value).tolist())


def padding_by_aspect_ratio(
    picture: Picture,
    *,
    aspect_ratio: float = 1,
    im_padding_value: float | tuple[float, float, float] = 127.5,
    label_padding_value: int = 255,  # for training
) -> Picture:
    size = as_float64(picture.size)
    height, width = size[:1], size[1:]
    ratio = width / height
    canvas = ir.ops.concat(
        ir.ops.where(ratio > _positive(aspect_ratio), width / aspect_ratio, height),
        ir.ops.where(ratio < aspect_ratio, height * aspect_ratio, width),
        axis=0,
    )
    return picture.padded(ir.ops.cast(canvas, to="int64"), np.ravel(im_padding_value).tolist())


def _positive(value: float) -> float:
    if value <= 0:
        raise GraphferryError(f"expected a positive size, not {value}")
    return value


STEPS: Table = {
    "Normalize": normalize,
    "Resize": resize,
    "ResizeByLong": resize_by_long,
    "ResizeByShort": resize_by_short,
    "LimitLong": limit_long,
    "Padding": padding,
    "PaddingByAspectRatio": padding_by_aspect_ratio,
}
PADDLEX_STEPS: Table = {"Normalize": normalize, "Resize": paddlex_resize}
