"""Lines of text, cut out of a picture in batches for a recogniser or a classifier."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import numpy.typing as npt

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.building.control_flow import map_steps
from graphferry.ir.variable import Variable
from graphferry.pipelines.parts import Part
from graphferry.pipelines.ppocr.models import fixed_sizes
from graphferry.pipelines.steps import Step

MAX_WIDTH = 3200  # PaddleX squeezes a longer line into this
BATCH_COLUMNS = 640  # of all a batch's lines together. A larger batch falls out of the processor's cache

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class LineFormat:
    """What a model wants its lines to look like. Its methods are steps of a YAML file."""

    height: int
    width: int
    stretch: bool = False  # to the full width. Otherwise the line keeps its proportions, and is padded
    is_bgr: bool = True
    scale: float = 1 / 255
    mean: Colour = (0.5, 0.5, 0.5)
    std: Colour = (0.5, 0.5, 0.5)

    def __post_init__(self) -> None:
        if not (1 <= self.height <= 256 and 1 <= self.width <= MAX_WIDTH):
            raise GraphferryError(
                f"a line of {self.height} by {self.width} pixels is not between 1 by 1 and 256 by {MAX_WIDTH}"
            )

    @classmethod
    def of(cls, model: Part, steps: Sequence[Step], usual_width: int) -> LineFormat:
        """Without steps, it is PP-OCR's usual size, or the one that the model fixes."""
        _, height, width = fixed_sizes(model)
        line = cls(height or 48, width or usual_width)
        for step in steps:
            line = step(line)
        if (height or line.height) != line.height:
            raise GraphferryError(
                f"{model.name} takes lines {height} high, but its YAML file says {line.height}"
            )
        return replace(line, width=width or line.width)

    def decode_image(
        self, *, img_mode: Literal["RGB", "BGR"] = "RGB", channel_first: Literal[False] = False
    ) -> LineFormat:
        return replace(self, is_bgr=img_mode == "BGR")

    def resize_and_pad(
        self,
        *,
        image_shape: tuple[Literal[3], int, int],
        padding: Literal[True] = True,
        eval_mode: bool = True,
    ) -> LineFormat:
        return replace(self, height=image_shape[1], width=image_shape[2])

    def crop(self, picture: Variable, boxes: Variable, upside_down: Variable, width: Variable) -> Variable:
        """Return float32 [lines, 3, height, width]."""
        size = ir.ops.concat([self.height], width[None], axis=0)
        scale = np.divide(self.scale, self.std).astype("float32")
        shift = -np.divide(self.mean, self.std).astype("float32")
        return ir.ops.crop_lines(
            picture,
            boxes,
            upside_down,
            size,
            scale,
            shift,
            stretch=self.stretch,
            reverse_channels=self.is_bgr,
        )


def for_each(rows: Variable, value: npt.ArrayLike) -> Variable:
    """Return a vector that has `value` once for each row."""
    return ir.ops.expand(ir.constant(np.asarray(value)), ir.ops.shape(rows, end=1))


def proportions(boxes: Variable) -> Variable:
    """Return each line's width over its height, as `crop_lines` straightens and turns it."""
    sides = ir.ops.floor(ir.ops.reduce_l2(boxes - boxes[:, [1, 2, 3, 0]], [2], keepdims=0))
    across, down = (ir.ops.max(sides[:, side], sides[:, side + 2], 1) for side in (0, 1))
    return ir.ops.where(down >= 1.5 * across, down / across, across / down)


def in_batches(
    model: Part, widths: Variable, run: Callable[[Variable, Variable], Sequence[Variable]], result_count: int
) -> list[Variable]:
    """Call `run(line numbers, width)` on batches of equal width, and return its results in the lines' order.

    No line is padded for another's sake, so its result depends on no other.
    """
    count = ir.ops.shape(widths)
    widths, order = ir.ops.top_k(widths, count, largest=0)
    _, group_starts, groups, _ = ir.ops.unique(widths, outputs=4)
    places = ir.ops.range(0, count[0], 1) - group_starts[groups]
    batch_sizes = fixed_sizes(model)[0] or ir.ops.max(ir.ops.div(BATCH_COLUMNS, widths), 1)
    bounds = ir.ops.concat(ir.ops.non_zero(ir.ops.mod(places, batch_sizes) == 0)[0], count, axis=0)

    def batch(number: Variable) -> Sequence[Variable]:
        start, end = bounds[number], bounds[number + 1]
        return run(order[ir.ops.range(start, end, 1)], widths[start])

    results = map_steps(ir.ops.shape(bounds)[0] - 1, batch, joined=range(result_count))
    _, back = ir.ops.top_k(order, count, largest=0)
    return [result[back] for result in results]
