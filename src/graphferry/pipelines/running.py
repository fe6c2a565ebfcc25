"""Run a model on pictures: on all at once if they have one size, and else on each alone.

Pictures are never padded to a common size, since one's answer would then depend on the others.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import each_row, require
from graphferry.pipelines.parts import Part
from graphferry.pipelines.pictures import Picture

MAX_BATCH_PIXELS = 1 << 25  # of the pictures that a model is given at once
_LARGEST_BATCHED = 1 << 19  # A larger picture keeps a device busy by itself.

# From a decoded picture to the model's, with whatever must be known of it afterwards.
Prepare = Callable[[Picture], tuple[Picture, Sequence[Variable]]]


def first_output(
    part: Part, image: Variable, prepare: Prepare, finish: Callable[..., Variable] | None = None
) -> Variable:
    """Return `finish(row, *notes)` for each picture's row of the model's first output, stacked."""
    declared = part.picture_input
    size = _common_size(prepare)
    takes_batches = not (declared.shape and isinstance(declared.shape[0], int))

    def prepared(data: Variable) -> list[Variable]:
        picture, notes = prepare(Picture.decoded(data))
        return [as_input(picture, declared), *notes]

    def alone(data: Variable) -> Variable:
        pixels, *notes = prepared(data)
        row = part.run(pixels[None])[0][0]
        return finish(row, *notes) if finish else row

    result: Variable
    if size and takes_batches and size[0] * size[1] <= _LARGEST_BATCHED:
        image = ir.ops.limit_pictures(image, limit=MAX_BATCH_PIXELS // (size[0] * size[1]))
        pixels, *notes = each_row([image], prepared)
        rows = part.run(pixels)[0]
        result = each_row([rows, *notes], finish) if finish else rows
    else:
        result = each_row([image], alone)
    return result


def _common_size(prepare: Prepare) -> tuple[int, int] | None:
    with ir.Program():
        picture, _ = prepare(Picture.of(ir.data("pixels", (None, None, 3), "uint8")))
    return picture.known_size


def as_input(picture: Picture, declared: Variable) -> Variable:
    """Return a picture as one row of a model's input, or say why it cannot be."""
    pixels = picture.tensor()
    if not declared.type.admits((1, *(pixels.shape or ()))):
        raise GraphferryError(
            f"the steps give one picture as {pixels.type}, but the model's input {declared.name!r} is "
            f"{declared.type}: check that the YAML file is this model's"
        )
    if declared.shape and not picture.known_size:
        for axis, side in enumerate(declared.shape[1:]):
            if isinstance(side, int) and (pixels.shape or ())[axis] != side:
                shape = ir.ops.shape(pixels)
                reason = (
                    f"after the steps, the picture's size is not that of the model's input, {declared.type}"
                )
                pixels = ir.ops.reshape(pixels, require(shape[axis] == side, shape, reason))
    return pixels if declared.dtype == "float32" else ir.ops.cast(pixels, to=declared.dtype)
